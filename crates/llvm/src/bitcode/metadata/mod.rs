//! The metadata of a module and of all its functions.
//!
//! The records are kept as they are, and a node is decoded from its record when lowering asks for it.

mod fields;
mod gather;
mod group;
mod integers;
mod layout;
mod order;
mod survey;

use rustc_hash::FxHashMap;

use super::codes::metadata as code;
use super::stream::{narrow, undefined};
use crate::error::{Fault, Pos, Result};
use crate::model::metadata::{Field, Kind, Named, Reference};
pub use gather::{Attachments, Gathered, Unread};
use group::{Content, Entry, Group};

/// The module, or one function that has a body. Its numbers of metadata are its own.
#[derive(Clone, Copy)]
pub struct Owner(usize);

impl Owner {
    pub const MODULE: Owner = Owner(0);
}

/// How many entries a page has. Pages find the group of an entry without a search.
const PAGE: usize = 64;

/// A [`Reference`] counts through the entries of all groups, in order. Each group starts a new page.
#[derive(Default)]
pub struct Nodes<'a> {
    /// By owner.
    groups: Vec<Group<'a>>,
    /// Where each group starts.
    starts: Vec<u32>,
    /// The owner of each page.
    pages: Vec<Owner>,
    /// The nodes of each kind, in order of id.
    series: [Vec<u32>; Kind::SERIES],
    named: Vec<Named<'a>>,
    /// The constants that nodes may hold and that are numbers, by value.
    integers: FxHashMap<u32, Field<'static>>,
}

/// What the location of a debug record holds.
pub enum Held<'n> {
    /// The numbers of its type and of itself.
    Value {
        ty: u64,
        value: u32,
    },
    /// A `!DIArgList`, by the numbers of its operands as metadata.
    List(&'n [u64]),
    Nothing,
}

impl<'a> Nodes<'a> {
    fn new(module: Group<'a>) -> Result<Self> {
        let mut nodes = Nodes::default();
        nodes.add_group(module).map(|_| nodes)
    }

    fn add_group(&mut self, group: Group<'a>) -> Result<Owner> {
        let (owner, start) = (Owner(self.groups.len()), PAGE * self.pages.len());
        let end = (start + group.entries.len()).next_multiple_of(PAGE);
        u32::try_from(end).map_err(|_| Fault::limit(0, "over 2^32 nodes of metadata"))?;
        self.pages.resize(end / PAGE, owner);
        self.starts.push(start as u32);
        self.groups.push(group);
        Ok(owner)
    }

    /// Names a tuple of the module's that has its id.
    fn add_named(&mut self, name: Vec<u8>, number: u64) -> Result<()> {
        let (owner, index) = self.find_used(Owner::MODULE, number)?;
        self.named.push(Named { name: name.into(), tuple: self.reference_at(owner, index) });
        Ok(())
    }

    pub fn release_debug_nodes(&mut self) {
        self.series = Default::default();
        self.groups.iter_mut().for_each(Group::release_debug_nodes);
    }

    /// The group and the index of the entry that a record names.
    #[inline]
    fn find(&self, owner: Owner, number: u64) -> Result<(Owner, usize)> {
        let (owner, index) = self.split(owner, number);
        let is_defined = index < self.groups[owner.0].numbered;
        is_defined.then_some((owner, index)).ok_or_else(|| missing(number))
    }

    /// The same for a number that may also be one of our own, for a location or a named tuple.
    #[inline]
    fn find_used(&self, owner: Owner, number: u64) -> Result<(Owner, usize)> {
        let (owner, index) = self.split(owner, number);
        let is_defined = index < self.groups[owner.0].entries.len();
        is_defined.then_some((owner, index)).ok_or_else(|| missing(number))
    }

    #[inline]
    fn split(&self, owner: Owner, number: u64) -> (Owner, usize) {
        let number = narrow(number) as usize;
        match number.checked_sub(self.groups[Owner::MODULE.0].numbered) {
            Some(index) if owner.0 != Owner::MODULE.0 => (owner, index),
            _ => (Owner::MODULE, number),
        }
    }

    #[inline]
    fn reference_at(&self, owner: Owner, index: usize) -> Reference {
        let Entry { kind, id, .. } = self.groups[owner.0].entries[index];
        Reference { at: self.starts[owner.0] + index as u32, id, kind }
    }

    /// Names the node that has this number. Its kind is undefined if it is a string or a value.
    #[inline]
    pub fn reference(&self, owner: Owner, number: u64) -> Result<Reference> {
        self.find_used(owner, number).map(|(owner, index)| self.reference_at(owner, index))
    }

    /// The group and the index of a reference's entry.
    #[inline]
    fn locate(&self, at: u32) -> (Owner, usize) {
        let owner = self.pages[at as usize / PAGE];
        (owner, (at - self.starts[owner.0]) as usize)
    }

    #[inline]
    pub fn held(&self, owner: Owner, number: u64) -> Result<Held<'_>> {
        let (owner, index) = self.find(owner, number)?;
        let group = &self.groups[owner.0];
        Ok(match group.entries[index].content {
            Content::Value { ty, value } => Held::Value { ty: ty.into(), value },
            Content::Node { code, operands } if u64::from(code) == code::ARGUMENT_LIST => {
                Held::List(&group.operands[operands.range()])
            }
            _ => Held::Nothing,
        })
    }

    /// What the first element of a tuple holds.
    pub fn first_held(&self, tuple: Reference) -> Result<Held<'_>> {
        let (owner, elements) = self.tuple(tuple)?;
        let first = elements.first().and_then(|first| first.checked_sub(1));
        first.map_or(Ok(Held::Nothing), |number| self.held(owner, number))
    }
}

#[cold]
fn missing(number: u64) -> Fault {
    undefined(Pos::from(0), "metadata", number)
}
