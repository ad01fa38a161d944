//! Making a block use other names for values that have been copied.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::ir::{BlockData, Derivation, Origin, Record, RecordKind, Value, Values};

/// What one block calls the copied values that it can reach.
pub type Names = FxHashMap<Value, Value>;

/// How many steps of a value's origin are followed. A record that needs more is lost.
const DEPTH: u32 = 8;

pub struct Renamer<'a> {
    pub values: &'a mut Values,
    /// The values that now have two definitions.
    pub copied: &'a FxHashSet<Value>,
    /// The values that some instruction or block defines. The others have only their origins.
    pub defined: &'a FxHashSet<Value>,
    pub names: &'a Names,
}

impl Renamer<'_> {
    /// Renames all that the block's code, its records and the origins of its values refer to.
    pub fn block<Op>(&mut self, block: &mut BlockData<Op>) {
        let args = block.insts.iter_mut().flat_map(|inst| inst.equal_args_mut());
        let passed = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
        for value in args.map(|arg| &mut arg.value).chain(passed) {
            *value = self.names.get(value).copied().unwrap_or(*value);
        }
        for value in block.definitions() {
            let origin = self.origin(value, DEPTH).unwrap_or(Origin::Own);
            self.values.set_origin(value, origin);
        }
        block.records.iter_mut().for_each(|record| self.record(record));
    }

    fn record(&mut self, record: &mut Record) {
        if let RecordKind::Assign(assignment) | RecordKind::Declare(assignment) = &mut record.kind {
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
        if self.copied.contains(&value) {
            return self.names.get(&value).copied();
        }
        if self.defined.contains(&value) {
            return Some(value);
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
