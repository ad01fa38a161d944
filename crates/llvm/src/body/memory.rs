//! The instructions that allocate, address, read and write memory.

use smallvec::SmallVec;
use varloc_mir::generic::{BinaryOp, Builder, Op, Ordering};
use varloc_mir::ir::{Align, Architecture, Extension, Type, Value, low_bits, sign_extend};

use super::cast::regroup;
use super::{Lowering, Scalars, Typed};
use crate::error::{Fault, Result};
use crate::syntax::attributes::{alignment, known_alignment};
use crate::syntax::types::{Class, Step, Ty, Walk, default_address_space};
use crate::{abi, limits};

/// One load or store of the IR.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub address: Value,
    pub align: Align,
    pub ordering: Ordering,
}

impl Transfer {
    fn plain(address: Value) -> Self {
        Transfer { address, align: Align::BYTE, ordering: Ordering::Plain }
    }

    pub fn load(self, b: &mut Builder, memory: Type, offset: u64) -> Value {
        let (address, align) = self.at(b, offset);
        let op = Op::Load { memory, extension: Extension::None, align, ordering: self.ordering };
        b.emit(op, memory, &[address])
    }

    pub fn store(self, b: &mut Builder, value: Value, offset: u64) {
        let (address, align) = self.at(b, offset);
        let op = Op::Store { memory: b.ty(value), align, ordering: self.ordering };
        b.perform(op, &[address, value]);
    }

    fn at(self, b: &mut Builder, offset: u64) -> (Value, Align) {
        match offset {
            0 => (self.address, self.align),
            _ => (b.field(self.address, offset), self.align.at_offset(offset)),
        }
    }
}

/// A `getelementptr` on its way down: `base + scaled indices + constant`.
struct Sum {
    terms: Scalars,
    constant: u64,
    /// Whether a constant comes before a term, so that adding it last visits other addresses.
    is_reordered: bool,
}

impl Lowering<'_, '_> {
    /// An optional `, align N`, or else the natural alignment of `ty`.
    #[inline]
    pub(super) fn alignment_or(&mut self, ty: Ty) -> Result<Align> {
        let mut ahead = self.text;
        if let Some(align) = ahead.eat_numbered(", align ").and_then(|n| Align::new(n.into())) {
            self.text = ahead;
            return Ok(align);
        }
        if self.text.eat_operand_comma() {
            self.text.expect_word("align")?;
            return known_alignment(&mut self.text);
        }
        Ok(self.types.sized(ty, self.start)?.align)
    }

    /// What follows the type of a load or the value of a store.
    fn transfer(&mut self, ty: Ty, is_atomic: bool, is_volatile: bool) -> Result<Transfer> {
        self.text.expect(b',')?;
        let address = self.address()?;
        let ordering = match (is_atomic, is_volatile) {
            (true, _) => self.ordering()?,
            (_, true) => Ordering::Volatile,
            _ => Ordering::Plain,
        };
        Ok(Transfer { address, align: self.alignment_or(ty)?, ordering })
    }

    pub(super) fn load(&mut self) -> Result<Typed> {
        let (is_atomic, is_volatile) =
            (self.text.eat_word("atomic"), self.text.eat_word("volatile"));
        let ty = self.types.parse_value(&mut self.text)?;
        let transfer = self.transfer(ty, is_atomic, is_volatile)?;
        match is_atomic {
            true => self.load_atomically(ty, transfer),
            false => Ok(self.load_value(ty, transfer)),
        }
    }

    /// Loads from an address of which nothing is known.
    pub(super) fn load_plainly(&mut self, ty: Ty, address: Value) -> Typed {
        self.load_value(ty, Transfer::plain(address))
    }

    #[inline]
    fn load_value(&mut self, ty: Ty, transfer: Transfer) -> Typed {
        if let Ty::Scalar(scalar) = ty {
            return Typed::scalar(ty, transfer.load(&mut self.b, scalar.ty, 0));
        }
        let mut scalars = Scalars::new();
        for (member, offset) in self.types.members(ty) {
            let (lane, unit, count) = units(member);
            let offsets = (offset..).step_by(unit.bytes() as usize).take(count);
            let loaded: Scalars = offsets.map(|at| transfer.load(&mut self.b, unit, at)).collect();
            if unit == lane && transfer.ordering == Ordering::Plain {
                self.words
                    .load(&mut self.b, &loaded, |b, ty, at| transfer.load(b, ty, offset + at));
            }
            scalars.extend(regroup(&mut self.b, &loaded, lane).into_iter().take(member.lanes()));
        }
        Typed { ty, scalars }
    }

