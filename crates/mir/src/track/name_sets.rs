//! Sets of names, each as one number. A place holds several names where values are known to be
//! equal, as a block parameter is to its argument.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::names::Name;

/// The most names that one place keeps. Forgetting one is always safe.
const MAX_NAMES: usize = 64;

/// 0 for the empty set, an odd number for a set of one, and otherwise twice an index plus two.
pub type NameSet = u32;

pub const EMPTY: NameSet = 0;

type Members = SmallVec<[Name; 4]>;

#[derive(Default)]
pub struct NameSets {
    /// The sets of several names, each sorted.
    lists: Vec<Members>,
    numbers: FxHashMap<Members, NameSet>,
}

pub fn only(name: Name) -> NameSet {
    2 * name.as_u32() + 1
}

fn is_list(set: NameSet) -> bool {
    set != EMPTY && set.is_multiple_of(2)
}

impl NameSets {
    /// Visits the members of `set` that `other` lacks.
    #[inline]
    pub fn for_each_not_in(&self, set: NameSet, other: NameSet, mut visit: impl FnMut(Name)) {
        self.for_each(set, |name| {
            if !self.contains(other, name) {
                visit(name);
            }
        });
    }

    #[inline]
    fn for_each(&self, set: NameSet, mut visit: impl FnMut(Name)) {
        match set {
            EMPTY => {}
            _ if set % 2 == 1 => visit(Name::new(set as usize / 2)),
            _ => self.lists[set as usize / 2 - 1].iter().copied().for_each(visit),
        }
    }

    #[inline]
    fn contains(&self, set: NameSet, name: Name) -> bool {
        set == only(name) || is_list(set) && self.lists[set as usize / 2 - 1].contains(&name)
    }

    pub fn with(&mut self, set: NameSet, name: Name) -> NameSet {
        if set == EMPTY {
            return only(name);
        }
        let mut members = self.members(set, |_| true);
        match members.binary_search(&name) {
            Err(index) if members.len() < MAX_NAMES => members.insert(index, name),
            _ => return set,
        }
        self.number(members)
    }

    #[inline]
    pub fn filter(&mut self, set: NameSet, keep: impl Fn(Name) -> bool) -> NameSet {
        let mut keeps_all = true;
        self.for_each(set, |name| keeps_all &= keep(name));
        match keeps_all {
            true => set,
            false if is_list(set) => self.number(self.members(set, keep)),
            false => EMPTY,
        }
    }

    pub fn intersection(&mut self, a: NameSet, b: NameSet) -> NameSet {
        if a != b && !is_list(a) && !is_list(b) {
            return EMPTY;
        }
        self.number(self.members(a, |name| self.contains(b, name)))
    }

    fn members(&self, set: NameSet, keep: impl Fn(Name) -> bool) -> Members {
        let mut members = smallvec![];
        self.for_each(set, |name| {
            if keep(name) {
                members.push(name);
            }
        });
        members
    }

    fn number(&mut self, members: Members) -> NameSet {
        match members[..] {
            [] => EMPTY,
            [name] => only(name),
            _ => *self.numbers.entry(members).or_insert_with_key(|members| {
                self.lists.push(members.clone());
                2 * self.lists.len() as NameSet
            }),
        }
    }
}
