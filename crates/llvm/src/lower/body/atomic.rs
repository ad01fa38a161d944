//! Atomic instructions. Those that MIR has no operation for are loops around a compare-exchange.

use smallvec::smallvec;
use varloc_mir::generic::{
    AtomicOp, AtomicOrdering, BinaryOp, Builder, CallKind, Comparison, FloatBinaryOp, Op, Ordering,
};
use varloc_mir::ir::{Align, Attribute, Edge, Keyword, Signature, Symbols, Traits, Type, Value};

use super::intrinsic::Lanewise;
use super::memory::Transfer;
use super::{Lowering, Members, Typed};
use crate::error::Result;
use crate::model::{self, Alignment, Atomicity, Operand, SyncScope, Ty, UpdateOp};

/// AArch64's compare-exchange of 128 bits, in libgcc and compiler-rt. All atomics that wide use it.
pub const WIDE_EXCHANGE: &str = "__aarch64_cas16_acq_rel";

/// `__ATOMIC_SEQ_CST`
const SEQUENTIAL: u64 = 5;

/// The memory that an atomic instruction works on.
#[derive(Clone, Copy)]
struct Cell {
    address: Value,
    /// An integer.
    ty: Type,
    access: Access,
    /// Those of a compare-exchange that succeeds, and of one that fails.
    orderings: [AtomicOrdering; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// MIR's own operations.
    Native,
    /// The same for loads and stores, and routines such as `__aarch64_cas4_acq` for the others.
    Outlined,
    /// Only through [`WIDE_EXCHANGE`].
    Wide,
    /// Through libatomic. Instructions fault on what is aligned to less than its size.
    Library,
}

impl Lowering<'_, '_> {
    /// Notes that the function has an atomic instruction, and gives the ordering for a load or a store.
    pub(super) fn ordering(&mut self, atomicity: Atomicity) -> Ordering {
        if !self.b.module.has_threads() {
            self.b.function.add_attribute(Attribute::HasAtomics);
        }
        match atomicity.ordering {
            model::Ordering::Unordered => Ordering::Unordered,
            model::Ordering::Monotonic => Ordering::Monotonic,
            model::Ordering::Acquire => Ordering::Acquire,
            model::Ordering::Release => Ordering::Release,
            model::Ordering::AcquireRelease | model::Ordering::SequentiallyConsistent => {
                Ordering::SeqCst
            }
        }
    }

    fn check_ordering<T: PartialEq>(&self, ordering: T, impossible: &[T]) -> Result<()> {
        match impossible.contains(&ordering) {
            true => Err(self.malformed("this instruction cannot have this atomic ordering")),
            false => Ok(()),
        }
    }

    fn cell(&self, ty: Ty, address: Value, align: Align) -> Result<Cell> {
        let target = self.b.module.target();
        let possible = 8..=u32::from(target.atomic_bits);
        let bits = self.types.member(ty).map_or(0, Type::bits);
        let access = match bits {
            _ if !bits.is_power_of_two() || !possible.contains(&bits) => {
                return Err(self.unsupported(format!("atomic access to {}", self.types.shown(ty))));
            }
            _ if self.b.module.has_threads() && align.bytes() * 8 < bits.into() => Access::Library,
            128 => Access::Wide,
            _ if self.definition.features.outlines_atomics => Access::Outlined,
            _ => Access::Native,
        };
        Ok(Cell { address, ty: Type::int(bits), access, orderings: Default::default() })
    }

    pub(super) fn load_atomically(&mut self, ty: Ty, transfer: Transfer) -> Result<Typed> {
        self.check_ordering(transfer.ordering, &[Ordering::Release])?;
        let cell = self.cell(ty, transfer.address, transfer.align)?;
        let b = &mut self.b;
        let bits = match cell.access {
            Access::Native | Access::Outlined => transfer.load(b, cell.ty, 0),
            // Exchanging zero for zero changes nothing, and reads all 128 bits at once.
            Access::Wide => {
                let zero = b.constant(cell.ty, 0);
                cell.exchange(b, zero, zero).0
            }
            Access::Library => {
                let buffer = b.new_slot(cell.ty.bytes(), Align::of(cell.ty));
                cell.call(b, "__atomic_load", &[buffer], &[]);
                b.load(cell.ty, buffer, Align::of(cell.ty))
            }
        };
        Ok(Typed::single(ty, b.bitcast(bits, self.types.value_types(ty)[0])))
    }

