//! What holds of wasm MIR at each stage: the types of operands, where they are, and how scopes nest.

use super::flow::irreducible::is_structurable;
use super::flow::mismatches;
use super::op::{AtomicAccess, departure};
use super::simd::{self, V128};
use super::stack::colour::MAX_LOCALS;
use super::stack::count_on_stack;
use super::{Function, Inst, Op, Wasm, signature};
use crate::analysis::Cfg;
use crate::ir::{
    Align, Block, BlockData, Definition, Feature, Immediate, Opcode, Operand, Place, Type, Value,
};
use crate::pass::Context;
use crate::pipeline::Stage;
use crate::{Error, Result};

fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(rule)) }
}

pub fn run(cx: &Context<'_>, function: &Function, stage: Stage<Wasm>) -> Result<()> {
    let is_bound = cx.options.legacy_exceptions && stage.has_run("bind-rethrows");
    let mut places = PlaceChecker::new(function, stage)?;
    for &block in &function.layout {
        let block = &function.blocks[block];
        for inst in &block.insts {
            check_types(cx, function, inst, block.edges.len(), is_bound)
                .and_then(|()| places.check(inst))
                .map_err(|error| Error {
                    message: format!("{:?}: {}", inst.op, error.message),
                    ..error
                })
                .map_err(|error| error.at(inst.from.site.expand()))?;
        }
        check_unwinding(block)?;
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
        check_flow(cx, function, stage)?;
    }
    Ok(())
}

/// Only what deals with a call's results may come between it and its unwind edge.
fn check_unwinding(block: &BlockData<Op>) -> Result<()> {
    let [first, between @ .., _] = &block.insts[departure(&block.insts)..] else {
        let is_called = block.insts.last().is_none_or(|last| last.op != Op::JumpOrUnwind);
        return require(is_called, "no call comes before a `br-or-unwind`");
    };
    let is_harmless = |inst: &Inst| match inst.op {
        Op::Const { .. } => block.edges.iter().all(|edge| !edge.args.contains(&inst.result())),
        op => matches!(op, Op::LocalSet | Op::Drop | Op::End),
    };
    require(between.iter().all(is_harmless), "something comes between a call and its unwind edge")?;
    let passes_result = first.result_values().any(|it| block.edges[1].args.contains(&it));
    require(!passes_result, "an unwind edge passes the result of its call")
}

/// Once rethrows are bound, in the legacy encoding, no value is an exception.
fn check_types(
    cx: &Context<'_>,
    function: &Function,
    inst: &Inst,
    edges: usize,
    is_bound: bool,
) -> Result<()> {
    const I32: Type = Type::I32;
    require(
        inst.operands().iter().all(|operand| operand.name().is_some()),
        "an operand has no value",
    )?;
    let types = |operands: &[Operand]| {
        operands.iter().map(|x| function.values.ty(x.value)).collect::<Vec<_>>()
    };
    let (args, results) = (types(inst.args()), types(inst.results()));
    let is_legal = |ty: &Type| match *ty {
        Type::Exception => !is_bound,
        V128 => cx.module.has_feature(Feature::Simd128),
        ty => ty.is_reference() || matches!(ty, I32 | Type::I64 | Type::F32 | Type::F64),
    };
    let exception: &[Type] = if is_bound { &[] } else { &[Type::Exception] };
    let takes_exception = |caught: Option<Block>| {
        args == exception
            && caught.is_some_and(|pad| function.blocks[pad].is_pad()) == is_bound
            && caught.is_some() == is_bound
    };
    let is_tag = |tag| cx.module.symbols[tag].definition == Definition::Tag;
    let element = |table| match cx.module.symbols[table].definition {
        Definition::Table(variable) => Some(variable.ty),
        _ => None,
    };
    let fits = match (inst.op, &args[..], &results[..]) {
        (Op::Const { .. }, [], [_]) | (Op::Address { .. } | Op::GetStackPointer, [], [I32]) => true,
        (Op::ThreadLocalAddress { symbol }, [], [I32]) => {
            cx.module.has_threads() && cx.module.symbols[symbol].thread_local.is_some()
        }
        (Op::GetGlobal { global }, [], &[ty]) | (Op::SetGlobal { global }, &[ty], []) => {
            matches!(cx.module.symbols[global].definition, Definition::Global(own) if own.ty == ty)
        }
        (Op::TableAccess { access, table }, ..) => {
            let wanted = table.map_or(Some(Type::FuncRef), element).map(|it| access.types(it));
            wanted.is_some_and(|(wanted, result)| wanted == args && result.as_slice() == results)
        }
        (Op::TableCopy { to, from }, [I32, I32, I32], []) => {
            element(to).is_some() && element(to) == element(from)
        }
        (Op::ThreadBlock { .. }, [], [I32]) | (Op::Fence, [], []) => true,
        (Op::Atomic { access, memory, .. }, [I32, operands @ ..], results) => {
            cx.module.has_threads() && fits_atomic(access, memory, operands, results)
        }
        (op, args, results) if fits_vectors(op, args, results) => true,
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
        | (Op::MemorySize, [], [I32])
        | (Op::MemoryGrow, [I32], [I32])
        | (Op::SetStackPointer, [I32], []) => true,
        (Op::Call { callee, .. }, ..) => match cx.module.symbols.definition(callee) {
            Definition::Function(callee) => callee.signature.as_ref().is_none_or(|declared| {
                signature::matches(cx, declared, args.iter().copied(), results.iter().copied())
            }),
            _ => false,
        },
        (Op::CallIndirect { .. }, [.., I32], _) | (Op::Keep, _, []) => true,
        (Op::Assembly { .. }, [], []) => true,
        (Op::SetOperand { local }, [_], []) | (Op::GetOperand { local }, [], [_]) => {
            local < 1 << 12
        }
        (Op::Copy, ..) | (Op::LocalGet | Op::LocalSet, [_], _) => args == results,
        (Op::Catch, [], _) => results == exception,
        (Op::Payload { tag, caught }, _, [I32]) => is_tag(tag) && takes_exception(caught),
        (Op::ExceptionTable, [], [I32]) => function.exceptions.is_some(),
        (Op::Throw { tag }, [I32], []) => is_tag(tag) && edges <= 1,
        (Op::Rethrow { caught }, _, []) => takes_exception(caught) && edges <= 1,
        (Op::JumpOrUnwind, [], []) => edges == 2,
        (op, [], []) if matches!(op, Op::Trap | Op::Stop { .. }) || op.is_marker() => true,
        (Op::Jump, [], []) => edges == 1,
        (Op::BranchIf, [I32], []) => edges == 2,
        (Op::BranchTable, [I32], []) => edges >= 1,
        (Op::Return, _, []) => {
            edges == 0 && function.signature.results.iter().map(|result| &result.ty).eq(&args)
        }
        (Op::Unreachable, [], [])
        | (Op::ReturnCall { .. }, _, [])
        | (Op::ReturnCallIndirect, [.., I32], []) => edges == 0,
        _ => false,
    };
    require(
        fits && args.iter().chain(&results).all(is_legal),
        "its operands or edges do not fit it",
    )
}

