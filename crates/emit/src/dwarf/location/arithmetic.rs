//! Computes a term on DWARF's stack.
//!
//! Consumers disagree about that stack. For gdb and gimli an entry is a signed integer as wide as
//! an address. lldb gives each entry its own sign and width, and a register's is unsigned. wasmtime
//! runs a 32-bit program's expressions on its host's 64 bits, with garbage in the upper half.
//!
//! So nothing here relies on the sign of an entry, nor on any bit above a term's width that it did
//! not set itself:
//!
//! - Adding, multiplying and bitwise operations are right in the low bits of any stack.
//! - Shifting right, comparing and dividing get operands that are *clean*: zero above their width.
//! - The order of two entries is asked only if neither can have the stack's top bit set.
//!
//! On wasm32, a term that needs more than 32 bits is computed in the unit's 64-bit base type.

use gimli::constants::*;
use varloc_source::{BinaryOp, Comparison};

use super::term::{Kind, Term};
use super::{GENERAL_REGISTERS, Lowering, Storage, WASM_LOCAL, WASM_STACK};
use crate::buffer::Anchor;
use crate::dwarf::wide_type_offset;
use crate::{Address, Base, Debugger, DwarfVersion, Origin, ValueType};

/// The operand of `DW_OP_convert` that means the type of an untyped entry.
const GENERIC_TYPE: u32 = 0;

