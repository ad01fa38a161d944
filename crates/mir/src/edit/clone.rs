//! Copying a region of blocks, and repairing SSA form after it.
//!
//! ```text
//! a: jump -> r                  a: jump -> r             b: jump -> s
//! b: jump -> r                  r: %x = load %p          s: %y = load %p
//! r: %x = load %p         =>       #assign !v = %x          #assign !v = %y
//!    #assign !v = %x               jump -> c(%x)            jump -> c(%y)
//!    jump -> c                  c(%z): return %z
//! c: return %x
//! ```
//!
//! Records never cause a new parameter, or code would depend on debug info. So a later record loses
//! its value if that was copied and the code no longer needs it.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::rename::{Names, Renamer};
use crate::analysis::{Cfg, Uses};
use crate::ir::{Block, Facts, Function, Opcode, Value};

/// A region and its copy, between [`Function::clone_region`] and [`Copies::repair`].
#[must_use = "the function is not in SSA form until it is repaired"]
pub struct Copies {
    region: Vec<Block>,
    blocks: FxHashMap<Block, Block>,
    values: Names,
    /// The keys of `values`.
    copied: FxHashSet<Value>,
    defined: FxHashSet<Value>,
}

impl<Op: Opcode> Function<Op> {
    /// Copies `region` to the end of the layout. Edges from outside may lead only to its first block.
    ///
    /// Nothing leads to the copy yet. The caller redirects some edges, and then
    /// [repairs](Copies::repair) the function. Both steps take time in proportion to the function.
    pub fn clone_region(&mut self, region: &[Block]) -> Copies {
        let blocks: FxHashMap<_, _> = region.iter().map(|&it| (it, self.new_block())).collect();
        let originals = || region.iter().flat_map(|&block| self.blocks[block].definitions());
        let (copied, mut values) = (originals().collect::<FxHashSet<_>>(), Names::default());
        for original in originals() {
            let copy = self.values.fresh(self.values.ty(original));
            self.values.set_origin(copy, self.values.origin(original));
            values.insert(original, copy);
        }
        let defined = self.layout.iter().flat_map(|&block| self.blocks[block].definitions());
        let defined: FxHashSet<_> = defined.collect();

        for original in region {
            let mut copy = self.blocks[*original].clone();
            copy.params.iter_mut().for_each(|param| param.value = values[&param.value]);
            for inst in &mut copy.insts {
                // A scope speaks of one run of the region, and the copy is another run.
                let (scopes, disjoint_scopes) = Default::default();
                let facts = Facts { scopes, disjoint_scopes, ..self.facts.of(inst) };
                inst.results_mut().iter_mut().for_each(|it| it.value = values[&it.value]);
                self.facts.state(inst, facts);
            }
            for edge in &mut copy.edges {
                edge.target = blocks.get(&edge.target).copied().unwrap_or(edge.target);
            }
            let (copied, defined) = (&copied, &defined);
            Renamer { values: &mut self.values, copied, defined, names: &values }.block(&mut copy);
            self.blocks[blocks[original]] = copy;
            self.layout.push(blocks[original]);
        }
        Copies { region: region.into(), blocks, values, copied, defined }
    }
}

impl Copies {
    /// The copy of a block of the region.
    pub fn of(&self, original: Block) -> Block {
        self.blocks[&original]
    }

    /// Brings each value and its copy together for the code after the region. `uses` is from before
    /// the region was copied.
    ///
    /// `spend` is told how many blocks each value passes through, and may give up. The function is
    /// then of no further use.
    pub fn repair<Op, E>(
        self,
        function: &mut Function<Op>,
        uses: &Uses,
        mut spend: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let cfg = Cfg::new(function);
        let mut definitions = Vec::new();
        for &block in &self.region {
            definitions.extend(function.blocks[block].definitions().map(|value| (block, value)));
        }
        let mut names = SecondaryMap::<Block, Names>::new();
        for (block, value) in definitions {
            let ends = [(block, value), (self.of(block), self.values[&value])];
            let later = uses.blocks(value).filter(|user| !self.blocks.contains_key(user));
            let live = cfg.live_in(later, |block| ends.iter().any(|&(end, _)| end == block));
            spend(live.len())?;
            join(function, &cfg, ends, &live, &mut names);
        }
        let is_after_copy = self.reached_from_copy(function);
        for &block in &function.layout {
            if is_after_copy.contains(block) || !names[block].is_empty() {
                let (copied, defined) = (&self.copied, &self.defined);
                Renamer { values: &mut function.values, copied, defined, names: &names[block] }
                    .block(&mut function.blocks[block]);
            }
        }
        Ok(())
    }

    /// The blocks outside both regions at which the copy may have run more lately than the original.
    fn reached_from_copy<Op>(&self, function: &Function<Op>) -> EntitySet<Block> {
        let inside: FxHashSet<_> = self.region.iter().flat_map(|&it| [it, self.of(it)]).collect();
        let mut pending: Vec<_> = self.region.iter().map(|&block| self.of(block)).collect();
        let mut reached = EntitySet::new();
        while let Some(block) = pending.pop() {
            let outside = function.blocks[block].successors().filter(|&it| !inside.contains(&it));
            pending.extend(outside.filter(|&next| reached.insert(next)));
        }
        reached
    }
}

/// Brings a value and its copy, each with its block, to the blocks where the value is `live`. Each
/// of those with several predecessors gets a parameter. Notes what each block calls the value.
fn join<Op>(
    function: &mut Function<Op>,
    cfg: &Cfg,
    ends: [(Block, Value); 2],
    live: &[Block],
    names: &mut SecondaryMap<Block, Names>,
) {
    let [(_, value), _] = ends;
    let (mut at_exit, mut joins) = (FxHashMap::from_iter(ends), Vec::new());
    for &block in live {
        let name = match *cfg.predecessors(block) {
            [only] => at_exit[&only],
            _ => {
                let param = function.values.fresh(function.values.ty(value));
                function.blocks[block].params.push(param.into());
                joins.push(block);
                param
            }
        };
        at_exit.insert(block, name);
        names[block].insert(value, name);
    }
    let mut sources: Vec<_> = joins.iter().flat_map(|&join| cfg.predecessors(join)).collect();
    sources.sort_unstable();
    sources.dedup();
    let joins = FxHashSet::from_iter(joins);
    for source in sources {
        let edges = function.blocks[*source].edges.iter_mut();
        for edge in edges.filter(|edge| joins.contains(&edge.target)) {
            edge.args.push(at_exit[source]);
        }
    }
}
