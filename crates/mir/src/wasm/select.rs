//! `select`: turns legal generic instructions into wasm's, nearly one for one.
//!
//! It folds constant offsets into loads and stores, and comparisons with zero into what tests them.
//! What that leaves unused is for `remove-dead-code`. Immediates stay as arguments.
//!
//! ```text
//! %q = advance %p, 8
//! %x = load %q           =>    %x = load offset=8 %p
//! %t = cmp eq %x, 0            br_if %x -> b, a
//! branch %t -> a, b
//! ```

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Function, Inst, Op, signature};
use crate::analysis::Cfg;
use crate::generic::{self, BinaryOp, CallKind, Comparison, Op as Generic, Ordering};
use crate::ir::{
    Align, Block, Constraint, Definition, Immediate, Parameter, Provenance, Symbol, Type, Value,
};
use crate::pass::Context;
use crate::{Error, Result};

/// How many instructions one user sees through, so that a long chain is not walked from each link.
const MAX_FOLDS: usize = 16;

struct Selector<'a> {
    cx: &'a Context<'a>,
    function: Function,
    /// The instructions that their users may see through.
    foldable: SecondaryMap<Value, Option<&'a generic::Inst>>,
    block: Block,
    from: Provenance,
}

/// The address of a load or store.
struct Access {
    base: Value,
    symbol: Option<Symbol>,
    offset: u32,
}

pub fn run(cx: &Context<'_>, mut function: generic::Function) -> Result<Function> {
    if !function.assemblies.is_empty() {
        replace_assembly_outputs(&mut function);
    }
    let (function, code) = function.take_insts();
    let mut foldable = SecondaryMap::with_capacity(function.values.count());
    for inst in function.layout.iter().flat_map(|&block| &code[block]) {
        if matches!(inst.op, Generic::Advance | Generic::Compare { .. }) {
            foldable[inst.result()] = Some(inst);
        }
    }
    let block = function.entry();
    let mut selector = Selector { cx, function, foldable, block, from: Provenance::default() };
    for index in 0..selector.function.layout.len() {
        selector.block = selector.function.layout[index];
        selector.function.blocks[selector.block].insts.reserve(code[selector.block].len());
        for inst in &code[selector.block] {
            selector.from = inst.from;
            if let Generic::Call { kind: CallKind::MustTail, .. } = inst.op {
                selector.tail_call(inst);
                break;
            }
            selector.select(inst).map_err(|error| error.at(inst.from.site.expand()))?;
        }
    }
    selector.function.signatures.clear();
    selector.function.assemblies.clear();
    Ok(selector.function)
}

/// With no instructions to change it, an output is the input that is tied to it, or else zero.
fn replace_assembly_outputs(function: &mut generic::Function) {
    let cfg = Cfg::new(function);
    let values = &mut function.values;
    for inst in cfg.order().iter().flat_map(|&block| &function.blocks[block].insts) {
        let Generic::Assembly { assembly } = inst.op else { continue };
        let inputs = &function.assemblies[assembly].inputs;
        for (index, result) in (0..).zip(inst.result_values()) {
            let tied = inputs.iter().position(|input| *input == Constraint::Tied(index));
            let tied = tied
                .map(|input| values.resolve(inst.arg(input)))
                .filter(|&input| values.ty(input) == values.ty(result));
            let same = tied.unwrap_or_else(|| values.constant(values.ty(result), 0));
            values.replace(result, same);
        }
    }
    function.apply_replacements();
}