    pub(super) fn store_atomically(&mut self, value: &Typed, transfer: Transfer) -> Result<()> {
        self.check_ordering(transfer.ordering, &[Ordering::Acquire])?;
        let cell = self.cell(value.ty, transfer.address, transfer.align)?;
        let bits = self.b.bitcast(value.members[0], cell.ty);
        match cell.access {
            Access::Native | Access::Outlined => transfer.store(&mut self.b, bits, 0),
            Access::Wide => drop(self.update_in_loop(cell, |_, _| bits)),
            Access::Library => {
                let buffer = in_memory(&mut self.b, bits);
                cell.call(&mut self.b, "__atomic_store", &[buffer], &[]);
            }
        }
        Ok(())
    }

    pub(super) fn fence(&mut self, atomicity: Atomicity) -> Result<Typed> {
        self.check_ordering(atomic_ordering(atomicity.ordering), &[AtomicOrdering::Monotonic])?;
        self.ordering(atomicity);
        let singlethread = atomicity.scope == SyncScope::SingleThread;
        self.b.perform(
            Op::Fence { ordering: atomic_ordering(atomicity.ordering), singlethread },
            &[],
        );
        Ok(Typed::void())
    }

    pub(super) fn compare_exchange(
        &mut self,
        ty: Ty,
        operands: &[Operand],
        align: Option<Alignment>,
        success: Atomicity,
        failure: model::Ordering,
    ) -> Result<Typed> {
        let address = self.scalar(&operands[0])?;
        let (expected, new) = (self.operand(&operands[1])?, self.operand(&operands[2])?);
        self.ordering(success);
        let releasing = [AtomicOrdering::Release, AtomicOrdering::AcquireRelease];
        self.check_ordering(atomic_ordering(failure), &releasing)?;
        let cell = self.cell(new.ty, address, self.alignment_or(align, new.ty)?)?;
        let cell = Cell { orderings: [success.ordering, failure].map(atomic_ordering), ..cell };
        let (old, is_done) = cell.exchange(&mut self.b, expected.members[0], new.members[0]);
        Ok(Typed { ty, members: smallvec![old, is_done] })
    }

    pub(super) fn atomic_update(
        &mut self,
        op: UpdateOp,
        operands: &[Operand],
        align: Option<Alignment>,
        atomicity: Atomicity,
    ) -> Result<Typed> {
        let (address, Typed { ty, members }) =
            (self.scalar(&operands[0])?, self.operand(&operands[1])?);
        self.ordering(atomicity);
        let cell = self.cell(ty, address, self.alignment_or(align, ty)?)?;
        let (operand, ordering) = (members[0], atomic_ordering(atomicity.ordering));
        let cell = Cell { orderings: [ordering, AtomicOrdering::Monotonic], ..cell };
        let (update, native) = update_of(op);
        let old = match (native, cell.access) {
            (Some(op), Access::Outlined) => cell.update_by_call(&mut self.b, op, operand),
            (Some(op), Access::Native) => {
                let bits = self.b.bitcast(operand, cell.ty);
                self.b.emit(
                    Op::AtomicUpdate { op, memory: cell.ty, ordering },
                    cell.ty,
                    &[address, bits],
                )
            }
            _ => self.update_in_loop(cell, |b, old| {
                let old = b.bitcast(old, b.ty(operand));
                let new = update.apply_as(b, ty, &[old, operand]);
                b.bitcast(new, cell.ty)
            }),
        };
        Ok(Typed::single(ty, self.b.bitcast(old, self.b.ty(operand))))
    }

