//! The instructions that allocate, address, read and write memory.

use smallvec::SmallVec;
use varloc_mir::generic::{BinaryOp, Builder, Op, Ordering};
use varloc_mir::ir::{Align, Architecture, Extension, Facts, Type, Value, low_bits, sign_extend};

use super::{Lowering, Members, Typed, requests};
use crate::error::{Fault, Pos, Result};
use crate::limits;
use crate::lower::layout::{Step, Walk, known_alignment, required_alignment};
use crate::lower::signatures;
use crate::model::{Alignment, Atomicity, Flags, Operand, Ty};

/// One load or store of the IR.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub address: Value,
    pub align: Align,
    pub ordering: Ordering,
}

impl Transfer {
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
    terms: Members,
    constant: u64,
    /// Whether a constant comes before a term, so that adding it last visits other addresses.
    is_reordered: bool,
}

impl Lowering<'_, '_> {
    /// The alignment that an access states, or else the natural one of `ty`.
    #[inline]
    pub(super) fn alignment_or(&self, align: Option<Alignment>, ty: Ty) -> Result<Align> {
        match align {
            Some(align) => Ok(known_alignment(align.bytes())),
            None => Ok(self.types.sized(ty, self.pos)?.align),
        }
    }

    #[inline]
    fn transfer(
        &mut self,
        ty: Ty,
        address: &Operand,
        align: Option<Alignment>,
        atomicity: Option<Atomicity>,
        flags: Flags,
    ) -> Result<Transfer> {
        let address = self.scalar(address)?;
        let ordering = match atomicity {
            Some(atomicity) => self.ordering(atomicity),
            None if flags.contains(Flags::VOLATILE) => Ordering::Volatile,
            None => Ordering::Plain,
        };
        Ok(Transfer { address, align: self.alignment_or(align, ty)?, ordering })
    }

    pub(super) fn load(
        &mut self,
        ty: Ty,
        address: &Operand,
        align: Option<Alignment>,
        atomicity: Option<Atomicity>,
        flags: Flags,
    ) -> Result<Typed> {
        let transfer = self.transfer(ty, address, align, atomicity, flags)?;
        match atomicity {
            Some(_) => self.load_atomically(ty, transfer),
            None => Ok(self.load_value(ty, transfer)),
        }
    }

    #[inline]
    fn load_value(&mut self, ty: Ty, transfer: Transfer) -> Typed {
        if let Ty::Scalar(scalar) = ty {
            return Typed::single(ty, transfer.load(&mut self.b, self.types.scalar(scalar), 0));
        }
        let members = self.types.members(ty).into_iter();
        let members = members.map(|(member, at)| transfer.load(&mut self.b, member, at)).collect();
        Typed { ty, members }
    }

    pub(super) fn store(
        &mut self,
        operands: &[Operand],
        align: Option<Alignment>,
        atomicity: Option<Atomicity>,
        flags: Flags,
    ) -> Result<Typed> {
        let value = self.operand(&operands[0])?;
        let transfer = self.transfer(value.ty, &operands[1], align, atomicity, flags)?;
        match atomicity {
            Some(_) => self.store_atomically(&value, transfer)?,
            None => self.store_value(&value, transfer),
        }
        Ok(Typed::void())
    }

    #[inline]
    fn store_value(&mut self, value: &Typed, transfer: Transfer) {
        if let Ty::Scalar(_) = value.ty {
            return transfer.store(&mut self.b, value.members[0], 0);
        }
        for (&member, (_, offset)) in value.members.iter().zip(self.types.members(value.ty)) {
            transfer.store(&mut self.b, member, offset);
        }
    }

    pub(super) fn allocate(
        &mut self,
        ty: Ty,
        count: Option<&Operand>,
        align: Option<Alignment>,
    ) -> Result<Typed> {
        let (layout, pointer) = (self.types.sized(ty, self.pos)?, self.b.pointer());
        let align = match align {
            Some(align) => required_alignment(align.bytes(), self.pos)?,
            None => self.types.preferred_alignment(ty),
        };
        // Text leaves out a count of `i32 1`, and bitcode never does.
        let constants = &self.body.tables.constants;
        let is_usual = |count: &Operand| {
            count.ty == Ty::I32
                && count.as_constant().and_then(|id| constants.as_bits(id)) == Some(1)
        };
        let count =
            count.filter(|count| !is_usual(count)).map(|count| self.scalar(count)).transpose()?;
        let fixed = count.map_or(Some(1), |count| self.b.as_constant(count));
        let address = match fixed.filter(|_| self.head == self.b.function.entry()) {
            Some(count) => {
                let slot = self.b.function.frame.slots.next_key();
                let address = self.new_slot(layout.size.saturating_mul(count), align)?;
                self.b.function.frame.slots[slot].content =
                    requests::content(&self.types, ty, count, self.buffer_bytes);
                address
            }
            None => {
                let count = count.unwrap_or_else(|| self.b.constant(pointer, 1));
                let count = self.b.resize(count, pointer, false);
                let size = scale(&mut self.b, count, layout.size);
                self.b.emit(Op::StackAllocate { align }, pointer, &[size])
            }
        };
        Ok(Typed::single(Ty::POINTER, address))
    }