    pub(super) fn store(&mut self) -> Result<Typed> {
        let (is_atomic, is_volatile) =
            (self.text.eat_word("atomic"), self.text.eat_word("volatile"));
        let value = self.typed()?;
        let transfer = self.transfer(value.ty, is_atomic, is_volatile)?;
        match is_atomic {
            true => self.store_atomically(&value, transfer)?,
            false => self.store_value(&value, transfer),
        }
        Ok(Typed::void())
    }

    pub(super) fn store_plainly(&mut self, value: &Typed, address: Value) {
        self.store_value(value, Transfer::plain(address));
    }

    #[inline]
    fn store_value(&mut self, value: &Typed, transfer: Transfer) {
        if let Ty::Scalar(_) = value.ty {
            return transfer.store(&mut self.b, value.scalars[0], 0);
        }
        let mut rest = &value.scalars[..];
        for (member, offset) in self.types.members(value.ty) {
            let (lanes, unit) =
                (rest.split_off(..member.lanes()).unwrap_or_default(), units(member).1);
            let words = self.words.find(&mut self.b, lanes);
            let stored = words.unwrap_or_else(|| regroup(&mut self.b, lanes, unit));
            let offsets = (offset..).step_by(self.b.ty(stored[0]).bytes() as usize);
            for (value, at) in stored.into_iter().zip(offsets) {
                transfer.store(&mut self.b, value, at);
            }
        }
    }

    pub(super) fn allocate(&mut self) -> Result<Typed> {
        if matches!(self.text.peek_word(), b"inalloca" | b"swifterror") {
            return Err(self.text.unsupported("this kind of `alloca`"));
        }
        let (ty, layout) = self.types.parse_sized(&mut self.text)?;
        let pointer = self.b.pointer();
        let (mut count, mut align) = (None, self.types.preferred_alignment(ty));
        while self.text.eat_operand_comma() {
            match self.text.peek_word() {
                b"addrspace" => default_address_space(&mut self.text)?,
                _ if self.text.eat_word("align") => align = alignment(&mut self.text)?,
                _ => count = Some(self.integer()?),
            }
        }
        let fixed = count.map_or(Some(1), |count| self.b.as_constant(count));
        let kind = self.protector.allocate(&self.types, ty, fixed);
        let address = match fixed.filter(|_| self.head == self.b.function.entry()) {
            Some(count) => {
                let slot = self.b.function.frame.slots.next_key();
                let address = self.new_slot(layout.size.saturating_mul(count), align)?;
                self.b.function.frame.slots[slot].kind = kind;
                address
            }
            None => {
                let count = count.unwrap_or_else(|| self.b.constant(pointer, 1));
                let count = self.b.resize(count, pointer, false);
                let size = scale(&mut self.b, count, layout.size);
                self.b.emit(Op::StackAllocate { align }, pointer, &[size])
            }
        };
        self.memory_uses.allocate(address, ty);
        self.homes.allocated_at = Some(self.position);
        Ok(Typed::scalar(self.types.pointer(), address))
    }

    /// An empty object still needs an address of its own.
    pub(super) fn new_slot(&mut self, size: u64, align: Align) -> Result<Value> {
        self.frame_bytes = self.frame_bytes.saturating_add(size).saturating_add(align.bytes());
        if self.frame_bytes > limits::FRAME_BYTES {
            return Err(Fault::limit(self.start, "more than 1 GiB of local variables"));
        }
        Ok(self.b.new_slot(size.max(1) as u32, align))
    }

    pub(super) fn element_address(&mut self) -> Result<Typed> {
        let is_inbounds = self.text.eat_word("inbounds") || self.text.eat_word("nusw");
        let never_wraps = self.text.eat_word("nuw");
        let source = self.types.parse(&mut self.text)?;
        self.text.expect(b',')?;
        let base = self.typed_of(Class::Pointer)?;
        let mut ty = base.ty;
        let mut indices = SmallVec::<[(Typed, usize); 2]>::new();
        while self.text.eat_operand_comma() {
            let start = self.text.offset();
            let index = self.typed_of(Class::Integer)?;
            match (ty, index.ty) {
                (Ty::Scalar(pointer), Ty::Vector(_, lanes)) => ty = Ty::Vector(pointer, lanes),
                (Ty::Vector(_, lanes), Ty::Vector(_, own)) if own != lanes => {
                    return Err(Fault::malformed(start, "type error: the numbers of lanes differ"));
                }
                _ => {}
            }
            indices.push((index, start));
        }
        let mut scalars = Scalars::new();
        for lane in 0..ty.lanes() {
            let pick = |value: &Typed| *value.scalars.get(lane).unwrap_or(&value.scalars[0]);
            let sum = self.sum(source, indices.iter().map(|(index, at)| (pick(index), *at)))?;
            scalars.push(sum.add_to(&mut self.b, pick(&base), is_inbounds, never_wraps));
        }
        Ok(Typed { ty, scalars })
    }

