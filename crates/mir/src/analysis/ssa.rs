//! Where block parameters must go, to bring something that is defined in several places into SSA
//! form: at its iterated dominance frontier, as in Cytron and others' construction.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap, entity_impl};

use super::{Cfg, Dominators, Groups};
use crate::ir::Block;

/// Anything that is defined in several places. It need not be a variable of the source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable);

/// The blocks that define and read each variable. A block's accesses come together, and in order.
#[derive(Default)]
pub struct Accesses {
    definitions: Vec<(Variable, Block)>,
    /// Only reads of what some other block, or an earlier run of this one, has defined.
    reads: Vec<(Variable, Block)>,
    last_defined: SecondaryMap<Variable, PackedOption<Block>>,
}

/// A block where different definitions of a variable meet.
#[derive(Clone, Copy)]
pub struct Join {
    pub variable: Variable,
    /// Whether something reads the variable from there, so that it needs a parameter.
    pub is_live: bool,
}

pub struct Joins {
    /// In order of variable.
    pub found: Vec<(Block, Join)>,
    /// How many variables were dealt with before the budget ran out.
    pub complete: usize,
    /// How much of the budget that took.
    pub steps: usize,
}

impl Accesses {
    pub fn define(&mut self, variable: Variable, block: Block) {
        if self.last_defined[variable].expand() != Some(block) {
            self.last_defined[variable] = block.into();
            self.definitions.push((variable, block));
        }
    }

    pub fn read(&mut self, variable: Variable, block: Block) {
        if self.last_defined[variable].expand() != Some(block) {
            self.reads.push((variable, block));
        }
    }

    /// The live joins of `count` variables, as far as `budget` steps go.
    pub fn live_joins(&self, count: usize, cfg: &Cfg, tree: &Dominators, budget: usize) -> Joins {
        let mut joins = self.joins(count, cfg, tree, budget, |reads| !reads.is_empty());
        joins.found.retain(|(_, join)| join.is_live);
        joins
    }

    /// The same, with the joins that nothing reads.
    pub fn all_joins(&self, count: usize, cfg: &Cfg, tree: &Dominators, budget: usize) -> Joins {
        self.joins(count, cfg, tree, budget, |_| true)
    }

    fn joins(
        &self,
        count: usize,
        cfg: &Cfg,
        tree: &Dominators,
        budget: usize,
        matters: impl Fn(&[Block]) -> bool,
    ) -> Joins {
        let mut joins = Joins { found: Vec::new(), complete: 0, steps: 0 };
        let Some(frontiers) = frontiers(cfg, tree, budget) else { return joins };
        let definitions = Groups::new(count, &self.definitions);
        let reads = Groups::new(count, &self.reads);
        // Each mark holds the last variable for which it was set.
        let mut marks = cfg.block_map::<Marks>();
        let mut pending = Vec::new();
        for variable in (0..count).map(Variable::new) {
            let (mark, first) = (PackedOption::from(variable), joins.found.len());
            if matters(&reads[variable]) {
                pending.extend(&definitions[variable]);
            }
            pending.iter().for_each(|&block| marks[block].defines = mark);
            while let Some(block) = pending.pop() {
                for &join in &frontiers[block] {
                    joins.steps += 1;
                    if std::mem::replace(&mut marks[join].joins, mark) != mark {
                        joins.found.push((join, Join { variable, is_live: false }));
                        pending.push(join);
                    }
                }
            }
            if joins.found.len() > first {
                pending.extend(&reads[variable]);
            }
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut marks[block].is_live, mark) != mark {
                    let sources = cfg.predecessors(block);
                    joins.steps += sources.len();
                    pending.extend(sources.iter().filter(|&&source| marks[source].defines != mark));
                }
            }
            for (block, join) in &mut joins.found[first..] {
                join.is_live = marks[*block].is_live == mark;
            }
            if joins.steps > budget {
                joins.found.truncate(first);
                break;
            }
            joins.complete += 1;
        }
        joins
    }
}

#[derive(Clone, Copy, Default)]
struct Marks {
    defines: PackedOption<Variable>,
    joins: PackedOption<Variable>,
    is_live: PackedOption<Variable>,
}

/// The blocks at which each block's dominance ends. None if there are more than `budget` in all.
fn frontiers(cfg: &Cfg, tree: &Dominators, budget: usize) -> Option<Groups<Block, Block>> {
    let mut pairs = Vec::new();
    let mut last = cfg.block_map::<PackedOption<Block>>();
    for &join in cfg.order() {
        for &source in cfg.predecessors(join) {
            let mut above = Some(source);
            while let Some(block) = above.filter(|_| above != tree.parent(join))
                && std::mem::replace(&mut last[block], join.into()) != join.into()
            {
                pairs.push((block, join));
                above = tree.parent(block);
            }
        }
        if pairs.len() > budget {
            return None;
        }
    }
    Some(Groups::new(last.values().len(), &pairs))
}
