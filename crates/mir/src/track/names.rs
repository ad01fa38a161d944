//! One name for each value, however many ids the passes gave it.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Derivation, Immediate, Origin, Type, Value, Values};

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
    /// The value at the end of each value's replacements and copies.
    representatives: Vec<Value>,
    by_representative: Vec<PackedOption<Name>>,
    /// Equal immediates share a name.
    immediates: FxHashMap<(Type, Immediate), Name>,
}

impl<'a> Names<'a> {
    /// `holder` gives the type in which the code holds a value of each type: a record's narrow
    /// constant is the same as the code's wide one.
    pub fn new(values: &'a Values, holder: fn(Type) -> Type) -> Self {
        Names {
            values,
            holder,
            entries: PrimaryMap::with_capacity(values.count() / 4),
            representatives: representatives(values),
            by_representative: vec![None.into(); values.count()],
            immediates: FxHashMap::default(),
        }
    }

    /// Names all that the named values can be recomputed from: what they were derived from, and
    /// those of the `defined` values that were derived from them.
    pub fn add_derivations(&mut self, defined: &[Value]) {
        let mut next = 0;
        while let Some(entry) = self.entries.get(Name::new(next)) {
            if let Some(derivation) = entry.value.and_then(|value| self.derivation(value)) {
                self.intern(derivation.left);
                derivation.right.map(|right| self.intern(right));
            }
            next += 1;
        }
        for &value in defined {
            let value = self.representative(value);
            if let Some(derivation) = self.derivation(value).filter(Derivation::is_reversible)
                && let Some(left) = self.find(derivation.left).filter(|left| left.index() < next)
                && let consequences = &mut self.entries[left].consequences
                && consequences.len() < MAX_CONSEQUENCES
                && !consequences.contains(&value)
            {
                consequences.push(value);
                self.intern(value);
                derivation.right.map(|right| self.intern(right));
            }
        }
    }

    /// Lets those of the `defined` values that are immediates be found by the names of their equals.
    pub fn add_equal_immediates(&mut self, defined: &[Value]) {
        for &value in defined {
            let value = self.representative(value);
            if let Some(key) = self.immediate_key(value) {
                self.by_representative[value.index()] = self.immediates.get(&key).copied().into();
            }
        }
    }

    fn immediate_key(&self, value: Value) -> Option<(Type, Immediate)> {
        let immediate = self.values.as_immediate(value)?;
        Some(((self.holder)(self.values.ty(value)), immediate))
    }

    pub fn representative(&self, value: Value) -> Value {
        self.representatives[value.index()]
    }

    pub fn intern(&mut self, value: Value) -> Name {
        let value = self.representative(value);
        self.by_representative[value.index()].expand().unwrap_or_else(|| {
            let name = match self.immediate_key(value) {
                Some(key) if let Some(&known) = self.immediates.get(&key) => known,
                Some(key) => {
                    let name = self.add(key.0, Some(value));
                    self.immediates.insert(key, name);
                    name
                }
                None => self.add(self.values.ty(value), Some(value)),
            };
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

fn representatives(values: &Values) -> Vec<Value> {
    let next = |value| match values.origin(value) {
        Origin::Replaced(other) | Origin::Copy(other) => other,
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