impl Selector<'_> {
    fn select(&mut self, inst: &generic::Inst) -> Result<()> {
        let op = match inst.op {
            Generic::Binary { op } => Op::Binary { op },
            Generic::Advance => Op::Binary { op: BinaryOp::Add },
            Generic::RotateLeft => Op::RotateLeft,
            Generic::Bits { op } => Op::Bits { op },
            Generic::Compare { relation }
                if relation != Comparison::Eq || !self.is_zero(inst.arg(1)) =>
            {
                Op::Compare { relation }
            }
            Generic::ZeroExtend | Generic::Truncate | Generic::FloatConvert => {
                Op::Convert { signed: false }
            }
            Generic::SignExtend => Op::Convert { signed: true },
            Generic::FloatToInt { signed } | Generic::IntToFloat { signed } => {
                Op::Convert { signed }
            }
            Generic::SignExtendLow { bits } => Op::SignExtendLow { bits },
            Generic::Bitcast => Op::Reinterpret,
            Generic::FloatBinary { op } => Op::FloatBinary { op },
            Generic::FloatUnary { op } => Op::FloatUnary { op },
            Generic::FloatCompare { relation } => Op::FloatCompare { relation },
            Generic::MemoryCopy { .. } => Op::MemoryCopy,
            Generic::MemoryFill { .. } => Op::MemoryFill,
            Generic::MemorySize => Op::MemorySize,
            Generic::MemoryGrow => Op::MemoryGrow,
            Generic::StackSave | Generic::FrameAddress => Op::GetStackPointer,
            Generic::StackRestore => Op::SetStackPointer,
            Generic::Trap { .. } => Op::Trap,
            Generic::Catch => Op::Catch,
            Generic::Payload { tag } => Op::Payload { tag, caught: None },
            Generic::ExceptionTable => Op::ExceptionTable,
            Generic::Throw { tag } => Op::Throw { tag },
            Generic::Rethrow => Op::Rethrow { caught: None },
            Generic::Jump => Op::Jump,
            Generic::Table => Op::BranchTable,
            Generic::Return => Op::Return,
            Generic::Unreachable => Op::Unreachable,
            _ => return self.select_reshaped(inst),
        };
        self.function.blocks[self.block].insts.push(inst.clone().with_op(op));
        Ok(())
    }

    /// Selects an instruction whose operands change.
    fn select_reshaped(&mut self, inst: &generic::Inst) -> Result<()> {
        let results: SmallVec<[Value; 2]> = inst.result_values().collect();
        match inst.op {
            Generic::Compare { .. } => self.push(Op::IsZero, &results, &[inst.arg(0)]),
            Generic::Select => {
                let (truth, is_inverted) = self.condition(inst.arg(0));
                let (first, second) = if is_inverted { (2, 1) } else { (1, 2) };
                self.push(Op::Select, &results, &[inst.arg(first), inst.arg(second), truth]);
            }
            Generic::Branch => {
                let (truth, is_inverted) = self.condition(inst.arg(0));
                self.function.blocks[self.block].edges.swap(0, is_inverted.into());
                self.push(Op::BranchIf, &[], &[truth]);
            }
            Generic::Load { memory, extension, align, ordering } => {
                let Access { base, symbol, offset } = self.access(inst.arg(0));
                let (align, volatile) = (align.min(Align::of(memory)), ordering != Ordering::Plain);
                self.push(
                    Op::Load { memory, extension, align, volatile, symbol, offset },
                    &results,
                    &[base],
                );
            }
            Generic::Store { memory, align, .. } => {
                let Access { base, symbol, offset } = self.access(inst.arg(0));
                let align = align.min(Align::of(memory));
                self.push(Op::Store { memory, align, symbol, offset }, &[], &[base, inst.arg(1)]);
            }
            Generic::StackAllocate { align } => self.allocate(results[0], inst.arg(0), align),
            // A wasm function cannot see its return address; null says so.
            Generic::ReturnAddress => self.push(Op::Const { bits: 0 }, &results, &[]),
            Generic::Call { kind, .. } => {
                self.call(inst, &results, kind == CallKind::NoUnwind);
                if kind == CallKind::Invoke {
                    self.push(Op::JumpOrUnwind, &[], &[]);
                }
            }
            Generic::Keep => self.keep(inst),
            Generic::Assembly { assembly } => {
                if let Some(name) =
                    self.function.assemblies[assembly].template.split_whitespace().next()
                {
                    return Err(Error::unsupported(format!(
                        "the instruction `{name}` in inline assembly"
                    )));
                }
                self.keep(inst);
            }
            op => return Err(Error::invalid(format!("{op:?} cannot be selected for wasm"))),
        }
        Ok(())
    }

    fn push(&mut self, op: Op, results: &[Value], args: &[Value]) {
        self.function.blocks[self.block].insts.push(Inst::new(op, results, args, self.from));
    }

    fn is_zero(&self, value: Value) -> bool {
        self.function.values.as_constant(value) == Some(0)
    }

    /// An `i32` to test in place of `truth`, and whether it is zero when that holds.
    fn condition(&self, mut truth: Value) -> (Value, bool) {
        let mut is_inverted = false;
        let mut folds = 0..MAX_FOLDS;
        while let Some(compare) = folds.next().and(self.foldable[truth])
            && let Generic::Compare { relation: relation @ (Comparison::Eq | Comparison::Ne) } =
                compare.op
            && self.is_zero(compare.arg(1))
            && self.function.values.ty(compare.arg(0)) == Type::I32
        {
            truth = compare.arg(0);
            is_inverted ^= relation == Comparison::Eq;
        }
        (truth, is_inverted)
    }

    fn access(&mut self, address: Value) -> Access {
        let mut access = Access { base: address, symbol: None, offset: 0 };
        let mut folds = 0..MAX_FOLDS;
        while let Some(advance) = folds.next().and(self.foldable[access.base])
            && advance.op == Generic::Advance
        {
            match [advance.arg(0), advance.arg(1)] {
                [base, distance] if self.absorb(&mut access, distance) => access.base = base,
                [base, distance] if self.absorb(&mut access, base) => access.base = distance,
                _ => break,
            }
        }
        let base = access.base;
        if !self.is_zero(base) && self.absorb(&mut access, base) {
            access.base = self.function.values.constant(Type::I32, 0);
        }
        access
    }

    /// Adds `term` to the constant part of `access`, if it can go there.
    fn absorb(&self, access: &mut Access, term: Value) -> bool {
        let (symbol, offset) = match self.function.values.as_immediate(term) {
            Some(Immediate::Bits(offset)) => (access.symbol, offset as i32),
            Some(Immediate::Symbol { symbol, offset })
                if access.symbol.is_none()
                    && matches!(self.cx.module.symbols.definition(symbol), Definition::Data(_)) =>
            {
                (Some(symbol), offset)
            }
            _ => return false,
        };
        let Some(total) = offset.checked_add_unsigned(access.offset).filter(|_| offset >= 0) else {
            return false;
        };
        (access.symbol, access.offset) = (symbol, total as u32);
        true
    }

    fn allocate(&mut self, result: Value, size: Value, align: Align) {
        let values = &mut self.function.values;
        let (old, lowered) = (values.fresh(Type::I32), values.fresh(Type::I32));
        let mask = values.constant(Type::I32, align.max(Align::STACK).bytes().wrapping_neg());
        self.push(Op::GetStackPointer, &[old], &[]);
        self.push(Op::Binary { op: BinaryOp::Sub }, &[lowered], &[old, size]);
        self.push(Op::Binary { op: BinaryOp::And }, &[result], &[lowered, mask]);
        self.push(Op::SetStackPointer, &[], &[result]);
    }

    fn keep(&mut self, inst: &generic::Inst) {
        let kept: SmallVec<[Value; 4]> =
            inst.arg_values().filter(|&arg| !self.function.values.is_immediate(arg)).collect();
        self.push(Op::Keep, &[], &kept);
    }

    /// Ends the block. As below, a call that doesn't match its callee is indirect, and traps.
    fn tail_call(&mut self, inst: &generic::Inst) {
        let mut args: SmallVec<[Value; 8]> = inst.arg_values().skip(1).collect();
        let Function { values, signature: own, .. } = &self.function;
        let matches = |declared| {
            let declared = signature::legal(self.cx, declared);
            let types = |scalars: &[Parameter]| scalars.iter().map(|it| it.ty).collect::<Vec<_>>();
            args.iter().map(|&arg| values.ty(arg)).eq(types(&declared.params))
                && types(&declared.results) == types(&own.results)
        };
        if let Some(Immediate::Symbol { symbol: callee, offset: 0 }) =
            values.as_immediate(inst.arg(0))
            && let Definition::Function(function) = self.cx.module.symbols.definition(callee)
            && function.signature.as_ref().is_none_or(matches)
        {
            self.push(Op::ReturnCall { callee }, &[], &args);
        } else {
            args.push(inst.arg(0));
            self.push(Op::ReturnCallIndirect, &[], &args);
        }
        self.function.blocks[self.block].end_early();
    }

    /// C lets a call have more or fewer arguments and results than its callee, but wasm does not.
    /// Where the types themselves differ, the call is indirect, and traps if it is ever reached.
    fn call(&mut self, inst: &generic::Inst, results: &[Value], nounwind: bool) {
        let mut args: SmallVec<[Value; 8]> = inst.arg_values().skip(1).collect();
        if let Some(Immediate::Symbol { symbol: callee, offset: 0 }) =
            self.function.values.as_immediate(inst.arg(0))
            && let Definition::Function(function) = self.cx.module.symbols.definition(callee)
        {
            let Some(declared) = &function.signature else {
                return self.push(Op::Call { callee, nounwind }, results, &args);
            };
            let declared = signature::legal(self.cx, declared);
            let values = &mut self.function.values;
            let agree = |given: &[Value], wanted: &[Parameter]| {
                given.iter().zip(wanted).all(|(&value, param)| values.ty(value) == param.ty)
            };
            if agree(&args, &declared.params) && agree(results, &declared.results) {
                args.truncate(declared.params.len());
                args.extend(
                    declared.params[args.len()..].iter().map(|param| values.undefined(param.ty)),
                );
                let (returned, missing) =
                    results.split_at(results.len().min(declared.results.len()));
                let mut returned: SmallVec<[Value; 2]> = returned.into();
                returned.extend(
                    declared.results[returned.len()..].iter().map(|result| values.fresh(result.ty)),
                );
                self.push(Op::Call { callee, nounwind }, &returned, &args);
                return missing
                    .iter()
                    .for_each(|&result| self.push(Op::Const { bits: 0 }, &[result], &[]));
            }
        }
        args.push(inst.arg(0));
        self.push(Op::CallIndirect { nounwind }, results, &args);
    }
}
