//! Values, and what became of those that passes replaced, copied or deleted.
//!
//! Debug records name values and are never rewritten. A pass that changes how a value is computed
//! makes one call here, and value tracking follows the trail after the last pass.
//!
//! Records make values of their own, so no pass may let the number of a value decide anything but
//! the order of two values: that would make code depend on debug info.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};
use varloc_source::{BinaryOp, Operation};

use super::{Slot, Symbol, Type, low_bits, sign_extend};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "%");

/// A value that no instruction computes, and which is therefore the same everywhere.
///
/// In a vector, `Bits`, `Wide` and `Undefined` say what every lane holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Immediate {
    /// An integer, or the bits of a float, zero-extended to 64 bits.
    Bits(u64),
    /// A constant of more than 64 bits; see [`Values::limbs`].
    Wide { start: u32 },
    /// A vector of immediates that differ, or that are addresses; see [`Values::lanes`].
    Lanes { start: u32 },
    /// Any bits at all.
    Undefined,
    /// The address of a function or of data that is not thread-local.
    Symbol { symbol: Symbol, offset: i32 },
    /// An address in the function's frame.
    Slot { slot: Slot, offset: i32 },
}

/// Where to look for a value, besides in the result of its own instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Nowhere else.
    Own,
    Immediate(Immediate),
    /// It has left the code, and is now the low bits of another value.
    Replaced(Value),
    /// It is in the code, under a second name for another value.
    Copy(Value),
    /// It has left the code, and is now several values of 64 bits; see [`Values::parts`].
    Split {
        start: u32,
    },
    /// It can be computed again, whether or not its instruction survives.
    Derived(Derivation),
}

/// One operation on one or two other values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Derivation {
    /// A comparison is zero-extended to the type of the value. A sign extension to fewer bits than
    /// that type has instead extends that many low bits.
    pub operation: Operation,
    pub left: Value,
    pub right: Option<Value>,
}

impl Derivation {
    /// Whether `left` can be worked out from the result and `right`.
    pub fn is_reversible(&self) -> bool {
        use BinaryOp::{Add, Sub, Xor};
        matches!(
            self.operation,
            Operation::Binary(Add | Sub | Xor)
                | Operation::ZeroExtend(_)
                | Operation::SignExtend(64)
        )
    }
}

/// An [`Origin`] as it is kept. Its derivation is elsewhere, which halves the size of every value.
#[derive(Clone, Copy, Debug)]
enum Entry {
    Own,
    Immediate(Immediate),
    Replaced(Value),
    Copy(Value),
    Split { start: u32 },
    Derived { index: u32 },
}

/// The values of one function.
#[derive(Clone, Debug, Default)]
pub struct Values {
    entries: PrimaryMap<Value, (Type, Entry)>,
    derivations: Vec<Derivation>,
    limbs: Vec<u64>,
    /// The parts of split values, and the lanes of vector immediates.
    parts: Vec<Value>,
}

