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
use smallvec::{SmallVec, smallvec};

use super::assignments::{Action, Assignments, Binding, BindingId, Part};
use super::budget::Budget;
use super::names::{Name, Names};
use super::shared_map::{Forest, Memo, SharedMap};
use crate::analysis::{Cfg, Groups};
use crate::ir::{Block, Function};

/// On the edges from a block to `target`, `name` takes the value of `argument`.
#[derive(Clone, Copy)]
pub struct Join {
    pub target: Block,
    pub name: Name,
    pub argument: Name,
}

/// The joins on the edges out of each block, in order of target.
pub struct Joins(Groups<Block, Join>);

impl Joins {
    pub fn out_of(&self, source: Block) -> &[Join] {
        &self.0[source]
    }

    pub fn on(&self, source: Block, target: Block) -> impl Iterator<Item = &Join> {
        let joins = self.out_of(source);
        let first = joins.partition_point(|join| join.target < target);
        joins[first..].iter().take_while(move |join| join.target == target)
    }
}

pub struct Variables {
    pub forest: Forest,
    /// From parts to bindings, at the start of each block.
    pub entering: SecondaryMap<Block, SharedMap>,
    /// The parts that each block joins, unless it enters with no binding for them.
    pub joined: SecondaryMap<Block, Joined>,
    pub joins: Joins,
}

/// Parts, each with the binding that stands for its join.
pub type Joined = SmallVec<[(Part, BindingId); 2]>;

pub fn solve<Op>(
    function: &Function<Op>,
    cfg: &Cfg,
    budget: &Budget,
    assignments: &mut Assignments,
    names: &mut Names<'_>,
) -> Option<Variables> {
    let mut forest = Forest::new(assignments.parts.len(), 4 * function.layout.len());
    let mut entering = function.block_map();
    let mut leaving = function.block_map::<Option<SharedMap>>();
    let (joined, bindings) = (function.block_map(), FxHashMap::default());
    let mut joiner = Joiner { cfg, budget, assignments, names, joined, bindings };
    cfg.iterate(|block, due| {
        if budget.is_spent() {
            return;
        }
        let incoming = cfg.predecessors(block).iter().filter_map(|&source| leaving[source]);
        entering[block] = joiner.meet(&mut forest, block, cfg.rank(block), incoming);
        let (assignments, mut state) = (&*joiner.assignments, entering[block].draft(&forest));
        for &(_, action) in assignments.actions(block) {
            if let Action::Assign(part, binding) = action {
                assignments.overlapping(part).for_each(|other| state.set(&mut forest, other, 0));
                state.set(&mut forest, part, binding.map_or(0, u32::from));
            }
        }
        let state = state.snapshot(&forest);
        let looked_at = assignments.actions(block).len() + joiner.joined[block].len();
        budget.spend(1 + looked_at + forest.take_steps());
        if leaving[block].is_none_or(|old| !forest.are_equal(old, state)) {
            leaving[block] = Some(state);
            function.blocks[block].successors().for_each(|next| due.add(next));
        }
    });

    if budget.is_spent() {
        return None;
    }
    let operand = |state: SharedMap, part| {
        let binding = BindingId::new(state.get(&forest, part))?;
        Some(joiner.assignments.binding(binding).operands[0].0)
    };
    let mut joins = Vec::new();
    for (target, parts) in joiner.joined.iter() {
        for &(part, _) in parts {
            let Some(name) = operand(entering[target], part) else { continue };
            for sources in cfg.predecessors(target).chunk_by(|a, b| a == b) {
                if let Some(argument) = leaving[sources[0]].and_then(|state| operand(state, part)) {
                    joins.push((sources[0], Join { target, name, argument }));
                }
            }
        }
    }
    let joins = Joins(Groups::new(function.blocks.len(), &joins));
    Some(Variables { entering, joined: joiner.joined, joins, forest })
}

struct Joiner<'a, 'b> {
    cfg: &'a Cfg,
    budget: &'a Budget,
    assignments: &'a mut Assignments,
    names: &'a mut Names<'b>,
    /// The parts that each block has ever joined. They stay joined, so that the iteration ends.
    joined: SecondaryMap<Block, Joined>,
    bindings: FxHashMap<(Block, Part), BindingId>,
}

impl Joiner<'_, '_> {
    fn meet(
        &mut self,
        forest: &mut Forest,
        block: Block,
        rank: u32,
        mut incoming: impl Iterator<Item = SharedMap>,
    ) -> SharedMap {
        let mut previous = incoming.next().unwrap_or_default();
        let in_scope = forest.without_keys_below(previous, self.assignments.parts_over_by(rank));
        let mut state = in_scope.draft(forest);
        let is_first = |&&(index, action): &&_| index == 0 && !matches!(action, Action::Stop);
        for &(_, action) in self.assignments.actions(block).iter().take_while(is_first) {
            if let Action::Assign(part, _) = action {
                state.set(forest, part, 0);
            }
        }
        for &(part, binding) in &self.joined[block] {
            if state.get(forest, part) != 0 {
                state.set(forest, part, binding.get());
            }
        }
        // Neighbours differ less from each other than from the state, which has lost more.
        incoming.fold(state.snapshot(forest), |state, next| {
            let neighbours = (std::mem::replace(&mut previous, next), next);
            forest.meet(state, neighbours, &mut Memo::default(), |part, ours, theirs| {
                self.budget.spend(1);
                let both = BindingId::new(ours).zip(BindingId::new(theirs));
                let joined = both.and_then(|(ours, theirs)| self.join(block, part, ours, theirs));
                joined.map_or(0, u32::from)
            })
        })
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
        if let Some(&known) = self.bindings.get(&(block, part)) {
            return Some(known);
        }
        if !self.budget.admit_join(self.cfg.predecessors(block).len()) {
            self.assignments.is_partial = true;
            return None;
        }
        let (expression, operands) =
            (ours.expression.clone(), smallvec![(self.names.add(ty, None), bits)]);
        let binding = self.assignments.add_binding(Binding { expression, operands });
        self.joined[block].push((part, binding));
        self.bindings.insert((block, part), binding);
        Some(binding)
    }
}
