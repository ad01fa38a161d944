//! Appends generic instructions to a block, folding those whose result is already known.
//!
//! Arithmetic, comparisons and conversions work on vectors too, lane by lane.

use smallvec::SmallVec;

use super::{BinaryOp, CallKind, Comparison, Function, Inst, Op};
use crate::ir::{
    Align, Block, Edge, Immediate, Module, Provenance, Signature, Symbol, Type, Value, low_bits,
};

pub struct Builder<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    /// Where instructions go.
    pub block: Block,
    /// Where they come from.
    pub from: Provenance,
    /// The type of a comparison's result: `i1`, or `i32` once integers are legal.
    pub truth: Type,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a Module, function: &'a mut Function, block: Block) -> Self {
        Builder { module, function, block, from: Provenance::default(), truth: Type::I1 }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.values.ty(value)
    }

    pub fn pointer(&self) -> Type {
        self.module.pointer()
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.function.values.as_constant(value)
    }

    /// A constant, truncated or zero-extended to `ty`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.values.constant(ty, bits)
    }

    pub fn all_ones(&mut self, ty: Type) -> Value {
        let limbs: SmallVec<[u64; 2]> =
            (0..ty.lane_bits().div_ceil(64)).map(|_| u64::MAX).collect();
        self.function.values.wide_constant(ty, &limbs)
    }

    pub fn symbol_address(&mut self, symbol: Symbol) -> Value {
        self.function.values.immediate(self.pointer(), Immediate::Symbol { symbol, offset: 0 })
    }

    /// The address of a new slot in the frame.
    pub fn new_slot(&mut self, size: u32, align: Align) -> Value {
        let slot = self.function.frame.add_slot(size, align);
        self.function.values.immediate(self.pointer(), Immediate::Slot { slot, offset: 0 })
    }

    pub fn push(&mut self, inst: Inst) {
        self.function.blocks[self.block].insts.push(inst);
    }

    /// Appends an instruction with one result, as it is.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let result = self.function.values.fresh(ty);
        self.push(Inst::new(op, &[result], args, self.from));
        result
    }

    /// Appends an instruction with no result.
    pub fn perform(&mut self, op: Op, args: &[Value]) {
        self.push(Inst::consuming(op, args, self.from));
    }

    /// Ends the block.
    pub fn terminate(&mut self, op: Op, args: &[Value], edges: impl IntoIterator<Item = Edge>) {
        self.perform(op, args);
        self.function.blocks[self.block].edges = edges.into_iter().collect();
    }

    /// Appends an instruction with one result, unless that result is already known.
    pub fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        match (op, args) {
            (Op::Binary { op }, &[a, b]) => self.binary(op, a, b),
            (Op::Advance, &[address, distance]) => self.advance(address, distance),
            (Op::Compare { relation }, &[a, b]) => self.compare(relation, a, b),
            (Op::Select, &[truth, a, b]) => self.select(truth, a, b),
            (Op::ZeroExtend | Op::SignExtend | Op::Truncate, &[a]) => {
                self.resize(a, ty, op == Op::SignExtend)
            }
            (Op::Bitcast, &[a]) => self.bitcast(a, ty),
            _ => self.emit(op, ty, args),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.simplified(op, a, b)
            .unwrap_or_else(|| self.emit(Op::Binary { op }, self.ty(a), &[a, b]))
    }

    /// `a op constant`.
    pub fn binary_with(&mut self, op: BinaryOp, a: Value, constant: u64) -> Value {
        let b = self.constant(self.ty(a), constant);
        self.binary(op, a, b)
    }

    /// What `a op b` is, if it needs no instruction.
    fn simplified(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        use BinaryOp::{AShr, Add, And, LShr, Mul, Or, SDiv, Shl, Sub, UDiv, Xor};
        let ty = self.ty(a);
        match (op, self.as_constant(a), self.as_constant(b)) {
            (_, Some(a), Some(b)) => Some(self.constant(ty, op.apply(ty.lane_bits(), a, b)?)),
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0))
            | (Mul | SDiv | UDiv, _, Some(1))
            | (Mul | And | Shl | LShr | AShr, Some(0), _) => Some(a),
            (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) | (Mul | And, _, Some(0)) => Some(b),
            (And, _, Some(mask)) if mask == low_bits(u64::MAX, ty.lane_bits()) => Some(a),
            (Add, _, Some(_)) => self.displaced(a, self.function.values.as_signed_constant(b)?),
            _ => None,
        }
    }

    /// An immediate address, `distance` bytes further on.
    fn displaced(&mut self, address: Value, distance: i64) -> Option<Value> {
        let mut immediate = self.function.values.as_immediate(address)?;
        let (Immediate::Symbol { offset, .. } | Immediate::Slot { offset, .. }) = &mut immediate
        else {
            return None;
        };
        *offset = i32::try_from(distance.checked_add((*offset).into())?).ok()?;
        Some(self.function.values.immediate(self.ty(address), immediate))
    }

    /// `address + distance`, where that is known not to wrap.
    pub fn advance(&mut self, address: Value, distance: Value) -> Value {
        self.simplified(BinaryOp::Add, address, distance)
            .unwrap_or_else(|| self.emit(Op::Advance, self.ty(address), &[address, distance]))
    }

    /// The address `offset` bytes into the object at `address`.
    pub fn field(&mut self, address: Value, offset: u64) -> Value {
        let distance = self.constant(self.ty(address), offset);
        self.advance(address, distance)
    }

    pub fn compare(&mut self, relation: Comparison, a: Value, b: Value) -> Value {
        let truth = self.ty(a).with_lane(self.truth);
        if let (Some(x), Some(y)) = (self.as_constant(a), self.as_constant(b)) {
            let holds = relation.holds(self.ty(a).lane_bits(), x, y);
            return self.constant(truth, holds.into());
        }
        self.emit(Op::Compare { relation }, truth, &[a, b])
    }

    /// `a relation constant`.
    pub fn compare_with(&mut self, relation: Comparison, a: Value, constant: u64) -> Value {
        let b = self.constant(self.ty(a), constant);
        self.compare(relation, a, b)
    }

    pub fn select(&mut self, truth: Value, if_true: Value, if_false: Value) -> Value {
        match self.as_constant(truth) {
            Some(0) => if_false,
            Some(_) => if_true,
            None => self.emit(Op::Select, self.ty(if_true), &[truth, if_true, if_false]),
        }
    }

    /// The integer `value`, truncated or extended to `ty`.
    pub fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let values = &self.function.values;
        let (from, to) = (values.ty(value).lane_bits(), ty.lane_bits());
        match values.as_signed_constant(value) {
            _ if from == to => value,
            Some(constant) if !signed => self.constant(ty, low_bits(constant as u64, from)),
            Some(constant) if constant >= 0 || to <= 64 => self.constant(ty, constant as u64),
            _ if to < from => self.emit(Op::Truncate, ty, &[value]),
            _ => self.emit(if signed { Op::SignExtend } else { Op::ZeroExtend }, ty, &[value]),
        }
    }

    /// The bits of `value` as a `ty`, which has the same size.
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        match self.as_constant(value) {
            _ if self.ty(value) == ty => value,
            Some(bits) if self.ty(value).lanes() == ty.lanes() => self.constant(ty, bits),
            _ => self.emit(Op::Bitcast, ty, &[value]),
        }
    }

    pub fn load(&mut self, ty: Type, address: Value, align: Align) -> Value {
        self.emit(Op::load(ty, align), ty, &[address])
    }

    pub fn store(&mut self, address: Value, value: Value, align: Align) {
        self.perform(Op::store(self.ty(value), align), &[address, value]);
    }

    pub fn call(
        &mut self,
        callee: Value,
        signature: Signature,
        kind: CallKind,
        args: &[Value],
    ) -> SmallVec<[Value; 2]> {
        let results: SmallVec<[Value; 2]> =
            signature.results.iter().map(|result| self.function.values.fresh(result.ty)).collect();
        let signature = self.function.signatures.push(signature);
        let args: SmallVec<[Value; 8]> = [callee].iter().chain(args).copied().collect();
        self.push(Inst::new(Op::Call { signature, kind }, &results, &args, self.from));
        results
    }

    /// The address of a part of the run-time library.
    pub fn routine(&mut self, name: &str) -> Value {
        self.symbol_address(self.module.symbols.find(name).expect("routines are declared up front"))
    }

    /// Calls a function, which the module has a symbol for, of plain scalars and one result.
    pub fn call_routine(&mut self, name: &str, result: Type, args: &[Value]) -> Value {
        let callee = self.routine(name);
        let params: SmallVec<[Type; 4]> = args.iter().map(|&arg| self.ty(arg)).collect();
        self.call(callee, Signature::of(&params, &[result]), CallKind::Plain, args)[0]
    }
}