impl Values {
    /// A value for an instruction or a block to define.
    #[inline]
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.entries.push((ty, Entry::Own))
    }

    #[inline]
    pub fn immediate(&mut self, ty: Type, immediate: Immediate) -> Value {
        self.entries.push((ty, Entry::Immediate(immediate)))
    }

    /// Gives each address the symbol that `rename` gives, or else makes it undefined.
    pub fn rename_symbols(&mut self, mut rename: impl FnMut(Symbol) -> Option<Symbol>) {
        for (_, entry) in self.entries.values_mut() {
            if let Entry::Immediate(Immediate::Symbol { symbol, offset }) = *entry {
                let renamed = rename(symbol).map(|symbol| Immediate::Symbol { symbol, offset });
                *entry = Entry::Immediate(renamed.unwrap_or(Immediate::Undefined));
            }
        }
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.immediate(ty, Immediate::Undefined)
    }

    /// A constant, truncated or zero-extended to `ty`. A vector has it in every lane.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        match ty.lane_bits() {
            width @ ..=64 => self.immediate(ty, Immediate::Bits(low_bits(bits, width))),
            _ => self.wide_constant(ty, &[bits]),
        }
    }

    /// A constant from its limbs, low first, truncated or zero-extended to `ty`.
    pub fn wide_constant(&mut self, ty: Type, limbs: &[u64]) -> Value {
        let bits = ty.lane_bits();
        let limb = |index: u32| {
            low_bits(limbs.get(index as usize).copied().unwrap_or(0), bits - 64 * index)
        };
        if bits <= 64 {
            return self.immediate(ty, Immediate::Bits(limb(0)));
        }
        let start = self.limbs.len() as u32;
        self.limbs.extend((0..bits.div_ceil(64)).map(limb));
        self.immediate(ty, Immediate::Wide { start })
    }

    /// Whether a scalar can be a lane of an immediate. A slot's address can't, so that a pass sees
    /// every use of a slot among the operands.
    pub fn can_be_lane(&self, value: Value) -> bool {
        self.as_immediate(value).is_some_and(|it| !matches!(it, Immediate::Slot { .. }))
    }

    /// The vector of these immediates, which have one type and [can be lanes](Self::can_be_lane).
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        let ty = self.ty(lanes[0]).times(lanes.len());
        let is_same = |&lane: &Value| match self.limbs(lane) {
            Some(limbs) => self.limbs(lanes[0]) == Some(limbs),
            None => self.are_equal(lane, lanes[0]),
        };
        match self.as_immediate(lanes[0]) {
            Some(each @ (Immediate::Bits(_) | Immediate::Wide { .. } | Immediate::Undefined))
                if lanes.iter().all(is_same) =>
            {
                self.immediate(ty, each)
            }
            _ => {
                let start = self.parts.len() as u32;
                self.parts.extend_from_slice(lanes);
                self.immediate(ty, Immediate::Lanes { start })
            }
        }
    }

    /// One lane of a vector, if the vector is an immediate.
    pub fn immediate_lane(&mut self, vector: Value, index: usize) -> Option<Value> {
        Some(match self.as_immediate(vector)? {
            Immediate::Lanes { start } => self.parts[start as usize + index],
            each => self.immediate(self.ty(vector).lane(), each),
        })
    }

    /// The bits of a vector of numbers that has at most 128. An undefined lane is zero.
    pub fn vector_bits(&self, vector: Value) -> Option<u128> {
        let ty = Some(self.ty(vector)).filter(|ty| ty.is_vector() && ty.bits() <= 128)?;
        let lanes = self.lanes(vector);
        (0..ty.lanes()).try_fold(0, |all, index| {
            match self.as_immediate(lanes.map_or(vector, |lanes| lanes[index]))? {
                Immediate::Bits(bits) => {
                    Some(all | u128::from(bits) << (index as u32 * ty.lane_bits()))
                }
                Immediate::Undefined => Some(all),
                _ => None,
            }
        })
    }

    /// The constant of a legal vector type that has these bits.
    pub fn vector_of_bits(&mut self, ty: Type, bits: u128) -> Value {
        let lanes: SmallVec<[Value; 16]> = (0..ty.bits())
            .step_by(ty.lane_bits() as usize)
            .map(|start| self.constant(ty.lane(), (bits >> start) as u64))
            .collect();
        self.vector(&lanes)
    }

    /// The lane that each lane of a shuffle's mask names, if it names any.
    pub fn shuffle_mask(&self, mask: Value) -> impl Iterator<Item = Option<usize>> {
        let lanes = self.lanes(mask);
        (0..self.ty(mask).lanes()).map(move |index| {
            self.as_constant(lanes.map_or(mask, |lanes| lanes[index])).map(|lane| lane as usize)
        })
    }

    /// A second name for `original`, for an instruction to define.
    pub fn copy(&mut self, original: Value) -> Value {
        self.entries.push((self.ty(original), Entry::Copy(original)))
    }

    /// Says that the low bits of `new` take the place of `old`.
    /// [`Function::apply_replacements`](super::Function::apply_replacements) updates the code.
    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        self.set_origin(old, Origin::Replaced(new));
    }

    /// Says that `parts`, of 64 bits each and low first, take the place of `old`.
    pub fn split(&mut self, old: Value, parts: &[Value]) {
        let origin = self.split_into(parts);
        self.set_origin(old, origin);
    }

    pub(crate) fn split_into(&mut self, parts: &[Value]) -> Origin {
        let start = self.parts.len() as u32;
        self.parts.extend_from_slice(parts);
        Origin::Split { start }
    }

    #[inline]
    pub fn set_origin(&mut self, value: Value, origin: Origin) {
        self.entries[value].1 = match origin {
            Origin::Own => Entry::Own,
            Origin::Immediate(immediate) => Entry::Immediate(immediate),
            Origin::Replaced(new) => Entry::Replaced(new),
            Origin::Copy(original) => Entry::Copy(original),
            Origin::Split { start } => Entry::Split { start },
            Origin::Derived(derivation) => {
                self.derivations.push(derivation);
                Entry::Derived { index: self.derivations.len() as u32 - 1 }
            }
        };
    }

    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.entries[value].0 = ty;
    }

    /// Makes room for `count` more values.
    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.entries.keys()
    }

    pub fn has_vectors(&self) -> bool {
        self.entries.values().any(|(ty, _)| ty.is_vector())
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.entries[value].0
    }

    #[inline]
    pub fn origin(&self, value: Value) -> Origin {
        match self.entries[value].1 {
            Entry::Own => Origin::Own,
            Entry::Immediate(immediate) => Origin::Immediate(immediate),
            Entry::Replaced(new) => Origin::Replaced(new),
            Entry::Copy(original) => Origin::Copy(original),
            Entry::Split { start } => Origin::Split { start },
            Entry::Derived { index } => Origin::Derived(self.derivations[index as usize]),
        }
    }

    /// The value that stands for `value` in the code today.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Entry::Replaced(new) = self.entries[value].1 {
            value = new;
        }
        value
    }

    #[inline]
    pub fn as_immediate(&self, value: Value) -> Option<Immediate> {
        match self.entries[value].1 {
            Entry::Immediate(immediate) => Some(immediate),
            _ => None,
        }
    }

    #[inline]
    pub fn is_immediate(&self, value: Value) -> bool {
        self.as_immediate(value).is_some()
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        self.as_immediate(value) == Some(Immediate::Undefined)
    }

    /// Whether two values of one type are the same value, or equal immediates.
    pub fn are_equal(&self, a: Value, b: Value) -> bool {
        a == b || self.is_immediate(a) && self.as_immediate(a) == self.as_immediate(b)
    }

    /// The bits of a constant of at most 64 bits, zero-extended.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.as_immediate(value)? {
            Immediate::Bits(bits) => Some(bits),
            _ => None,
        }
    }

    /// The bits of a constant of at most 64 bits, sign-extended.
    #[inline]
    pub fn as_signed_constant(&self, value: Value) -> Option<i64> {
        Some(sign_extend(self.as_constant(value)?, self.ty(value).lane_bits()))
    }

    /// The limbs, low first, of a constant of more than 64 bits.
    #[inline]
    pub fn limbs(&self, value: Value) -> Option<&[u64]> {
        let Immediate::Wide { start } = self.as_immediate(value)? else { return None };
        Some(&self.limbs[start as usize..][..self.limb_count(value)])
    }

    /// The lanes of an [`Immediate::Lanes`].
    #[inline]
    pub fn lanes(&self, value: Value) -> Option<&[Value]> {
        let Immediate::Lanes { start } = self.as_immediate(value)? else { return None };
        Some(&self.parts[start as usize..][..self.ty(value).lanes()])
    }

    /// The parts, low first, of a value that was [split](Self::split).
    #[inline]
    pub fn parts(&self, value: Value) -> Option<&[Value]> {
        let Entry::Split { start } = self.entries[value].1 else { return None };
        Some(&self.parts[start as usize..][..self.limb_count(value)])
    }

    /// The values that the origin of `value` names.
    pub fn sources(&self, value: Value) -> SmallVec<[Value; 2]> {
        match self.origin(value) {
            Origin::Own | Origin::Immediate(_) => SmallVec::new(),
            Origin::Replaced(source) | Origin::Copy(source) => smallvec![source],
            Origin::Split { .. } => self.parts(value).unwrap_or_default().into(),
            Origin::Derived(from) => [from.left].into_iter().chain(from.right).collect(),
        }
    }

    fn limb_count(&self, value: Value) -> usize {
        self.ty(value).lane_bits().div_ceil(64) as usize
    }
}