    #[inline]
    fn sum(&mut self, source: Ty, indices: impl Iterator<Item = (Value, usize)>) -> Result<Sum> {
        let mut walk = Walk::new(source);
        let mut sum = Sum { terms: Scalars::new(), constant: 0, is_reordered: false };
        for (index, offset) in indices {
            let constant =
                self.b.function.values.as_signed_constant(index).map(|index| index as u64);
            let distance = match (walk.step(&self.types, constant, offset)?, constant) {
                (Step::Field(offset), _) => offset,
                (Step::Scaled(size), Some(index)) => size.wrapping_mul(index),
                (Step::Scaled(size), None) => {
                    let index = self.b.resize(index, self.b.pointer(), true);
                    sum.terms.push(scale(&mut self.b, index, size));
                    sum.is_reordered |= sum.constant != 0;
                    0
                }
            };
            sum.constant = sum.constant.wrapping_add(distance);
        }
        Ok(sum)
    }

    /// On wasm a `va_list` is a pointer, and each argument takes at least four bytes.
    pub(super) fn variable_argument(&mut self) -> Result<Typed> {
        let list = self.address()?;
        self.text.expect(b',')?;
        let (ty, layout) = self.types.parse_sized(&mut self.text)?;
        let (Ty::Scalar(scalar), Architecture::Wasm32) = (ty, self.b.module.architecture) else {
            return Err(self.unsupported("`va_arg`, except for a scalar on wasm"));
        };
        let align = abi::variable_alignment(&self.types, ty);
        let (b, word) = (&mut self.b, Align::of(Type::I32));
        let mut address = b.load(Type::I32, list, word);
        if align > word {
            address = b.field(address, align.bytes() - 1);
            address = b.binary_with(BinaryOp::And, address, align.bytes().wrapping_neg());
        }
        let next = b.field(address, word.round_up(layout.size));
        b.store(list, next, word);
        Ok(Typed::scalar(ty, b.load(scalar.ty, address, layout.align)))
    }
}

impl Sum {
    /// The constant goes last, where a load can absorb it, unless the base absorbs it now.
    fn add_to(self, b: &mut Builder, base: Value, is_inbounds: bool, never_wraps: bool) -> Value {
        let bits = b.pointer().bits();
        let (mut address, mut constant) = (base, low_bits(self.constant, bits));
        let is_forward = sign_extend(constant, bits) >= 0;
        if b.function.values.is_immediate(base) {
            address = b.binary_with(BinaryOp::Add, base, std::mem::take(&mut constant));
        }
        for &term in &self.terms {
            address = match never_wraps {
                true => b.advance(address, term),
                false => b.binary(BinaryOp::Add, address, term),
            };
        }
        match constant {
            0 => address,
            _ if is_forward && (never_wraps || (is_inbounds && !self.is_reordered)) => {
                b.field(address, constant)
            }
            _ => b.binary_with(BinaryOp::Add, address, constant),
        }
    }
}

fn scale(b: &mut Builder, index: Value, size: u64) -> Value {
    match low_bits(size, b.ty(index).bits()) {
        1 => index,
        size if size.is_power_of_two() => b.binary_with(BinaryOp::Shl, index, size.ilog2().into()),
        size => b.binary_with(BinaryOp::Mul, index, size),
    }
}

/// The type of a scalar or vector's lanes, and the type and number of the units that memory holds
/// them in. Lanes that are not whole bytes are packed.
fn units(member: Ty) -> (Type, Type, usize) {
    let lane = member.lane().expect("members are scalars or vectors").ty;
    match member {
        Ty::Vector(_, lanes) if !lane.bits().is_multiple_of(8) => {
            (lane, Type::I8, (lane.bits() as usize * usize::from(lanes)).div_ceil(8))
        }
        _ => (lane, lane, member.lanes()),
    }
}
