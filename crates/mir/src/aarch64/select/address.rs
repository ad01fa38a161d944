//! Loads and stores, and the addressing modes that absorb the arithmetic before them.

use super::Selector;
use super::constant::Constant;
use crate::aarch64::isa::{
    Access, AluOp, Extend, Indexing, Op, OrderedOp, Reach, Register, Size, immediate,
};
use crate::generic::{BinaryOp, Ordering};
use crate::ir::{Extension, Immediate, Operand, Slot, Symbol, Type, Value};

/// How many additions of constants are looked through, which keeps a long chain of them linear.
const MAX_OFFSETS: usize = 4;

#[derive(Clone, Copy)]
pub enum Address {
    Offset { base: Operand, offset: i32 },
    Indexed { base: Operand, index: Operand, extend: Extend, scaled: bool },
    Slot { slot: Slot, offset: i32 },
    Symbol { page: Operand, symbol: Symbol, offset: i32 },
}

impl Selector<'_> {
    pub(super) fn load(
        &mut self,
        result: Value,
        address: Value,
        unsigned: Access,
        extension: Extension,
        ordering: Ordering,
    ) {
        let access = match (extension, unsigned, self.size(result)) {
            (Extension::Sign, Access::Byte, Size::W) => Access::SignedByteToW,
            (Extension::Sign, Access::Half, Size::W) => Access::SignedHalfToW,
            (Extension::Sign, Access::Byte, Size::X) => Access::SignedByteToX,
            (Extension::Sign, Access::Half, Size::X) => Access::SignedHalfToX,
            (Extension::Sign, Access::W, Size::X) => Access::SignedWToX,
            _ => unsigned,
        };
        let is_atomic = ordering.synchronises();
        if is_atomic && access == unsigned && !access.is_float() {
            let address = self.register(address);
            return self.define(
                result,
                Op::Ordered { op: OrderedOp::LoadAcquire, access },
                &[address],
            );
        }
        let address = self.address(address, access);
        self.fenced(is_atomic, |selector| {
            selector.load_from(result, address, access, ordering != Ordering::Plain);
        });
    }

    pub(super) fn store(
        &mut self,
        address: Value,
        value: Value,
        access: Access,
        ordering: Ordering,
    ) {
        if ordering == Ordering::Plain
            && let Some(lane) = self.as_stored_lane(value, access)
        {
            let to = self.address(address, access);
            return self.store_lane(to, lane, access);
        }
        let (source, access) = self.stored(value, access);
        let is_atomic = ordering.synchronises();
        if is_atomic && !access.is_float() {
            let args = [source, self.register(address)];
            return self.perform(Op::Ordered { op: OrderedOp::StoreRelease, access }, &args);
        }
        let address = self.address(address, access);
        self.fenced(is_atomic, |selector| {
            selector.store_to(address, source, access, ordering != Ordering::Plain);
        });
    }

    /// Makes an access that has no ordered form sequentially consistent, if it must be.
    fn fenced(&mut self, is_atomic: bool, access: impl FnOnce(&mut Self)) {
        if is_atomic {
            self.perform(Op::Barrier, &[]);
        }
        access(self);
        if is_atomic {
            self.perform(Op::Barrier, &[]);
        }
    }

    /// The register to store `value` from. A floating-point constant goes as an integer.
    pub(super) fn stored(&mut self, value: Value, access: Access) -> (Operand, Access) {
        let size = self.size(value);
        match self.as_constant(value).filter(|_| !self.ty(value).is_vector()) {
            Some(0) if access.is_float() => (Register::ZERO.into(), Access::of(size.ty())),
            Some(bits) if access.is_float() => (self.integer(size, bits), Access::of(size.ty())),
            _ if access.is_float() => (self.register(value), access),
            _ => (self.register_or_zero(value), access),
        }
    }

    pub(super) fn load_from(
        &mut self,
        result: Value,
        from: Address,
        access: Access,
        volatile: bool,
    ) {
        match from {
            Address::Offset { base, offset } => {
                let indexing = Indexing::Offset;
                self.define(result, Op::Load { access, offset, indexing, volatile }, &[base]);
            }
            Address::Indexed { base, index, extend, scaled } => {
                let load = Op::LoadIndexed { access, extend, scaled, volatile };
                self.define(result, load, &[base, index]);
            }
            Address::Slot { slot, offset } => {
                self.define(result, Op::LoadSlot { access, slot, offset, volatile }, &[]);
            }
            Address::Symbol { page, symbol, offset } => {
                let load = Op::LoadLow { access, symbol, offset, reach: Reach::Direct, volatile };
                self.define(result, load, &[page]);
            }
        }
    }

    pub(super) fn store_to(&mut self, to: Address, value: Operand, access: Access, volatile: bool) {
        match to {
            Address::Offset { base, offset } => {
                let indexing = Indexing::Offset;
                self.perform(Op::Store { access, offset, indexing, volatile }, &[value, base]);
            }
            Address::Indexed { base, index, extend, scaled } => {
                self.perform(Op::StoreIndexed { access, extend, scaled }, &[value, base, index]);
            }
            Address::Slot { slot, offset } => {
                self.perform(Op::StoreSlot { access, slot, offset, volatile }, &[value]);
            }
            Address::Symbol { page, symbol, offset } => {
                self.perform(Op::StoreLow { access, symbol, offset }, &[value, page]);
            }
        }
    }

    fn address(&mut self, address: Value, access: Access) -> Address {
        let (base, offset) = self.without_offset(address, access);
        match self.function.values.as_immediate(base) {
            Some(Immediate::Slot { slot, offset: start }) => {
                if let Some(offset) = start.checked_add(offset) {
                    return Address::Slot { slot, offset };
                }
            }
            Some(Immediate::Symbol { symbol, offset: start }) => {
                if let Some(address) = self.in_symbol(symbol, start.saturating_add(offset), access)
                {
                    return address;
                }
            }
            _ => {}
        }
        if offset == 0
            && let Some(address) = self.indexed(base, access)
        {
            return address;
        }
        Address::Offset { base: self.register(base), offset }
    }

    /// Splits an address into a base and an offset that fits in the instruction.
    fn without_offset(&self, address: Value, access: Access) -> (Value, i32) {
        let (mut base, mut total) = (address, 0i64);
        for _ in 0..MAX_OFFSETS {
            let Some((inner, distance)) = self.definitions.arguments(base, BinaryOp::Add) else {
                break;
            };
            let sum = self.as_signed_constant(distance).and_then(|step| total.checked_add(step));
            // Where the sum is in a register anyway, going round it keeps its base alive for nothing.
            let vanishes =
                self.definitions.is_only_an_address(base) || self.definitions.has_one_use(base);
            match sum {
                Some(sum) if vanishes && immediate::is_offset(access, sum) => {
                    (base, total) = (inner, sum);
                }
                _ => break,
            }
        }
        (base, total as i32)
    }

    fn in_symbol(&mut self, symbol: Symbol, offset: i32, access: Access) -> Option<Address> {
        let align = self.module.symbols[symbol].align.at_offset(offset as u64);
        if self.is_near(symbol, offset) && align.log2() >= access.log2_bytes() {
            // All of an aligned run of bytes is on one page.
            let run = self.module.symbols[symbol].align.bytes().min(0x1000) as i32;
            let page = Constant::Page(symbol, offset & -run);
            // Other parts of the symbol have been reached, so one base will likely serve for more.
            if !self.constants.has_other_part(symbol, page) {
                return Some(Address::Symbol { page: self.shared(page), symbol, offset });
            }
        }
        let start = if self.is_near(symbol, offset) { offset & !0xfff } else { 0 };
        immediate::is_offset(access, (offset - start).into()).then(|| {
            let base = Constant::Immediate(Type::I64, Immediate::Symbol { symbol, offset: start });
            Address::Offset { base: self.shared(base), offset: offset - start }
        })
    }

    fn indexed(&mut self, address: Value, access: Access) -> Option<Address> {
        let (mut base, mut index) = self.definitions.arguments(address, BinaryOp::Add)?;
        if !self.definitions.is_only_an_address(address) {
            return None;
        }
        if let Some(distance) = self.as_signed_constant(index) {
            return self.far_offset(base, distance, access);
        }
        // A base is in a register anyway, and from there the accesses of a vector can be paired.
        let may_pair = access == Access::Q && self.definitions.is_base(address);
        if may_pair || !self.definitions.is_in(address, self.block) {
            return None;
        }
        let unscaled = |selector: &Self, index| {
            let (inner, amount) = selector.as_left_shift(index)?;
            (u32::from(amount) == access.log2_bytes()).then_some(inner)
        };
        if unscaled(self, base).is_some() {
            (base, index) = (index, base);
        }
        let inner = unscaled(self, index);
        if inner.is_none() && self.as_left_shift(index).is_some() {
            // The addition absorbs the shift, and leaves the access free to be paired.
            return None;
        }
        let (scaled, index) = (inner.is_some(), inner.unwrap_or(index));
        let extended = self.as_extension(index).filter(|(_, extend)| extend.bits() == 32);
        let (index, extend) = extended.unwrap_or((index, Extend::Uxtx));
        let (base, index) = (self.register(base), self.register(index));
        Some(Address::Indexed { base, index, extend, scaled })
    }

    /// An address whose constant offset is too large for the instruction.
    fn far_offset(&mut self, base: Value, distance: i64, access: Access) -> Option<Address> {
        if immediate::arithmetic(distance.unsigned_abs()).is_some() {
            return None;
        }
        let (base, value, offset) =
            (self.register(base), distance as u64 & !0xfff, distance & 0xfff);
        if immediate::arithmetic(value).is_some() && immediate::is_offset(access, offset) {
            let add = Op::Immediate { op: AluOp::Add, size: Size::X, value };
            let base = self.compute(Type::I64, add, &[base]);
            return Some(Address::Offset { base, offset: offset as i32 });
        }
        let index = self.integer(Size::X, distance as u64);
        Some(Address::Indexed { base, index, extend: Extend::Uxtx, scaled: false })
    }
}
