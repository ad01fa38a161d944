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

mod assembly;
mod atomics;
mod vectors;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use self::vectors::Vectors;
pub use self::vectors::simd_operation;
use super::op::{AtomicAccess, ThreadBlock};
use super::{Function, Inst, Op, signature};
use crate::generic::{self, BinaryOp, CallKind, Comparison, Op as Generic, Ordering, TableAccess};
use crate::ir::{
    Align, Block, Definition, Feature, Immediate, Operand, Provenance, Signature, Symbol, Type,
    Value, Values,
};
use crate::pass::Context;
use crate::{Error, Result, legalise};

/// How many instructions one user sees through, so that a long chain is not walked from each link.
const MAX_FOLDS: usize = 16;

struct Selector<'a> {
    cx: &'a Context<'a>,
    function: Function,
    folds: SecondaryMap<Value, Option<Fold>>,
    /// Present if the function has any.
    vectors: Option<Vectors>,
    block: Block,
    from: Provenance,
    /// The type of each local that inline assembly has for its operands.
    operand_locals: Vec<Type>,
}

/// An instruction that its users may see through.
#[derive(Clone, Copy)]
enum Fold {
    /// An `advance`, with its two terms.
    Sum(Value, Value),
    /// A comparison of an `i32` with zero, and whether it holds for zero.
    Test(Value, bool),
}

/// The constant part of a load's or a store's address.
#[derive(Default)]
struct Offset {
    symbol: Option<Symbol>,
    offset: u32,
}

pub fn run(cx: &Context<'_>, mut function: generic::Function) -> Result<Function> {
    if !function.assemblies.is_empty() {
        assembly::replace_untouched_outputs(&mut function);
    }
    let has_vectors = cx.module.has_feature(Feature::Simd128) && function.values.has_vectors();
    if has_vectors {
        // `split-vectors` leaves dead code, whose uses of a load would keep that from being folded.
        (legalise::remove_dead_code().run)(cx, &mut function)?;
    }
    let folds = folds(&function);
    let vectors = has_vectors.then(|| Vectors::of(&function));
    let (function, mut code) = function.take_insts();
    let block = function.entry();
    let mut selector = Selector {
        cx,
        function,
        folds,
        vectors,
        block,
        from: Provenance::default(),
        operand_locals: Vec::new(),
    };
    for index in 0..selector.function.layout.len() {
        selector.block = selector.function.layout[index];
        let insts = std::mem::take(&mut code[selector.block]);
        selector.function.blocks[selector.block].insts = Vec::with_capacity(insts.len());
        for inst in insts {
            selector.from = inst.from;
            if let Generic::Call { kind: CallKind::MustTail, .. } = inst.op {
                selector.tail_call(inst);
                break;
            }
            selector.select(inst).map_err(|error| error.at(selector.from.site.expand()))?;
        }
    }
    if has_vectors {
        vectors::unify_types(&mut selector.function);
    }
    selector.function.signatures.clear();
    Ok(selector.function)
}

fn folds(function: &generic::Function) -> SecondaryMap<Value, Option<Fold>> {
    let (values, mut folds) = (&function.values, function.value_map());
    function.insts().for_each(|inst| match inst.op {
        Generic::Advance => folds[inst.result()] = Some(Fold::Sum(inst.arg(0), inst.arg(1))),
        Generic::Compare { relation: relation @ (Comparison::Eq | Comparison::Ne) }
            if values.as_constant(inst.arg(1)) == Some(0)
                && values.ty(inst.arg(0)) == Type::I32 =>
        {
            folds[inst.result()] = Some(Fold::Test(inst.arg(0), relation == Comparison::Eq));
        }
        _ => {}
    });
    folds
}