    /// An empty object still needs an address of its own.
    pub(super) fn new_slot(&mut self, size: u64, align: Align) -> Result<Value> {
        self.frame_bytes = self.frame_bytes.saturating_add(size).saturating_add(align.bytes());
        if self.frame_bytes > limits::FRAME_BYTES {
            return Err(Fault::limit(self.pos, "more than 1 GiB of local variables"));
        }
        Ok(self.b.new_slot(size.max(1) as u32, align))
    }

    pub(super) fn element_address(
        &mut self,
        source: Ty,
        ty: Ty,
        operands: &[Operand],
        flags: Flags,
    ) -> Result<Typed> {
        let base = self.scalar(&operands[0])?;
        let mut indices = SmallVec::<[(Value, Pos); 2]>::new();
        for index in &operands[1..] {
            indices.push((self.scalar(index)?, index.pos));
        }
        let sum = self.sum(source, indices.into_iter())?;
        // The flags speak of each partial sum, in the order that the IR has them.
        if !sum.keeps_order(&self.b, base) {
            self.promises.facts = Facts::default();
        }
        let address = sum.add_to(&mut self.b, base, flags);
        Ok(Typed::single(
            ty,
            match ty {
                Ty::Vector(_, lanes) => as_vector(&mut self.b, address, lanes.into()),
                _ => address,
            },
        ))
    }

    #[inline]
    fn sum(&mut self, source: Ty, indices: impl Iterator<Item = (Value, Pos)>) -> Result<Sum> {
        let mut walk = Walk::new(source);
        let mut sum = Sum { terms: Members::new(), constant: 0, is_reordered: false };
        for (index, pos) in indices {
            let constant =
                self.b.function.values.as_signed_constant(index).map(|index| index as u64);
            let distance = match (walk.step(&self.types, constant, pos)?, constant) {
                (Step::Field(offset), _) => offset,
                (Step::Scaled(size), Some(index)) => size.wrapping_mul(index),
                (Step::Scaled(size), None) => {
                    let wide = self.b.ty(index).with_lane(self.b.pointer());
                    let index = self.b.resize(index, wide, true);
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
    pub(super) fn variable_argument(&mut self, ty: Ty, list: &Operand) -> Result<Typed> {
        let (list, layout) = (self.scalar(list)?, self.types.sized(ty, self.pos)?);
        let (Ty::Scalar(scalar), Architecture::Wasm32) = (ty, self.b.module.architecture) else {
            return Err(self.unsupported("`va_arg`, except for a scalar on wasm"));
        };
        let align = signatures::variable_alignment(&self.types, ty);
        let (b, word) = (&mut self.b, Align::of(Type::I32));
        let mut address = b.load(Type::I32, list, word);
        if align > word {
            address = b.field(address, align.bytes() - 1);
            address = b.binary_with(BinaryOp::And, address, align.bytes().wrapping_neg());
        }
        let next = b.field(address, word.round_up(layout.size));
        b.store(list, next, word);
        Ok(Typed::single(ty, b.load(self.types.scalar(scalar), address, layout.align)))
    }
}

impl Sum {
    /// Whether [`add_to`](Self::add_to) visits only addresses that the IR does too.
    fn keeps_order(&self, b: &Builder, base: Value) -> bool {
        let absorbs_constant = self.constant != 0 && b.function.values.is_immediate(base);
        self.terms.is_empty() || !(self.is_reordered || absorbs_constant)
    }

    /// The constant goes last, where a load can absorb it, unless the base absorbs it now.
    fn add_to(self, b: &mut Builder, base: Value, flags: Flags) -> Value {
        let is_inbounds = flags.contains(Flags::NO_OFFSET_WRAP);
        let never_wraps = flags.contains(Flags::NO_UNSIGNED_WRAP);
        let bits = b.pointer().bits();
        let (mut address, mut constant) = (base, low_bits(self.constant, bits));
        let is_forward = sign_extend(constant, bits) >= 0;
        if b.function.values.is_immediate(base) {
            address = b.binary_with(BinaryOp::Add, base, std::mem::take(&mut constant));
        }
        for mut term in self.terms {
            if let (Type::Vector(ty), _) | (_, Type::Vector(ty)) = (b.ty(address), b.ty(term)) {
                [address, term] = [address, term].map(|it| as_vector(b, it, ty.lanes()));
            }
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

/// A vector as it is, or a scalar in each of so many `lanes`.
fn as_vector(b: &mut Builder, value: Value, lanes: usize) -> Value {
    if b.ty(value).is_vector() { value } else { b.splat(value, lanes) }
}

fn scale(b: &mut Builder, index: Value, size: u64) -> Value {
    match low_bits(size, b.ty(index).lane_bits()) {
        1 => index,
        size if size.is_power_of_two() => b.binary_with(BinaryOp::Shl, index, size.ilog2().into()),
        size => b.binary_with(BinaryOp::Mul, index, size),
    }
}