fn fits_vectors(op: Op, args: &[Type], results: &[Type]) -> bool {
    let is_lane =
        |shape: Type, lane, scalar| simd::has_lane(shape, lane) && scalar == shape.lane().widened();
    match (op, args, results) {
        (Op::VectorConst { .. }, [], [V128]) => true,
        (Op::Simd { op, shape }, _, &[result]) => op.fits(shape, args, result),
        (Op::Intrinsic { intrinsic }, [V128, ..], _) => {
            intrinsic.args().map(simd::selected).eq(args.iter().copied())
                && intrinsic.results().map(simd::selected).eq(results.iter().copied())
        }
        (Op::Shuffle { lanes }, [V128, V128], [V128]) => lanes.0.iter().all(|&lane| lane < 32),
        (Op::ExtractLane { shape, lane, .. }, [V128], &[scalar])
        | (Op::ReplaceLane { shape, lane }, &[V128, scalar], [V128]) => {
            is_lane(shape, lane, scalar)
        }
        (Op::LoadLane { shape, lane, align, .. }, [Type::I32, V128], [V128])
        | (Op::StoreLane { shape, lane, align, .. }, [Type::I32, V128], []) => {
            simd::has_lane(shape, lane) && align <= Align::of(shape.lane())
        }
        _ => false,
    }
}

fn fits_atomic(access: AtomicAccess, memory: Type, operands: &[Type], results: &[Type]) -> bool {
    use AtomicAccess::{
        Add, And, CompareExchange, Exchange, Load, Notify, Or, Store, Sub, Wait, Xor,
    };
    match (access, operands, results) {
        (Load, [], [_]) | (Store, [_], []) | (Notify, [Type::I32], [Type::I32]) => true,
        (Add | Sub | And | Or | Xor | Exchange, [a], [b]) => a == b,
        (CompareExchange, [a, b], [c]) => a == b && b == c,
        (Wait, &[expected, Type::I64], [Type::I32]) => expected == memory,
        _ => false,
    }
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
            Op::Catch => {
                count_on_stack(results) == if self.is_explicit { results.len() } else { 0 }
            }
            op if op.is_marker() => self.is_structured && self.stack.is_empty(),
            op if op.reads_locals() => {
                count_on_stack(args) == 0
                    && (!self.is_explicit || count_on_stack(results) == results.len())
            }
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

fn check_flow(cx: &Context<'_>, function: &Function, stage: Stage<Wasm>) -> Result<()> {
    let has_loops = is_structurable(function, &Cfg::new(function));
    require(has_loops, "a cycle has several entries, or is entered at a pad")?;
    if !stage.has_run("cfg-stackify") {
        return Ok(());
    }
    // The branches themselves are checked as they are encoded.
    let mut scopes = Vec::new();
    for &block in &function.layout {
        let insts = &function.blocks[block].insts;
        let ends = insts.iter().take_while(|inst| inst.op == Op::End).count();
        let markers = insts.iter().take_while(|inst| inst.op.is_marker()).count();
        let mut is_entered = false;
        for (index, inst) in insts.iter().enumerate().filter(|(_, inst)| inst.op.is_marker()) {
            match inst.op {
                Op::End => match scopes.pop() {
                    None => return Err(Error::invalid("an `end` closes no scope")),
                    Some(Op::Delegate { .. }) => {}
                    Some(Op::Block { exit }) => {
                        require(
                            exit == block && index + 1 == ends,
                            "a `block` does not end at its exit",
                        )?;
                        is_entered = true;
                    }
                    Some(_) => require(index < ends, "a scope closes in mid-block")?,
                },
                Op::Catch => {
                    let is_entered = is_entered || cx.options.legacy_exceptions;
                    require(is_entered && index == ends, "no scope ends at a `catch`")?;
                }
                Op::Loop if index >= markers => {
                    return Err(Error::invalid("a `loop` opens in mid-block"));
                }
                opener => scopes.push(opener),
            }
        }
    }
    let is_block = |opener: &Op| matches!(opener, Op::Block { .. });
    require(!scopes.iter().any(is_block), "a `block` does not end at its exit")?;
    let is_matched = mismatches::find(cx, function).iter().all(Vec::is_empty);
    require(is_matched, "an exception would go to the wrong place")
}