impl<'a> Selector<'a> {
    fn select(&mut self, mut inst: generic::Inst) -> Result<()> {
        if let Some(vectors) = &mut self.vectors {
            vectors.pass(&inst);
            if self.select_vector(&inst)? {
                return Ok(());
            }
        }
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
            Generic::SignExtendLow { bits } => {
                self.extend_sign(inst.result(), inst.arg(0), bits);
                return Ok(());
            }
            Generic::ThreadLocalAddress { symbol } => Op::ThreadLocalAddress { symbol },
            Generic::Bitcast => Op::Reinterpret,
            Generic::FloatBinary { op } => Op::FloatBinary { op },
            Generic::FloatUnary { op } => Op::FloatUnary { op },
            Generic::FloatCompare { relation } => Op::FloatCompare { relation },
            Generic::MemoryCopy { .. } => Op::MemoryCopy,
            Generic::MemoryFill { .. } => Op::MemoryFill,
            Generic::MemorySize => Op::MemorySize,
            Generic::MemoryGrow => Op::MemoryGrow,
            Generic::GetGlobal { global } => Op::GetGlobal { global },
            Generic::SetGlobal { global } => Op::SetGlobal { global },
            Generic::TableAccess { access, table } => {
                Op::TableAccess { access, table: Some(table) }
            }
            Generic::TableCopy { to, from } => Op::TableCopy { to, from },
            Generic::NullReference => Op::Const { bits: 0 },
            Generic::IsNull => Op::IsZero,
            Generic::StackSave | Generic::FrameAddress => Op::GetStackPointer,
            Generic::StackRestore => Op::SetStackPointer,
            Generic::Trap { .. } => Op::Trap,
            Generic::Stop => Op::Stop { nop: true },
            Generic::Catch => Op::Catch,
            Generic::Payload { tag } => Op::Payload { tag, caught: None },
            Generic::ExceptionTable => Op::ExceptionTable,
            Generic::Throw { tag } => Op::Throw { tag },
            Generic::Rethrow => Op::Rethrow { caught: None },
            Generic::Jump => Op::Jump,
            Generic::Table => Op::BranchTable,
            Generic::Return => Op::Return,
            Generic::Unreachable => Op::Unreachable,
            Generic::Select => {
                let args = inst.args_mut();
                let is_inverted = self.fold_condition(&mut args[0].value);
                args.rotate_left(1);
                args.swap(0, is_inverted.into());
                Op::Select
            }
            Generic::Branch => {
                let is_inverted = self.fold_condition(&mut inst.args_mut()[0].value);
                self.function.blocks[self.block].edges.swap(0, is_inverted.into());
                Op::BranchIf
            }
            Generic::Load { ordering, .. } | Generic::Store { ordering, .. }
                if ordering.is_atomic() =>
            {
                return self.select_reshaped(inst);
            }
            Generic::Load { memory, extension, align, ordering } => {
                let Offset { symbol, offset } = self.fold_address(&mut inst.args_mut()[0].value);
                let (align, volatile) = (align.min(Align::of(memory)), ordering != Ordering::Plain);
                Op::Load { memory, extension, align, volatile, symbol, offset }
            }
            Generic::Store { memory, align, .. } => {
                let Offset { symbol, offset } = self.fold_address(&mut inst.args_mut()[0].value);
                Op::Store { memory, align: align.min(Align::of(memory)), symbol, offset }
            }
            // A wasm function cannot see its return address; null says so.
            Generic::ReturnAddress => Op::Const { bits: 0 },
            _ => return self.select_reshaped(inst),
        };
        self.function.blocks[self.block].insts.push(inst.with_op(op));
        Ok(())
    }

    /// Selects an instruction that gains or loses operands.
    fn select_reshaped(&mut self, inst: generic::Inst) -> Result<()> {
        match inst.op {
            Generic::Compare { .. } => self.push(Op::IsZero, &[inst.result()], &[inst.arg(0)]),
            Generic::StackAllocate { align } => self.allocate(inst.result(), inst.arg(0), align),
            Generic::Call { kind, .. } => {
                match self.function.values.ty(inst.arg(0)) {
                    Type::FuncRef => self.call_reference(inst, kind),
                    _ => self.call(inst, kind == CallKind::NoUnwind),
                }
                if kind == CallKind::Invoke {
                    self.push(Op::JumpOrUnwind, &[], &[]);
                }
            }
            Generic::Load { memory, extension, .. } => {
                self.load_atomically(&inst, memory, extension)
            }
            Generic::Store { memory, .. } => self.store_atomically(&inst, memory),
            Generic::AtomicUpdate { op, memory, .. } => self.atomic_as(&inst, op.into(), memory),
            Generic::CompareExchange { memory, .. } => {
                self.atomic_as(&inst, AtomicAccess::CompareExchange, memory);
            }
            Generic::Intrinsic { intrinsic } => self.thread_intrinsic(&inst, intrinsic)?,
            Generic::Fence { singlethread: true, .. } | Generic::Keep => self.keep(&inst),
            Generic::ThreadPointer => {
                let property = ThreadBlock::Base;
                self.push(Op::ThreadBlock { property }, &[inst.result()], &[]);
            }
            Generic::Fence { .. } => self.push(Op::Fence, &[], &[]),
            Generic::Assembly { invoke: true, .. } => {
                return Err(Error::unsupported("an `invoke` of assembly on WebAssembly"));
            }
            Generic::Assembly { assembly, .. } => self.assembly(&inst, assembly)?,
            op => return Err(Error::invalid(format!("{op:?} cannot be selected for wasm"))),
        }
        Ok(())
    }

    fn push(&mut self, op: Op, results: &[Value], args: &[Value]) {
        self.function.blocks[self.block].insts.push(Inst::new(op, results, args, self.from));
    }

    fn extend_sign(&mut self, result: Value, value: Value, bits: u8) {
        if self.cx.module.has_feature(Feature::SignExt) {
            return self.push(Op::SignExtendLow { bits }, &[result], &[value]);
        }
        let values = &mut self.function.values;
        let ty = values.ty(result);
        let (raised, count) =
            (values.fresh(ty), values.constant(ty, (ty.bits() - u32::from(bits)).into()));
        self.push(Op::Binary { op: BinaryOp::Shl }, &[raised], &[value, count]);
        self.push(Op::Binary { op: BinaryOp::AShr }, &[result], &[raised, count]);
    }

    fn is_zero(&self, value: Value) -> bool {
        self.function.values.as_constant(value) == Some(0)
    }

    /// Replaces `truth` with what it compares with zero. Says whether that is zero when it holds.
    fn fold_condition(&self, truth: &mut Value) -> bool {
        let mut is_inverted = false;
        for _ in 0..MAX_FOLDS {
            let Some(Fold::Test(tested, holds_for_zero)) = self.folds[*truth] else { break };
            *truth = tested;
            is_inverted ^= holds_for_zero;
        }
        is_inverted
    }

    /// Takes the constant part out of `address`.
    fn fold_address(&mut self, address: &mut Value) -> Offset {
        let mut total = Offset::default();
        for _ in 0..MAX_FOLDS {
            *address = match self.folds[*address] {
                Some(Fold::Sum(base, distance)) if self.absorb(&mut total, distance) => base,
                Some(Fold::Sum(base, distance)) if self.absorb(&mut total, base) => distance,
                _ => break,
            };
        }
        if !self.is_zero(*address) && self.absorb(&mut total, *address) {
            *address = self.function.values.constant(Type::I32, 0);
        }
        total
    }

    /// Adds `term` to `total`, if it can go there.
    fn absorb(&self, total: &mut Offset, term: Value) -> bool {
        let (symbol, offset) = match self.function.values.as_immediate(term) {
            Some(Immediate::Bits(offset)) => (total.symbol, offset as i32),
            Some(Immediate::Symbol { symbol, offset })
                if total.symbol.is_none()
                    && !self.cx.module.directives.is_position_independent
                    && matches!(self.cx.module.symbols.definition(symbol), Definition::Data(_)) =>
            {
                (Some(symbol), offset)
            }
            _ => return false,
        };
        let Some(sum) = offset.checked_add_unsigned(total.offset).filter(|_| offset >= 0) else {
            return false;
        };
        *total = Offset { symbol, offset: sum as u32 };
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

    /// The function that `inst` calls by name, with its prototype if it has one.
    fn callee(&self, inst: &generic::Inst) -> Option<(Symbol, Option<&'a Signature>)> {
        let Immediate::Symbol { symbol, offset: 0 } =
            self.function.values.as_immediate(inst.arg(0))?
        else {
            return None;
        };
        let Definition::Function(function) = self.cx.module.symbols.definition(symbol) else {
            return None;
        };
        Some((symbol, function.signature.as_ref()))
    }

    /// Ends the block. As below, a call that doesn't match its callee is indirect, and traps.
    fn tail_call(&mut self, mut inst: generic::Inst) {
        let Function { values, signature: own, .. } = &self.function;
        let matches = |declared| {
            let args = inst.arg_values().skip(1).map(|arg| values.ty(arg));
            signature::matches(self.cx, declared, args, own.results.iter().map(|result| result.ty))
        };
        let call = match self.callee(&inst) {
            Some((callee, declared)) if declared.is_none_or(matches) => {
                Inst::consuming(Op::ReturnCall { callee }, &inst.args()[1..], self.from)
            }
            _ => {
                inst.args_mut().rotate_left(1);
                Inst::consuming(Op::ReturnCallIndirect, inst.args(), self.from)
            }
        };
        self.function.blocks[self.block].insts.push(call);
        self.function.blocks[self.block].end_early();
    }

    /// Only a call through a table can check the callee's type, so the reference goes into one.
    fn call_reference(&mut self, mut inst: generic::Inst, kind: CallKind) {
        let values = &mut self.function.values;
        let [index, null] = [Type::I32, Type::FuncRef].map(|ty| values.constant(ty, 0));
        let set = Op::TableAccess { access: TableAccess::Set, table: None };
        self.push(set, &[], &[index, inst.arg(0)]);
        inst.args_mut()[0].value = index;
        inst.args_mut().rotate_left(1);
        let call = Op::CallIndirect { nounwind: kind == CallKind::NoUnwind, reference: true };
        self.function.blocks[self.block].insts.push(inst.with_op(call));
        // The table would keep the function from being collected.
        if kind != CallKind::Invoke {
            self.push(set, &[], &[index, null]);
        }
    }

    /// C lets a call have more or fewer arguments and results than its callee, but wasm does not.
    /// Where the types themselves differ, the call is indirect, and traps if it is ever reached.
    fn call(&mut self, mut inst: generic::Inst, nounwind: bool) {
        let (results, args) = (inst.results(), &inst.args()[1..]);
        let call = match self.callee(&inst) {
            Some((callee, None)) => {
                Some((callee, Operands::from_slice(results), Operands::from_slice(args)))
            }
            Some((callee, Some(declared))) => {
                let values = &mut self.function.values;
                let wanted = signature::parameter_types(self.cx, declared);
                let args = fit(values, args, wanted, Values::undefined);
                let wanted = signature::result_types(self.cx, declared);
                let results = fit(values, results, wanted, Values::fresh);
                results.zip(args).map(|(results, args)| (callee, results, args))
            }
            None => None,
        };
        let insts = &mut self.function.blocks[self.block].insts;
        let Some((callee, returned, args)) = call else {
            inst.args_mut().rotate_left(1);
            return insts.push(inst.with_op(Op::CallIndirect { nounwind, reference: false }));
        };
        insts.push(Inst::new(Op::Call { callee, nounwind }, &returned, &args, self.from));
        for missing in inst.result_values().skip(returned.len()) {
            self.push(Op::Const { bits: 0 }, &[missing], &[]);
        }
    }
}

type Operands = SmallVec<[Operand; 8]>;

/// One operand for each `wanted` type: those `given`, unless one has another type, and then new ones.
fn fit(
    values: &mut Values,
    given: &[Operand],
    wanted: impl Iterator<Item = Type>,
    new: fn(&mut Values, Type) -> Value,
) -> Option<Operands> {
    let mut operands = Operands::new();
    for ty in wanted {
        operands.push(match given.get(operands.len()) {
            Some(&operand) if values.ty(operand.value) == ty => operand,
            Some(_) => return None,
            None => new(values, ty).into(),
        });
    }
    Some(operands)
}
