//! Making a block's records and origins use other names for values that have been copied.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::{BlockData, Derivation, Origin, Record, Value, Values};

/// How many steps of a value's origin are followed. A record that needs more is lost.
const DEPTH: u32 = 8;

pub struct Renamer<'a, F> {
    pub values: &'a mut Values,
    /// Whether some instruction or block defines a value. The others have only their origins.
    pub is_defined: &'a SecondaryMap<Value, bool>,
    /// What the block calls a value. None if that has been copied, and the block has no name for it.
    pub latest: F,
}

impl<F: Fn(Value) -> Option<Value>> Renamer<'_, F> {
    pub fn block<Op>(&mut self, block: &mut BlockData<Op>) {
        for value in block.definitions() {
            if self.values.origin(value) != Origin::Own {
                let origin = self.origin(value, DEPTH).unwrap_or(Origin::Own);
                self.values.set_origin(value, origin);
            }
        }
        block.records.iter_mut().for_each(|record| self.record(record));
    }

    fn record(&mut self, record: &mut Record) {
        if let Some(assignment) = record.assignment_mut() {
            assignment.description = assignment.description.take().and_then(|mut description| {
                for operand in &mut description.operands {
                    *operand = self.value(*operand, DEPTH)?;
                }
                Some(description)
            });
        }
    }

    /// None if the value depends on a copied one that the block has no name for.
    fn value(&mut self, value: Value, depth: u32) -> Option<Value> {
        let latest = (self.latest)(value)?;
        if latest != value || self.is_defined[value] {
            return Some(latest);
        }
        let origin = self.origin(value, depth)?;
        if origin == self.values.origin(value) {
            return Some(value);
        }
        let renamed = self.values.fresh(self.values.ty(value));
        self.values.set_origin(renamed, origin);
        Some(renamed)
    }

    fn origin(&mut self, value: Value, depth: u32) -> Option<Origin> {
        let own = self.values.origin(value);
        let old = match own {
            Origin::Replaced(_) => SmallVec::from_elem(self.values.resolve(value), 1),
            _ => self.values.sources(value),
        };
        let renamed = old.iter().map(|&source| self.value(source, depth.checked_sub(1)?));
        let new: SmallVec<[Value; 2]> = renamed.collect::<Option<_>>()?;
        Some(match own {
            _ if new == old => own,
            Origin::Own | Origin::Immediate(_) => own,
            Origin::Replaced(_) => Origin::Replaced(new[0]),
            Origin::Copy(_) => Origin::Copy(new[0]),
            Origin::Split { .. } => self.values.split_into(&new),
            Origin::Derived(derivation) => {
                let (left, right) = (new[0], new.get(1).copied());
                Origin::Derived(Derivation { left, right, ..derivation })
            }
        })
    }
}