    /// Tries to swap in the bits that `update` makes of the old ones, until no other thread comes
    /// between. Gives the old bits.
    fn update_in_loop(
        &mut self,
        cell: Cell,
        update: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Value {
        let (retry, done) = (self.b.function.new_block(), self.b.function.new_block());
        let guess = self.b.function.values.fresh(cell.ty);
        self.b.function.blocks[retry].params.push(guess.into());
        // The first guess may be torn, since the exchange checks it.
        let plain =
            Transfer { address: cell.address, align: Align::BYTE, ordering: Ordering::Volatile };
        let first = plain.load(&mut self.b, cell.ty, 0);
        self.b.terminate(Op::Jump, &[], [Edge { target: retry, args: smallvec![first] }]);
        self.continue_in(retry);
        let new = update(&mut self.b, guess);
        let (old, is_done) = cell.exchange(&mut self.b, guess, new);
        let again = Edge { target: retry, args: smallvec![old] };
        self.b.terminate(Op::Branch, &[is_done], [done.into(), again]);
        self.continue_in(done);
        old
    }
}

fn atomic_ordering(ordering: model::Ordering) -> AtomicOrdering {
    match ordering {
        model::Ordering::Unordered | model::Ordering::Monotonic => AtomicOrdering::Monotonic,
        model::Ordering::Acquire => AtomicOrdering::Acquire,
        model::Ordering::Release => AtomicOrdering::Release,
        model::Ordering::AcquireRelease => AtomicOrdering::AcquireRelease,
        model::Ordering::SequentiallyConsistent => AtomicOrdering::SeqCst,
    }
}

/// What an `atomicrmw` computes, and the operation that does it in one go, if there is one.
fn update_of(op: UpdateOp) -> (Lanewise, Option<AtomicOp>) {
    match op {
        UpdateOp::Exchange => (Lanewise::Second, Some(AtomicOp::Exchange)),
        UpdateOp::Add => (Lanewise::Binary(BinaryOp::Add), Some(AtomicOp::Add)),
        UpdateOp::Sub => (Lanewise::Binary(BinaryOp::Sub), Some(AtomicOp::Sub)),
        UpdateOp::And => (Lanewise::Binary(BinaryOp::And), Some(AtomicOp::And)),
        UpdateOp::Or => (Lanewise::Binary(BinaryOp::Or), Some(AtomicOp::Or)),
        UpdateOp::Xor => (Lanewise::Binary(BinaryOp::Xor), Some(AtomicOp::Xor)),
        UpdateOp::Nand => (Lanewise::Nand, None),
        UpdateOp::Max => (Lanewise::Extreme(Comparison::Sgt), None),
        UpdateOp::Min => (Lanewise::Extreme(Comparison::Slt), None),
        UpdateOp::UMax => (Lanewise::Extreme(Comparison::Ugt), None),
        UpdateOp::UMin => (Lanewise::Extreme(Comparison::Ult), None),
        UpdateOp::UIncWrap => (Lanewise::WrappingIncrement, None),
        UpdateOp::UDecWrap => (Lanewise::WrappingDecrement, None),
        UpdateOp::USubCond => (Lanewise::SubtractIfFits, None),
        UpdateOp::USubSat => (Lanewise::Saturating { op: BinaryOp::Sub, signed: false }, None),
        UpdateOp::FAdd => (Lanewise::FloatBinary(FloatBinaryOp::Add), None),
        UpdateOp::FSub => (Lanewise::FloatBinary(FloatBinaryOp::Sub), None),
        UpdateOp::FMax => (Lanewise::IgnoringNan(FloatBinaryOp::Maximum), None),
        UpdateOp::FMin => (Lanewise::IgnoringNan(FloatBinaryOp::Minimum), None),
        UpdateOp::FMaximum => (Lanewise::FloatBinary(FloatBinaryOp::Maximum), None),
        UpdateOp::FMinimum => (Lanewise::FloatBinary(FloatBinaryOp::Minimum), None),
    }
}

impl Cell {
    /// Gives the old value, and whether it was the expected one.
    fn exchange(self, b: &mut Builder, expected: Value, new: Value) -> (Value, Value) {
        let Cell { address, ty, access, orderings: [ordering, failure] } = self;
        let old = match access {
            Access::Native => b.emit(
                Op::CompareExchange { memory: ty, ordering, failure },
                ty,
                &[address, expected, new],
            ),
            Access::Outlined => self.call_outlined(b, "cas", &[expected, new, address]),
            Access::Wide => b.call_routine(WIDE_EXCHANGE, ty, &[expected, new, address]),
            Access::Library => {
                // On failure the function puts what it found in the place of what was expected.
                let buffers = [expected, new].map(|value| in_memory(b, value));
                self.call(b, "__atomic_compare_exchange", &buffers, &[Type::I1]);
                b.load(ty, buffers[0], Align::of(ty))
            }
        };
        (old, b.compare(Comparison::Eq, old, expected))
    }

