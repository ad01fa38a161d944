//! The attributes of functions, calls, parameters, results and variables.

use std::borrow::Cow;

use cranelift_entity::{EntityRef, entity_impl};

use super::table::{Span, Table};
use super::types::Ty;
use crate::error::{Fault, Pos, Result};
use crate::limits;

#[derive(Clone, Debug)]
pub enum Attribute<'a> {
    /// One that LLVM defines, by the word that LLVM prints for it, such as `noalias` or `align`.
    Keyword { name: &'a [u8], argument: Argument, pos: Pos },
    /// `"key"="value"`. The value may be empty.
    String { key: Cow<'a, [u8]>, value: Cow<'a, [u8]> },
}

/// What a keyword says besides its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Nothing, or nothing that varloc could use, as with `allockind` and `nofpclass`.
    None,
    /// The bytes of `align`, `alignstack`, `dereferenceable` and the like.
    Number(u64),
    /// Of `byval`, `sret`, `byref` and `elementtype`.
    Type(Ty),
    /// The parameters that `allocsize` names.
    AllocationSize {
        size: u32,
        count: Option<u32>,
    },
    Memory(MemoryEffects),
    /// What a function captures other than through its result, and what through its result.
    Captures {
        other: Captures,
        result: Captures,
    },
    /// The one range of `range`, or those of `initializes`. Each leaves out its end, and its bounds
    /// are sign-extended.
    Ranges(Box<[(i64, i64)]>),
}

/// What a function may do to some memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModRef {
    pub reads: bool,
    pub writes: bool,
}

/// The argument of `memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryEffects {
    /// To what its arguments point to.
    pub arguments: ModRef,
    /// To what the module cannot reach.
    pub inaccessible: ModRef,
    pub errno: ModRef,
    pub other: ModRef,
}

/// What a function may keep of a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Captures {
    /// Its bits, or whether it is null.
    pub address: bool,
    /// The right to read through it later, and perhaps to write.
    pub provenance: bool,
}

/// The attributes of one function, call, parameter, result or variable. Many may share a set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttributeSet(u32);
entity_impl!(AttributeSet);

impl AttributeSet {
    pub const EMPTY: AttributeSet = AttributeSet(0);
}

/// The sets of a module, or those that one function adds to its module's.
pub struct Attributes<'a> {
    entries: Table<'a, Attribute<'a>>,
    sets: Table<'a, Span>,
    /// The first of `entries` that is in no set yet.
    pending: usize,
}

impl Default for Attributes<'_> {
    fn default() -> Self {
        let mut sets = Table::default();
        sets.push(Span::default());
        Attributes { entries: Table::default(), sets, pending: 0 }
    }
}

impl<'a> Attributes<'a> {
    pub fn extending(module: &'a Attributes<'a>) -> Self {
        Attributes {
            entries: Table::extending(&module.entries),
            sets: Table::extending(&module.sets),
            pending: module.entries.len(),
        }
    }

    /// Adds an attribute to the set that [`finish_set`](Self::finish_set) will give.
    #[inline]
    pub fn push(&mut self, attribute: Attribute<'a>) {
        self.entries.push(attribute);
    }

    /// The set of all that has been pushed since the last.
    #[inline]
    pub fn finish_set(&mut self, pos: Pos) -> Result<AttributeSet> {
        let pushed = std::mem::replace(&mut self.pending, self.entries.len())..self.entries.len();
        match pushed.len() {
            0 => Ok(AttributeSet::EMPTY),
            1..=limits::ATTRIBUTES => Ok(AttributeSet(self.sets.push(Span::new(pushed)))),
            _ => Err(Fault::limit(pos, format!("over {} attributes", limits::ATTRIBUTES))),
        }
    }

    #[inline]
    pub fn get(&self, set: AttributeSet) -> &[Attribute<'a>] {
        self.entries.slice(self.sets[set.index()])
    }

    /// The sets are numbered up to this.
    pub fn set_count(&self) -> usize {
        self.sets.len()
    }
}
