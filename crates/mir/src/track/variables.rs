//! Which binding each part of a variable has at the start of each block.
//!
//! The lattice, for one part at one block, from the top:
//!
//! 1. not reached yet;
//! 2. one binding, which every path brings;
//! 3. a *join*: the paths bring the same expression of different values;
//! 4. none.
//!
//! A join is a block parameter that the code does not have. It gets a name of its own, and is
//! wherever all the paths happen to have left their values in the same place.
//!
//! An assignment sets its part and clears those that overlap it. A block forgets the parts whose
//! scopes are over, and those that it assigns before its first instruction.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::assignments::{Action, Assignments, Binding, BindingId, Part};
use super::budget::Budget;
use super::names::{Name, Names};
use super::shared_map::SharedMap;
use crate::analysis::Cfg;
use crate::ir::{Block, Function};

/// On the edges from a block to `target`, `name` takes the value of `argument`.
#[derive(Clone, Copy)]
pub struct Join {
    pub target: Block,
    pub name: Name,
    pub argument: Name,
}

pub struct Variables {
    /// From parts to bindings, at the start of each block.
    pub entering: SecondaryMap<Block, SharedMap>,
    /// The parts that each block joins, unless it enters with no binding for them.
    pub joined: SecondaryMap<Block, Vec<Part>>,
    /// The joins on the edges out of each block, in order of target.
    pub joins: SecondaryMap<Block, Vec<Join>>,
}

/// Those of a block's joins that are on its edges to `target`.
pub fn joins_towards(joins: &[Join], target: Block) -> impl Iterator<Item = &Join> {
    let first = joins.partition_point(|join| join.target < target);
    joins[first..].iter().take_while(move |join| join.target == target)
}

pub fn solve<Op>(
    function: &Function<Op>,
    cfg: &Cfg,
    budget: &Budget,
    assignments: &mut Assignments,
    names: &mut Names<'_>,
) -> Option<Variables> {
    let empty = SharedMap::new(assignments.parts.len());
    let mut entering = SecondaryMap::with_default(empty.clone());
    let mut leaving = SecondaryMap::<Block, Option<SharedMap>>::new();
    let mut joiner = Joiner {
        budget,
        assignments,
        names,
        joined: SecondaryMap::new(),
        bindings: FxHashMap::default(),
    };
    cfg.iterate(|block, make_due| {
        if budget.is_spent() {
            return;
        }
        let incoming =
            cfg.predecessors(block).iter().filter_map(|&source| leaving[source].as_ref());
        let mut state =
            joiner.meet(block, cfg.rank(block), incoming).unwrap_or_else(|| empty.clone());
        entering[block] = state.clone();
        for &(_, action) in joiner.assignments.actions(block) {
            if let Action::Assign(part, binding) = action {
                joiner.assignments.overlapping(part).for_each(|other| state.set(other, 0));
                state.set(part, binding.map_or(0, u32::from));
            }
        }
        let mut has_changed = leaving[block].is_none();
        leaving[block].iter().for_each(|old| has_changed = old.differs_from(&state));
        budget.spend(1 + joiner.assignments.actions(block).len() + joiner.joined[block].len());
        if has_changed {
            leaving[block] = Some(state);
            function.blocks[block].successors().for_each(make_due);
        }
    });

    if budget.is_spent() {
        return None;
    }
    let operand = |state: &SharedMap, part| {
        Some(joiner.assignments.binding(BindingId::new(state.get(part))?).operands[0].0)
    };
    let mut joins = SecondaryMap::<Block, Vec<Join>>::new();
    for (target, parts) in joiner.joined.iter() {
        for &part in parts {
            let Some(name) = operand(&entering[target], part) else { continue };
            for sources in cfg.predecessors(target).chunk_by(|a, b| a == b) {
                let argument = leaving[sources[0]].as_ref().and_then(|state| operand(state, part));
                joins[sources[0]].extend(argument.map(|argument| Join { target, name, argument }));
            }
        }
    }
    Some(Variables { entering, joined: joiner.joined, joins })
}

struct Joiner<'a, 'b> {
    budget: &'a Budget,
    assignments: &'a mut Assignments,
    names: &'a mut Names<'b>,
    /// The parts that each block has ever joined. They stay joined, so that the iteration ends.
    joined: SecondaryMap<Block, Vec<Part>>,
    bindings: FxHashMap<(Block, Part), BindingId>,
}

impl Joiner<'_, '_> {
    fn meet<'s>(
        &mut self,
        block: Block,
        rank: u32,
        mut incoming: impl Iterator<Item = &'s SharedMap>,
    ) -> Option<SharedMap> {
        let mut previous = incoming.next()?;
        let mut state = previous.clone();
        state.clear_below(self.assignments.parts_over_by(rank));
        for &(_, action) in
            self.assignments.actions(block).iter().take_while(|&&(index, _)| index == 0)
        {
            if let Action::Assign(part, _) = action {
                state.set(part, 0);
            }
        }
        for &part in &self.joined[block] {
            if state.get(part) != 0 {
                state.set(part, self.bindings[&(block, part)].get());
            }
        }
        // Neighbours differ less from each other than from the state, which has lost more.
        for next in incoming {
            previous.differences(next, |part, _, theirs| {
                self.budget.spend(1);
                let both = BindingId::new(state.get(part)).zip(BindingId::new(theirs));
                let joined = both.and_then(|(ours, theirs)| self.join(block, part, ours, theirs));
                state.set(part, joined.map_or(0, u32::from));
            });
            previous = next;
        }
        Some(state)
    }

    fn join(
        &mut self,
        block: Block,
        part: Part,
        ours: BindingId,
        theirs: BindingId,
    ) -> Option<BindingId> {
        let (ours, theirs) = (self.assignments.binding(ours), self.assignments.binding(theirs));
        let (&[(name, bits)], &[(their_name, their_bits)]) =
            (&ours.operands[..], &theirs.operands[..])
        else {
            return None;
        };
        let ty = self.names.ty(name);
        if (&ours.expression, bits, ty)
            != (&theirs.expression, their_bits, self.names.ty(their_name))
        {
            return None;
        }
        let expression = ours.expression.clone();
        Some(*self.bindings.entry((block, part)).or_insert_with(|| {
            self.joined[block].push(part);
            self.assignments.add_binding(Binding {
                expression,
                operands: smallvec![(self.names.add(ty, None), bits)],
            })
        }))
    }
}
