//! `llvm.masked.*`: accesses of only the lanes that a mask chooses. Neither target has those, so
//! each lane gets a branch round its own access.

use varloc_mir::generic::{BinaryOp, Builder, Lanes, Op};
use varloc_mir::ir::{Align, Edge, Operand, Type, Value};

use super::Call;
use crate::error::Result;
use crate::lower::body::{Lowering, Typed};
use crate::model::{Scalar, Ty};

/// Where the lanes are in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    /// As in a whole vector.
    Fixed,
    /// Each at an address of its own.
    Scattered,
    /// The chosen ones side by side.
    Compressed,
}

/// The operands of one access. Before LLVM 22, an alignment lay between the address and the mask.
struct Access {
    spacing: Spacing,
    address: Value,
    mask: Value,
    lane: Type,
    align: Align,
}

impl Access {
    /// The address of a lane. The lanes must be asked for in order.
    fn address_of(&mut self, b: &mut Builder, index: usize, is_chosen: Value) -> Value {
        let size = u64::from(self.lane.bytes());
        match self.spacing {
            Spacing::Fixed => {
                // The address need not be in an object, if no lane is chosen.
                b.binary_with(BinaryOp::Add, self.address, index as u64 * size)
            }
            Spacing::Scattered => b.lane(self.address, index),
            Spacing::Compressed => {
                let (own, next) = (self.address, b.field(self.address, size));
                self.address = b.select(is_chosen, next, own);
                own
            }
        }
    }
}

impl Lowering<'_, '_> {
    /// The arguments are an address, a mask, and the vector of the lanes that are not loaded.
    pub(super) fn masked_load(&mut self, spacing: Spacing, call: &Call) -> Result<Typed> {
        let last = call.arguments.len().max(3) - 1;
        let others = self.argument_as(call, last, call.result)?.clone();
        let mut access = self.masked_access(spacing, call, &others, [0, last - 1])?;
        let (lane, align) = (access.lane, access.align);
        let mut lanes = Lanes::new();
        for (index, other) in self.b.lanes(others.members[0]).into_iter().enumerate() {
            let is_chosen = self.b.lane(access.mask, index);
            let address = access.address_of(&mut self.b, index, is_chosen);
            lanes.extend(
                self.only_if(is_chosen, Some(other), |b| Some(b.load(lane, address, align))),
            );
        }
        Ok(Typed::single(call.result, self.b.build(&lanes)))
    }

    /// The arguments are a vector, an address and a mask.
    pub(super) fn masked_store(&mut self, spacing: Spacing, call: &Call) -> Result<Typed> {
        let (stored, last) =
            (self.argument(call, 0)?.value.clone(), call.arguments.len().max(3) - 1);
        let mut access = self.masked_access(spacing, call, &stored, [1, last])?;
        for (index, lane) in self.b.lanes(stored.members[0]).into_iter().enumerate() {
            let is_chosen = self.b.lane(access.mask, index);
            let address = access.address_of(&mut self.b, index, is_chosen);
            self.only_if(is_chosen, None, |b| {
                b.store(address, lane, access.align);
                None
            });
        }
        Ok(Typed::void())
    }

    fn masked_access(
        &self,
        spacing: Spacing,
        call: &Call,
        vector: &Typed,
        [address, mask]: [usize; 2],
    ) -> Result<Access> {
        let Ty::Vector(..) = vector.ty else {
            return Err(self.malformed("type error: a masked access needs a vector"));
        };
        let lane = self.b.ty(vector.members[0]).lane();
        if !lane.bits().is_multiple_of(8) {
            return Err(self.unsupported("a masked access of lanes that are not whole bytes"));
        }
        let pointers = match spacing {
            Spacing::Scattered => vector.ty.with_lane(Scalar::Pointer),
            Spacing::Fixed | Spacing::Compressed => Ty::POINTER,
        };
        let stated = match mask - address {
            1 => call.arguments.get(address).and_then(|it| it.attributes.align),
            _ => Align::new(self.constant_argument(call, address + 1)?),
        };
        Ok(Access {
            spacing,
            address: self.argument_as(call, address, pointers)?.members[0],
            mask: self.argument_as(call, mask, vector.ty.with_lane(Scalar::I1))?.members[0],
            lane,
            align: stated.unwrap_or(Align::BYTE).at_offset(lane.bytes().into()),
        })
    }

    /// Does `work` if `truth` holds. Gives its value then, and otherwise `other`.
    fn only_if(
        &mut self,
        truth: Value,
        other: Option<Value>,
        work: impl FnOnce(&mut Builder) -> Option<Value>,
    ) -> Option<Value> {
        match self.b.as_constant(truth) {
            Some(1) => return work(&mut self.b),
            _ if self.b.function.values.is_immediate(truth) => return other,
            _ => {}
        }
        let (chosen, rest) = (self.b.function.new_block(), self.b.function.new_block());
        let to_rest =
            |value: Option<Value>| Edge { target: rest, args: value.into_iter().collect() };
        self.b.terminate(Op::Branch, &[truth], [chosen.into(), to_rest(other)]);
        self.continue_in(chosen);
        let value = work(&mut self.b);
        self.b.terminate(Op::Jump, &[], [to_rest(value)]);
        self.continue_in(rest);
        let joined =
            other.map(|other| self.b.function.values.fresh(self.b.function.values.ty(other)));
        self.b.function.blocks[rest].params.extend(joined.map(Operand::from));
        joined
    }
}