impl Lowering<'_> {
    /// Pushes an entry whose low `bits` are the term, zero-extended. A constant must fit an address.
    pub(super) fn value(&mut self, term: &Term, bits: u32) -> Option<()> {
        if let Some(value) = term.constant().filter(|_| term.bits > 32) {
            self.is_wide = !self.is_wasm();
            let low = Term::of_constant(value, bits.min(self.stack_bits()));
            return if low.bits < bits { self.clean(&low) } else { self.low_bits(&low) };
        }
        let widest = term.widest();
        (widest <= 64).then_some(())?;
        self.is_wide = widest > 32;
        if term.bits < bits { self.clean(term) } else { self.low_bits(term) }
    }

    /// Pushes the term as an address.
    pub(super) fn address(&mut self, term: &Term) -> Option<()> {
        let was_wide = self.is_wide;
        self.is_wide = !self.is_wasm();
        let pushed = match term.kind {
            Kind::Leaf(Origin::Symbol(address)) => {
                self.symbol(DW_OP_addr, address);
                Some(())
            }
            Kind::Leaf(Origin::Address(base, offset)) => self.based(base, offset),
            _ if term.widest() > self.stack_bits() => None,
            // A valid address plus a constant does not wrap, and wasmtime cleans each address.
            _ if term.bits == self.stack_bits() && is_offset_from_place(term) => {
                self.low_bits(term)
            }
            _ => self.clean(term),
        };
        self.is_wide = was_wide;
        pushed
    }

    /// The width that every consumer's entries have at least.
    fn stack_bits(&self) -> u32 {
        if self.is_wasm() && !self.is_wide { 32 } else { 64 }
    }

    fn is_typed(&self) -> bool {
        self.is_wasm() && self.is_wide
    }

    /// Pushes the term, with zeros above its width.
    fn clean(&mut self, term: &Term) -> Option<()> {
        if let Some(value) = term.constant() {
            self.unsigned(value as u64);
            return Some(());
        }
        self.low_bits(term)?;
        if !is_clean(term) {
            self.with(u64::MAX >> (64 - term.bits), DW_OP_and);
        }
        Some(())
    }

    /// Pushes the term plus half its range, which orders signed values as unsigned ones.
    fn biased(&mut self, term: &Term) -> Option<()> {
        if let Some(value) = term.constant() {
            self.unsigned(value as u64 ^ sign_bit(term));
        } else {
            self.clean(term)?;
            self.with(sign_bit(term), DW_OP_xor);
        }
        Some(())
    }

    /// Pushes the term, with its sign in every bit above its width.
    fn sign_extended(&mut self, term: &Term) -> Option<()> {
        if term.bits == 64 || term.signed_constant().is_some_and(|value| value >= 0) {
            return self.clean(term);
        }
        self.biased(term)?;
        self.with(sign_bit(term), DW_OP_minus);
        Some(())
    }

    /// Pushes the term, with anything above its width unless it [`is_clean`].
    fn low_bits(&mut self, term: &Term) -> Option<()> {
        match &term.kind {
            Kind::Leaf(origin) => self.leaf(*origin, term),
            Kind::Binary(op, pair) => self.binary(*op, &pair[0], &pair[1]),
            Kind::Compare(relation, pair) => self.compare(*relation, &pair[0], &pair[1]),
            Kind::ZeroExtend(inner) => self.clean(inner),
            Kind::SignExtend(inner) => self.sign_extended(inner),
            Kind::Truncate(inner) => self.low_bits(inner),
            Kind::Load(address) => {
                let size = term.bits.div_ceil(8) as u8;
                let is_readable =
                    size.is_power_of_two() && size <= self.options.target.address_size();
                is_readable.then_some(())?;
                self.address(address)?;
                self.op(DW_OP_deref_size);
                self.out.byte(size);
                self.adopt();
                Some(())
            }
        }
    }

    fn leaf(&mut self, origin: Origin, term: &Term) -> Option<()> {
        use ValueType::{I32, I64};
        match origin {
            Origin::Constant(value) => {
                self.constant(value as u64, term.signed_constant()? as i64);
                return Some(());
            }
            Origin::Local(index, I32 | I64) => self.wasm_place(WASM_LOCAL, index),
            Origin::Stack(depth, I32 | I64) => self.wasm_place(WASM_STACK, depth),
            Origin::StackPointer => self.wasm_global(Anchor::StackPointer),
            Origin::Register(number) => self.based(Base::Register(number), 0)?,
            Origin::Address(base, offset) => self.based(base, offset)?,
            // wasmtime drops an expression with `DW_OP_addr`, and nothing moves a wasm address.
            Origin::Symbol(address) if self.is_wasm() => self.symbol(DW_OP_const4u, address),
            // lldb moves a symbol with its library only where it reads memory there.
            Origin::Symbol(_) if self.options.debugger == Debugger::Lldb => return None,
            Origin::Symbol(address) => self.symbol(DW_OP_addr, address),
            Origin::EntryValue(number) => self.entry_value(number)?,
            Origin::Local(..) | Origin::Stack(..) | Origin::Memory(..) => return None,
        }
        if !self.is_wide && matches!(origin, Origin::Local(_, I64) | Origin::Stack(_, I64)) {
            self.convert(GENERIC_TYPE);
        }
        self.adopt();
        Some(())
    }

    fn binary(&mut self, op: BinaryOp, left: &Term, right: &Term) -> Option<()> {
        type Push<'a> = fn(&mut Lowering<'a>, &Term) -> Option<()>;
        let (low, clean, signed): (Push<'_>, Push<'_>, Push<'_>) =
            (Self::low_bits, Self::clean, Self::sign_extended);
        // A clean result needs a clean constant, where a negative one would be shorter.
        let bitwise = |term: &Term| if is_clean(term) { clean } else { low };
        let (push_left, push_right, ops): (_, _, &[DwOp]) = match op {
            BinaryOp::Add => match right.signed_constant() {
                Some(step) => return self.add_constant(left, step as i64),
                None => (low, low, &[DW_OP_plus]),
            },
            BinaryOp::Sub => (low, low, &[DW_OP_minus]),
            BinaryOp::Mul => (low, low, &[DW_OP_mul]),
            BinaryOp::And => (bitwise(left), bitwise(right), &[DW_OP_and]),
            BinaryOp::Or => (bitwise(left), bitwise(right), &[DW_OP_or]),
            BinaryOp::Xor => (bitwise(left), bitwise(right), &[DW_OP_xor]),
            BinaryOp::Shl => (low, clean, &[DW_OP_shl]),
            BinaryOp::LShr => (clean, clean, &[DW_OP_shr]),
            BinaryOp::AShr => return self.shift_right_signed(left, right),
            BinaryOp::UDiv | BinaryOp::URem if self.may_be_negative([left, right]) => {
                return self.divide_in_halves(op, left, right);
            }
            BinaryOp::UDiv => (clean, clean, &[DW_OP_div]),
            BinaryOp::URem => (clean, clean, &[DW_OP_mod]),
            // The 64-bit base type is unsigned, and so is its division.
            BinaryOp::SDiv | BinaryOp::SRem if self.is_typed() => return None,
            BinaryOp::SDiv => (signed, signed, &[DW_OP_div]),
            BinaryOp::SRem => {
                (signed, signed, &[DW_OP_over, DW_OP_over, DW_OP_div, DW_OP_mul, DW_OP_minus])
            }
        };
        push_left(self, left)?;
        push_right(self, right)?;
        self.ops(ops);
        Some(())
    }

    fn add_constant(&mut self, term: &Term, step: i64) -> Option<()> {
        self.low_bits(term)?;
        match u32::try_from(step) {
            Ok(step) => {
                self.op(DW_OP_plus_uconst);
                self.out.uleb(step.into());
            }
            Err(_) if step < 0 => self.with(step.unsigned_abs(), DW_OP_minus),
            Err(_) => self.with(step as u64, DW_OP_plus),
        }
        Some(())
    }

    /// `(biased >> count) - (bias >> count)`, since lldb's `DW_OP_shra` may fill with zeros.
    fn shift_right_signed(&mut self, term: &Term, count: &Term) -> Option<()> {
        if let Some(count) = count.constant() {
            self.biased(term)?;
            self.with(count as u64, DW_OP_shr);
            self.with(sign_bit(term) >> count, DW_OP_minus);
        } else {
            self.clean(count)?;
            self.biased(term)?;
            self.ops(&[DW_OP_over, DW_OP_shr, DW_OP_swap]);
            self.with(sign_bit(term), DW_OP_swap);
            self.ops(&[DW_OP_shr, DW_OP_minus]);
        }
        Some(())
    }

    /// Divides a full-width unsigned term by a constant. Twice the quotient of its half falls short
    /// by at most one, and leaves a remainder that is small enough to divide directly.
    fn divide_in_halves(&mut self, op: BinaryOp, dividend: &Term, divisor: &Term) -> Option<()> {
        let limit = u128::from(sign_bit(divisor) / 2);
        let divisor = divisor.constant().filter(|value| (1..limit).contains(value))? as u64;
        self.clean(dividend)?;
        self.op(DW_OP_dup);
        self.with(1, DW_OP_shr);
        self.with(divisor, DW_OP_div);
        self.with(1, DW_OP_shl);
        if op == BinaryOp::UDiv {
            self.ops(&[DW_OP_swap, DW_OP_over]);
        }
        self.with(divisor, DW_OP_mul);
        self.op(DW_OP_minus);
        if op == BinaryOp::UDiv {
            self.with(divisor, DW_OP_div);
            self.op(DW_OP_plus);
        } else {
            self.with(divisor, DW_OP_mod);
        }
        Some(())
    }

    fn compare(&mut self, relation: Comparison, left: &Term, right: &Term) -> Option<()> {
        let op = match relation {
            Comparison::Eq => DW_OP_eq,
            Comparison::Ne => DW_OP_ne,
            Comparison::Slt | Comparison::Ult => DW_OP_lt,
            Comparison::Sle | Comparison::Ule => DW_OP_le,
            Comparison::Sgt | Comparison::Ugt => DW_OP_gt,
            Comparison::Sge | Comparison::Uge => DW_OP_ge,
        };
        let needs_borrow = match relation {
            Comparison::Eq | Comparison::Ne => false,
            _ if relation.is_signed() => left.bits == self.stack_bits(),
            _ => self.may_be_negative([left, right]),
        };
        let is_swapped = needs_borrow && [DW_OP_gt, DW_OP_le].contains(&op);
        for term in if is_swapped { [right, left] } else { [left, right] } {
            if relation.is_signed() { self.biased(term)? } else { self.clean(term)? }
        }
        if needs_borrow {
            self.borrow(left.bits);
            if [DW_OP_le, DW_OP_ge].contains(&op) {
                self.with(1, DW_OP_xor);
            }
        } else {
            self.op(op);
            self.adopt();
            if self.is_wide && !self.is_typed() {
                // lldb's truth values have 32 bits until they meet something wider.
                self.ops(&[DW_OP_plus_uconst, DwOp(0)]);
            }
        }
        Some(())
    }

    /// Replaces `a` and `b` with whether `a - b` borrows: the top bit of
    /// `a ^ ((a ^ b) | ((a - b) ^ b))`.
    fn borrow(&mut self, bits: u32) {
        self.ops(&[DW_OP_over, DW_OP_over, DW_OP_minus, DW_OP_over, DW_OP_xor, DW_OP_swap]);
        self.ops(&[DW_OP_pick, DwOp(2), DW_OP_xor, DW_OP_or, DW_OP_xor]);
        self.with(u64::from(bits - 1), DW_OP_shr);
        self.with(1, DW_OP_and);
    }

    /// Whether either term, once clean, may have the stack's top bit set.
    fn may_be_negative(&self, terms: [&Term; 2]) -> bool {
        terms.into_iter().any(|term| {
            term.bits == self.stack_bits()
                && !matches!(term.kind, Kind::ZeroExtend(_))
                && term.signed_constant().is_none_or(|value| value < 0)
        })
    }

    /// Applies `op` to the top entry and a constant.
    fn with(&mut self, constant: u64, op: DwOp) {
        self.unsigned(constant);
        self.op(op);
    }

    /// Pushes the shorter of two constants that agree in the bits that matter.
    fn constant(&mut self, unsigned: u64, signed: i64) {
        if signed < 0 && signed.unsigned_abs() < unsigned >> 7 && !self.is_typed() {
            self.op(DW_OP_consts);
            self.out.sleb(signed);
        } else {
            self.unsigned(unsigned);
        }
    }

    fn unsigned(&mut self, value: u64) {
        if self.is_typed() && value > u32::MAX.into() {
            self.unsigned(value >> 32);
            self.with(32, DW_OP_shl);
            return self.with(value & u64::from(u32::MAX), DW_OP_or);
        }
        if value < 32 {
            self.op(DwOp(DW_OP_lit0.0 + value as u8));
        } else {
            self.op(DW_OP_constu);
            self.out.uleb(value);
        }
        self.adopt();
    }

    fn based(&mut self, base: Base, offset: i64) -> Option<()> {
        match base {
            Base::Frame if self.has_frame_base => self.op(DW_OP_fbreg),
            Base::Register(number) if GENERAL_REGISTERS.contains(&number) => {
                self.op(DwOp(DW_OP_breg0.0 + number as u8));
            }
            Base::Frame | Base::Register(_) => return None,
        }
        self.out.sleb(offset);
        Some(())
    }

    fn entry_value(&mut self, number: u16) -> Option<()> {
        GENERAL_REGISTERS.contains(&number).then_some(())?;
        self.op(match self.options.dwarf_version {
            DwarfVersion::V4 => DW_OP_GNU_entry_value,
            DwarfVersion::V5 => DW_OP_entry_value,
        });
        self.out.uleb(1);
        self.register(number);
        Some(())
    }

    fn symbol(&mut self, op: DwOp, Address { symbol, addend }: Address) {
        let own = |this: &mut Self| {
            this.op(op);
            this.out.hole(Anchor::Symbol(symbol), addend, this.options.target.address_size());
        };
        match self.storage {
            Storage::Fixed => own(self),
            Storage::ElfThread => self.thread_local(Address { symbol, addend }),
            Storage::Beyond(base) => {
                self.wasm_global(Anchor::Global(base));
                own(self);
                self.op(DW_OP_plus);
            }
        }
    }

    /// Gives a new entry the type in which the term is computed.
    fn adopt(&mut self) {
        if self.is_typed() {
            self.convert(wide_type_offset(self.options));
        }
    }

    fn convert(&mut self, type_offset: u32) {
        self.op(DW_OP_convert);
        self.out.uleb(type_offset.into());
    }

    pub(super) fn ops(&mut self, ops: &[DwOp]) {
        self.out.bytes.extend(ops.iter().map(|op| op.0));
    }
}

