//! What holds of wasm MIR at each stage: the types of operands, where they are, and how scopes nest.

use super::stack::colour::MAX_LOCALS;
use super::{Function, Inst, Op, Wasm};
use crate::analysis::{Cfg, Loops};
use crate::ir::{Align, Block, Definition, Immediate, Opcode, Operand, Place, Type, Value};
use crate::pass::Context;
use crate::pipeline::Stage;
use crate::{Error, Result};

fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(rule)) }
}

pub fn run(cx: &Context<'_>, function: &Function, stage: Stage<Wasm>) -> Result<()> {
    let mut places = PlaceChecker::new(function, stage)?;
    for &block in &function.layout {
        let block = &function.blocks[block];
        for inst in &block.insts {
            check_types(cx, function, inst, block.edges.len())
                .and_then(|()| places.check(inst))
                .map_err(|error| Error {
                    message: format!("{:?}: {}", inst.op, error.message),
                    ..error
                })
                .map_err(|error| error.at(inst.from.site.expand()))?;
        }
        require(places.stack.is_empty(), "a block ends with values on the operand stack")?;
    }
    if stage.has_run("lower-frame") {
        let mut names_slot = false;
        let is_slot =
            |value| matches!(function.values.as_immediate(value), Some(Immediate::Slot { .. }));
        function.for_each_use(|value| names_slot |= is_slot(value));
        require(!names_slot, "the code names a slot after the frame is lowered")?;
    }
    if stage.has_run("fix-irreducible") {
        check_flow(function, stage)?;
    }
    Ok(())
}

fn check_types(cx: &Context<'_>, function: &Function, inst: &Inst, edges: usize) -> Result<()> {
    const I32: Type = Type::I32;
    require(
        inst.operands().iter().all(|operand| operand.name().is_some()),
        "an operand has no value",
    )?;
    let types = |operands: &[Operand]| {
        operands.iter().map(|x| function.values.ty(x.value)).collect::<Vec<_>>()
    };
    let (args, results) = (types(inst.args()), types(inst.results()));
    let is_legal = |ty: &Type| matches!(*ty, I32 | Type::I64 | Type::F32 | Type::F64);
    let fits = match (inst.op, &args[..], &results[..]) {
        (Op::Const { .. }, [], [_]) | (Op::Address { .. } | Op::GetStackPointer, [], [I32]) => true,
        (Op::Binary { .. } | Op::RotateLeft | Op::FloatBinary { .. }, [a, b], [c]) => {
            a == b && b == c
        }
        (Op::Bits { .. } | Op::SignExtendLow { .. } | Op::FloatUnary { .. }, [a], [b]) => a == b,
        (Op::Compare { .. } | Op::FloatCompare { .. }, [a, b], [I32]) => a == b,
        (Op::IsZero, [_], [I32]) | (Op::Convert { .. }, [_], [_]) | (Op::Drop, [_], []) => true,
        (Op::Reinterpret, [a], [b]) => a != b && a.bits() == b.bits(),
        (Op::Select, [a, b, I32], [c]) | (Op::Tee, [a], [b, c]) => a == b && b == c,
        (Op::Load { memory, align, .. }, [I32], [_])
        | (Op::Store { memory, align, .. }, [I32, _], []) => align <= Align::of(memory),
        (Op::MemoryCopy | Op::MemoryFill, [I32, I32, I32], [])
        | (Op::SetStackPointer, [I32], []) => true,
        (Op::Call { callee }, ..) => match cx.module.symbols.definition(callee) {
            Definition::Function(callee) => callee.signature.as_ref().is_none_or(|declared| {
                let declared = super::signature::legal(cx, declared);
                declared.params.iter().map(|param| &param.ty).eq(&args)
                    && declared.results.iter().map(|result| &result.ty).eq(&results)
            }),
            _ => false,
        },
        (Op::CallIndirect, [.., I32], _) | (Op::Keep, _, []) => true,
        (Op::Copy, ..) | (Op::LocalGet | Op::LocalSet, [_], _) => args == results,
        (Op::Trap | Op::Block { .. } | Op::Loop | Op::End, [], []) => true,
        (Op::Jump, [], []) => edges == 1,
        (Op::BranchIf, [I32], []) => edges == 2,
        (Op::BranchTable, [I32], []) => edges >= 1,
        (Op::Return, _, []) => {
            edges == 0 && function.signature.results.iter().map(|result| &result.ty).eq(&args)
        }
        (Op::Unreachable, [], []) => edges == 0,
        _ => false,
    };
    require(
        fits && args.iter().chain(&results).all(is_legal),
        "its operands or edges do not fit it",
    )
}

/// Follows the operand stack and the types of locals through the code.
struct PlaceChecker<'a> {
    function: &'a Function,
    stack: Vec<Value>,
    locals: Vec<Option<Type>>,
    is_stackified: bool,
    is_coloured: bool,
    is_structured: bool,
    is_explicit: bool,
}

