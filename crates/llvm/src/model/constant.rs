//! Constants, as they are written. Each refers only to earlier ones, so there are no cycles.

use std::borrow::Cow;

use cranelift_entity::{EntityRef, entity_impl};
use smallvec::SmallVec;

use super::body::{BlockId, Operand};
use super::check::constant_type;
use super::global::GlobalId;
use super::instruction::{Flags, Op};
use super::table::Table;
use super::types::{Scalar, Ty, Types};
use crate::error::{Fault, Pos, Result};
use crate::limits;

/// The bits of a scalar, low limb first. There are just enough limbs, with zeros above its width.
pub type Limbs = SmallVec<[u64; 2]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConstantId(u32);
entity_impl!(ConstantId);

#[derive(Clone, Debug)]
pub enum Constant<'a> {
    /// `zeroinitializer`, `null`, `none`, or any number whose bits are all zero.
    Zero,
    Undef,
    Poison,
    /// An integer or a float.
    Bits(Limbs),
    /// The address of a global. The decoder vouches for the id.
    Global(GlobalId),
    /// Lowering checks that the function has the block.
    BlockAddress {
        function: GlobalId,
        block: BlockId,
    },
    /// The elements of an array or a vector of numbers of whole bytes, each with its low byte first.
    Data(Cow<'a, [u8]>),
    /// The parts of an aggregate, or the lanes of a vector.
    Parts(Box<[ConstantId]>),
    /// A vector with the same in every lane.
    Splat(ConstantId),
    Expression(Box<Expression>),
    /// It has the type of a pointer, and can only be called.
    Assembly(Box<InlineAssembly<'a>>),
}

/// An instruction whose operands are all constants.
#[derive(Clone, Debug)]
pub struct Expression {
    pub op: Op,
    #[expect(dead_code, reason = "only an optimiser needs them")]
    pub flags: Flags,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug)]
pub struct InlineAssembly<'a> {
    pub template: Cow<'a, [u8]>,
    pub constraints: String,
    pub has_side_effects: bool,
    pub may_unwind: bool,
}

struct Entry<'a> {
    constant: Constant<'a>,
    ty: Ty,
    /// How many constants it would be written with, if none were shared.
    size: u32,
    depth: u8,
}

/// The constants of a module, or those that one function adds to its module's.
#[derive(Default)]
pub struct Constants<'a> {
    entries: Table<'a, Entry<'a>>,
}

impl<'a> Constants<'a> {
    pub fn extending(module: &'a Constants<'a>) -> Self {
        Constants { entries: Table::extending(&module.entries) }
    }

    /// Adds a constant, after checking that it is a `ty`.
    pub fn add(
        &mut self,
        types: &Types,
        ty: Ty,
        mut constant: Constant<'a>,
        pos: Pos,
    ) -> Result<ConstantId> {
        constant_type(types, self, &constant, ty, pos)?;
        if matches!(&constant, Constant::Bits(limbs) if limbs.iter().all(|&limb| limb == 0)) {
            constant = Constant::Zero;
        }
        let (mut size, mut depth) = (1_u32, 0);
        for part in constant.parts().map(|part| &self.entries[part.index()]) {
            (size, depth) = (size.saturating_add(part.size), depth.max(u32::from(part.depth) + 1));
        }
        if depth > limits::NESTING {
            return Err(Fault::limit(pos, format!("a constant nested over {} deep", depth - 1)));
        }
        if matches!(constant, Constant::Expression(_)) && size > limits::CONSTANT_PARTS {
            return Err(too_large(pos));
        }
        Ok(ConstantId(self.entries.push(Entry { constant, ty, size, depth: depth as u8 })))
    }

    /// Adds an integer of at most 64 bits. Any higher bits of `value` are dropped.
    #[inline]
    pub fn add_integer(&mut self, bits: u16, value: u64) -> ConstantId {
        let constant = match value & u64::MAX >> (64 - bits) {
            0 => Constant::Zero,
            value => Constant::Bits(Limbs::from_buf_and_len([value, 0], 1)),
        };
        let ty = Ty::Scalar(Scalar::Int(bits));
        ConstantId(self.entries.push(Entry { constant, ty, size: 1, depth: 0 }))
    }

    /// For a decoder that learns a block's number only later. `address` is one of this table's own.
    pub fn set_block(&mut self, address: ConstantId, number: BlockId) {
        let entry = self.entries.own_mut(address.index());
        if let Constant::BlockAddress { block, .. } = &mut entry.constant {
            *block = number;
        }
    }

    #[inline]
    pub fn get(&self, id: ConstantId) -> &Constant<'a> {
        &self.entries[id.index()].constant
    }

    #[inline]
    pub fn ty(&self, id: ConstantId) -> Ty {
        self.entries[id.index()].ty
    }

    /// How many constants it would be written with, if none were shared. That bounds the work of
    /// following all its parts.
    #[inline]
    pub fn size(&self, id: ConstantId) -> u32 {
        self.entries[id.index()].size
    }

    /// The bits of a number of at most 64.
    #[inline]
    pub fn as_bits(&self, id: ConstantId) -> Option<u64> {
        match self.get(id) {
            Constant::Zero => Some(0),
            Constant::Bits(limbs) if limbs.len() == 1 => Some(limbs[0]),
            _ => None,
        }
    }

    /// Whether two constants are written alike.
    pub fn are_equal(&self, a: ConstantId, b: ConstantId) -> bool {
        use Constant::{Bits, BlockAddress, Data, Expression, Global};
        let (first, second) = (self.get(a), self.get(b));
        let is_alike = match (first, second) {
            _ if a == b => return true,
            (Bits(a), Bits(b)) => a == b,
            (Global(a), Global(b)) => a == b,
            (BlockAddress { function: f, block: a }, BlockAddress { function: g, block: b }) => {
                (f, a) == (g, b)
            }
            (Data(a), Data(b)) => a == b,
            (Expression(a), Expression(b)) => (a.op, a.operands.len()) == (b.op, b.operands.len()),
            _ => std::mem::discriminant(first) == std::mem::discriminant(second),
        };
        is_alike
            && self.ty(a) == self.ty(b)
            && first.parts().zip(second.parts()).all(|(a, b)| self.are_equal(a, b))
    }
}

impl Constant<'_> {
    /// The constants that it refers to.
    fn parts(&self) -> impl Iterator<Item = ConstantId> {
        let (parts, operands): (&[_], &[_]) = match self {
            Constant::Parts(parts) => (parts, &[]),
            Constant::Splat(lane) => (std::slice::from_ref(lane), &[]),
            Constant::Expression(expression) => (&[], &expression.operands),
            _ => (&[], &[]),
        };
        parts.iter().copied().chain(operands.iter().filter_map(Operand::as_constant))
    }
}

#[cold]
pub(super) fn too_large(pos: Pos) -> Fault {
    Fault::limit(pos, format!("a constant of over {} parts", limits::CONSTANT_PARTS))
}