    /// Gives the old bits.
    fn update_by_call(self, b: &mut Builder, op: AtomicOp, operand: Value) -> Value {
        let bits = b.bitcast(operand, self.ty);
        let (zero, ones) = (b.constant(self.ty, 0), b.all_ones(self.ty));
        let (instruction, bits) = match op {
            AtomicOp::Exchange => ("swp", bits),
            AtomicOp::Add => ("ldadd", bits),
            AtomicOp::Sub => ("ldadd", b.binary(BinaryOp::Sub, zero, bits)),
            AtomicOp::And => ("ldclr", b.binary(BinaryOp::Xor, bits, ones)),
            AtomicOp::Or => ("ldset", bits),
            AtomicOp::Xor => ("ldeor", bits),
        };
        self.call_outlined(b, instruction, &[bits, self.address])
    }

    fn call_outlined(self, b: &mut Builder, instruction: &str, args: &[Value]) -> Value {
        let [success, failure] = self.orderings;
        let callee = b.routine(&outlined_name(instruction, self.ty.bytes(), success.join(failure)));
        let params: Vec<_> = args.iter().map(|&arg| b.ty(arg)).collect();
        let signature =
            Signature { traits: Traits::NEVER_THROWS, ..Signature::of(&params, &[self.ty]) };
        b.call(callee, signature, CallKind::Plain, args)[0]
    }

    /// libatomic's functions take a size, an address, their `buffers`, and an ordering for each.
    fn call(self, b: &mut Builder, name: &str, buffers: &[Value], results: &[Type]) {
        let mut args: Members =
            smallvec![b.constant(b.pointer(), self.ty.bytes().into()), self.address];
        args.extend_from_slice(buffers);
        args.extend(buffers.iter().map(|_| b.constant(Type::I32, SEQUENTIAL)));
        let (callee, params) = (b.routine(name), args.iter().map(|&arg| b.ty(arg)));
        let signature = Signature::of(&params.collect::<Vec<_>>(), results);
        b.call(callee, signature, CallKind::Plain, &args);
    }
}

/// The routine of libgcc or compiler-rt that does what an `instruction` of Armv8.1 does.
fn outlined_name(instruction: &str, bytes: u32, ordering: AtomicOrdering) -> String {
    let ordering = match (ordering.acquires(), ordering.releases()) {
        (false, false) => "relax",
        (true, false) => "acq",
        (false, true) => "rel",
        (true, true) => "acq_rel",
    };
    format!("__aarch64_{instruction}{bytes}_{ordering}")
}

/// Gives each of those routines a symbol.
pub fn declare_outlined_atomics(symbols: &mut Symbols) {
    for instruction in ["cas", "swp", "ldadd", "ldclr", "ldset", "ldeor"] {
        for bytes in [1, 2, 4, 8] {
            for &ordering in AtomicOrdering::ALL {
                symbols.intern(&outlined_name(instruction, bytes, ordering));
            }
        }
    }
}

/// The address of a new copy of `value`.
fn in_memory(b: &mut Builder, value: Value) -> Value {
    let align = Align::of(b.ty(value));
    let address = b.new_slot(b.ty(value).bytes(), align);
    b.store(address, value, align);
    address
}
