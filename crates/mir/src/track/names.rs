//! One name for each value, however many ids the passes gave it.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::ir::{Derivation, Function, Immediate, Origin, Type, Value, Values};

/// A value that matters to some variable. Others have no name, and are not tracked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);
entity_impl!(Name, "name");

/// How many later values a value may be worked out backwards from.
const MAX_CONSEQUENCES: usize = 2;

pub struct NameData {
    pub ty: Type,
    /// None for the join of a variable's values, which no instruction or parameter stands for.
    pub value: Option<Value>,
    /// Values that were computed from this one by a reversible step.
    pub consequences: SmallVec<[Value; MAX_CONSEQUENCES]>,
}

pub struct Names<'a> {
    pub values: &'a Values,
    holder: fn(Type) -> Type,
    pub entries: PrimaryMap<Name, NameData>,
    /// The value at the end of each value's replacements and copies. Of equal immediates, the first.
    representatives: Vec<Value>,
    by_representative: Vec<PackedOption<Name>>,
}

impl<'a> Names<'a> {
    /// Names all the values that derivations mention. `holder` gives the type in which the code holds
    /// a value of each type: a record's narrow constant is the same as the code's wide one.
    pub fn new<Op>(function: &'a Function<Op>, holder: fn(Type) -> Type) -> Self {
        let values = &function.values;
        let (representatives, by_representative) =
            (representatives(values, holder), vec![None.into(); values.count()]);
        let mut names = Names {
            values,
            holder,
            entries: PrimaryMap::with_capacity(values.count() / 4),
            representatives,
            by_representative,
        };
        for value in function.reachable_values().iter() {
            let Origin::Derived(derivation) = values.origin(value) else { continue };
            names.intern(value);
            derivation.right.map(|right| names.intern(right));
            let left = names.intern(derivation.left);
            let consequences = &mut names.entries[left].consequences;
            if derivation.is_reversible() && consequences.len() < MAX_CONSEQUENCES {
                consequences.push(value);
            }
        }
        names
    }

    pub fn representative(&self, value: Value) -> Value {
        self.representatives[value.index()]
    }

    pub fn intern(&mut self, value: Value) -> Name {
        let value = self.representative(value);
        self.by_representative[value.index()].expand().unwrap_or_else(|| {
            let ty = self.values.ty(value);
            let ty = if self.values.is_immediate(value) { (self.holder)(ty) } else { ty };
            let name = self.add(ty, Some(value));
            self.by_representative[value.index()] = name.into();
            name
        })
    }

    pub fn find(&self, value: Value) -> Option<Name> {
        self.by_representative[self.representative(value).index()].expand()
    }

    pub fn add(&mut self, ty: Type, value: Option<Value>) -> Name {
        self.entries.push(NameData { ty, value, consequences: SmallVec::new() })
    }

    pub fn ty(&self, name: Name) -> Type {
        self.entries[name].ty
    }

    pub fn immediate(&self, name: Name) -> Option<Immediate> {
        self.values.as_immediate(self.entries[name].value?)
    }

    pub fn derivation(&self, value: Value) -> Option<Derivation> {
        match self.values.origin(value) {
            Origin::Derived(derivation) => Some(derivation),
            _ => None,
        }
    }
}

fn representatives(values: &Values, holder: fn(Type) -> Type) -> Vec<Value> {
    let mut immediates = FxHashMap::with_capacity_and_hasher(values.count() / 8, FxBuildHasher);
    let next = |value| match values.origin(value) {
        Origin::Replaced(other) | Origin::Copy(other) => other,
        Origin::Immediate(immediate) => {
            *immediates.entry((holder(values.ty(value)), immediate)).or_insert(value)
        }
        _ => value,
    };
    let mut links: Vec<Value> = values.iter().map(next).collect();
    for index in 0..links.len() {
        // Halving each path keeps long chains of replacements linear.
        let mut end = links[index];
        while links[end.index()] != end {
            links[end.index()] = links[links[end.index()].index()];
            end = links[end.index()];
        }
        links[index] = end;
    }
    links
}