fn sign_bit(term: &Term) -> u64 {
    1 << (term.bits - 1)
}

/// Whether a term needs no mask to be clean.
fn is_clean(term: &Term) -> bool {
    term.bits == 64
        || match &term.kind {
            Kind::Leaf(origin) => matches!(origin, Origin::Constant(_)),
            Kind::Binary(BinaryOp::And, pair) => pair.iter().any(is_clean),
            Kind::Binary(BinaryOp::Or | BinaryOp::Xor, pair) => pair.iter().all(is_clean),
            Kind::Binary(op, _) => matches!(op, BinaryOp::LShr | BinaryOp::UDiv | BinaryOp::URem),
            Kind::Compare(..) | Kind::ZeroExtend(_) => true,
            Kind::Load(_) => term.bits.is_multiple_of(8),
            Kind::SignExtend(_) | Kind::Truncate(_) => false,
        }
}

/// Whether a term is the content of a place, with at most a constant added.
fn is_offset_from_place(term: &Term) -> bool {
    match &term.kind {
        Kind::Leaf(origin) => !matches!(origin, Origin::Constant(_)),
        Kind::Binary(BinaryOp::Add, pair) => {
            pair[1].constant().is_some() && is_offset_from_place(&pair[0])
        }
        _ => false,
    }
}