impl<'a> PlaceChecker<'a> {
    fn new(function: &'a Function, stage: Stage<Wasm>) -> Result<Self> {
        let mut checker = PlaceChecker {
            function,
            stack: Vec::new(),
            locals: Vec::new(),
            is_stackified: stage.has_run("reg-stackify"),
            is_coloured: stage.has_run("colour-locals"),
            is_structured: stage.has_run("cfg-stackify"),
            is_explicit: stage.has_run("explicit-locals"),
        };
        for (index, param) in (0..).zip(&function.blocks[function.entry()].params) {
            let expected = checker.is_coloured.then_some(Place::Local(index));
            require(param.place == expected, "a parameter is not in its own local")?;
        }
        let params = function.layout.iter().flat_map(|&block| &function.blocks[block].params);
        params.chain(&function.frame.base).try_for_each(|operand| checker.check_local(operand))?;
        Ok(checker)
    }

    fn check_local(&mut self, operand: &Operand) -> Result<()> {
        let index = match operand.place {
            None => return Ok(()),
            Some(Place::Local(index)) if self.is_coloured && (index as usize) < MAX_LOCALS => {
                index as usize
            }
            Some(place) => return Err(Error::invalid(format!("nothing can be in {place:?} here"))),
        };
        require(operand.name().is_some(), "a local holds no value")?;
        self.locals.resize(self.locals.len().max(index + 1), None);
        let ty = self.function.values.ty(operand.value);
        require(*self.locals[index].get_or_insert(ty) == ty, "one local holds values of two types")
    }

    fn check(&mut self, inst: &Inst) -> Result<()> {
        let in_local = |operand: &Operand| matches!(operand.place, Some(Place::Local(_)));
        let (args, results) = (inst.args(), inst.results());
        let is_allowed = match inst.op {
            Op::Block { .. } | Op::Loop | Op::End => self.is_structured && self.stack.is_empty(),
            Op::Keep => !args.iter().any(|arg| matches!(arg.place, Some(Place::Stack(_)))),
            Op::Tee => {
                matches!(results[0].place, Some(Place::Stack(_)))
                    && in_local(&results[1]) == self.is_coloured
            }
            Op::Copy => self.is_coloured && !self.is_explicit && results.iter().all(in_local),
            Op::LocalGet => self.is_explicit && in_local(&args[0]) && !in_local(&results[0]),
            Op::LocalSet => self.is_explicit && !in_local(&args[0]) && in_local(&results[0]),
            _ => {
                !self.is_explicit
                    || inst.operands().iter().all(|x| matches!(x.place, Some(Place::Stack(_))))
            }
        };
        require(is_allowed, "it cannot be here, or its operands where they are, at this stage")?;

        for arg in args.iter().rev() {
            if let Some(Place::Stack(slot)) = arg.place {
                require(
                    self.stack.pop() == Some(arg.value),
                    "an argument is not on top of the stack",
                )?;
                require(
                    !self.is_explicit || slot as usize == self.stack.len(),
                    "an argument's slot is wrong",
                )?;
            } else {
                require(
                    !self.is_stackified || !self.function.values.is_immediate(arg.value),
                    "an immediate is not pushed",
                )?;
                require(!self.is_coloured || in_local(arg), "an argument is nowhere")?;
                self.check_local(arg)?;
            }
        }
        let stacked = results
            .iter()
            .take_while(|result| matches!(result.place, Some(Place::Stack(_))))
            .count();
        for result in &results[..stacked] {
            let slot = Some(Place::Stack(self.stack.len() as u32));
            require(
                self.is_stackified && (!self.is_explicit || result.place == slot),
                "a result's slot is wrong",
            )?;
            self.stack.push(result.value);
        }
        results[stacked..].iter().try_for_each(|result| self.check_local(result))
    }
}

fn check_flow(function: &Function, stage: Stage<Wasm>) -> Result<()> {
    require(Loops::new(&Cfg::new(function)).is_reducible(), "a cycle has several entries")?;
    // The branches themselves are checked as they are encoded.
    let mut scopes = Vec::<Option<Block>>::new();
    for &block in function.layout.iter().filter(|_| stage.has_run("cfg-stackify")) {
        let insts = &function.blocks[block].insts;
        let ends = insts.iter().take_while(|inst| inst.op == Op::End).count();
        for _ in 0..ends {
            let exit = scopes.pop().ok_or_else(|| Error::invalid("an `end` closes no scope"))?;
            require(exit.is_none_or(|exit| exit == block), "a `block` does not end at its exit")?;
        }
        let opening = insts[ends..].iter().map_while(|inst| match inst.op {
            Op::Block { exit } => Some(Some(exit)),
            op => (op == Op::Loop).then_some(None),
        });
        let before = scopes.len();
        scopes.extend(opening);
        let rest = &insts[ends + scopes.len() - before..];
        require(
            !rest.iter().any(|inst| inst.op.is_marker()),
            "a scope opens or closes in mid-block",
        )?;
    }
    require(scopes.iter().all(Option::is_none), "a `block` does not end at its exit")
}
