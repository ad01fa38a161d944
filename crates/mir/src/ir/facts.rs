//! What the input promises about an instruction, beyond what its operation does.
//!
//! ```text
//! %sum: i32 = add nsw %a, %b
//! store i32 align=4 tbaa=2 %p, %sum
//! ```
//!
//! Code is right without any of these facts, so forgetting one is always safe. Facts are stated for
//! one operation on certain operands. A pass that changes either leaves the instruction with no facts,
//! and must [state](FactTable::state) again those that it knows to hold. Only
//! [replacing](super::Values::replace) a value with an equal one keeps them.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};

use super::{AccessTag, AliasScope, Inst, ScopeList};

flags! {
    /// If a promise about operands or results is broken, the result is poison.
    pub struct Flags: u16 {
        /// The result does not wrap as a signed number.
        NO_SIGNED_WRAP = 0 "nsw",
        NO_UNSIGNED_WRAP = 1 "nuw",
        /// A division has no remainder, or a shift loses only zeros.
        EXACT = 2 "exact",
        /// No bit is set in both operands of an `or`.
        DISJOINT = 3 "disjoint",
        /// The operand of an unsigned conversion is not negative.
        NOT_NEGATIVE = 4 "nneg",
        /// The operands of a comparison have the same sign.
        SAME_SIGN = 5 "samesign",
        /// The sum is an address in the same object as the first operand.
        IN_BOUNDS = 6 "inbounds",
        /// The memory that a load reads never changes.
        INVARIANT = 7 "invariant",

        NO_NANS = 8 "nnan",
        NO_INFINITIES = 9 "ninf",
        NO_SIGNED_ZEROS = 10 "nsz",
        /// A division may multiply by the reciprocal.
        RECIPROCAL = 11 "arcp",
        /// The operation may be fused with another.
        CONTRACT = 12 "contract",
        /// A function of the maths library may be approximated.
        APPROXIMATE = 13 "afn",
        REASSOCIATE = 14 "reassoc",
    }
}

impl Flags {
    /// All that floating-point operations may have.
    pub const FAST_MATH: Flags = Flags::from_bits_truncate(!0 << 8);
}

/// Links the stores of one assignment of the source to its [records](super::Link).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssignmentId(u32);
entity_impl!(AssignmentId, "");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub flags: Flags,
    /// The type by which memory is accessed.
    pub tag: Option<AccessTag>,
    /// The scopes that the access belongs to: LLVM's `!alias.scope`.
    pub scopes: PackedOption<ScopeList>,
    /// The scopes whose accesses it does not overlap: LLVM's `!noalias`.
    pub disjoint_scopes: PackedOption<ScopeList>,
    pub assignment: PackedOption<AssignmentId>,
}

impl From<Flags> for Facts {
    fn from(flags: Flags) -> Self {
        Facts { flags, ..Facts::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FactsId(u32);
entity_impl!(FactsId, "facts");

/// The facts of one function's instructions. An instruction holds only an index into it.
#[derive(Clone, Debug)]
pub struct FactTable<Op> {
    /// Each with the operation that it was stated for.
    entries: PrimaryMap<FactsId, (Op, Facts)>,
    pub scope_lists: PrimaryMap<ScopeList, Vec<AliasScope>>,
}

impl<Op> Default for FactTable<Op> {
    fn default() -> Self {
        FactTable { entries: PrimaryMap::new(), scope_lists: PrimaryMap::new() }
    }
}

impl<Op: Copy + PartialEq> FactTable<Op> {
    #[inline]
    pub fn of(&self, inst: &Inst<Op>) -> Facts {
        match inst.facts.expand().map(|id| &self.entries[id]) {
            Some(&(op, facts)) if op == inst.op => facts,
            _ => Facts::default(),
        }
    }

    /// Makes room for the facts of `count` more instructions.
    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
    }

    /// Takes the flags from every instruction.
    pub fn forget_flags(&mut self) {
        self.entries.values_mut().for_each(|(_, facts)| facts.flags = Flags::empty());
    }

    /// Takes from every access its type, which only its own module knows.
    pub fn forget_tags(&mut self) {
        self.entries.values_mut().for_each(|(_, facts)| facts.tag = None);
    }

    /// Makes `facts` all that is known about `inst`.
    #[inline]
    pub fn state(&mut self, inst: &mut Inst<Op>, facts: Facts) {
        let is_empty = facts == Facts::default();
        inst.facts = (!is_empty).then(|| self.entries.push((inst.op, facts))).into();
    }
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;

    use super::*;
    use crate::ir::{Provenance, Value};

    fn stated() -> (FactTable<char>, Inst<char>) {
        let [a, b, sum] = [0, 1, 2].map(Value::new);
        let mut inst = Inst::new('+', &[sum], &[a, b], Provenance::default());
        let mut table = FactTable::default();
        table.state(&mut inst, Flags::NO_SIGNED_WRAP.into());
        (table, inst)
    }

    #[test]
    fn a_moved_copy_keeps_its_facts() {
        let (table, inst) = stated();
        let mut copy = inst.clone();
        copy.from = copy.from.moved();
        assert_eq!(table.of(&copy).flags, Flags::NO_SIGNED_WRAP);
    }

    #[test]
    fn every_rewrite_forgets_them() {
        let rewrites: [fn(&mut Inst<char>); 5] = [
            |inst| inst.op = '-',
            |inst| *inst = inst.clone().with_op('+'),
            |inst| inst.args_mut()[1] = Value::new(3).into(),
            |inst| inst.results_mut()[0] = Value::new(3).into(),
            |inst| inst.operands_mut().swap(1, 2),
        ];
        for rewrite in rewrites {
            let (table, mut inst) = stated();
            rewrite(&mut inst);
            assert_eq!(table.of(&inst), Facts::default());
        }
    }
}
