//! `fix-irreducible`: gives each cycle with several entries a single one, a block that dispatches on
//! a number. The edges from outside go through it, and so do those back to the first entry; the rest
//! of the cycle runs as it did. No code is duplicated, and the function stays in SSA form.
//!
//! ```text
//! s: br_if %c -> a, b          s: br_if %c -> d(0), d(1)
//! a: br -> b             =>    d(%n): br_table %n -> b, a
//! b: br -> a                   a: br -> b
//!                              b: br -> d(0)
//! ```
//!
//! No branch can lead to a pad, so none may be the entry of a cycle, even the only one. Such a pad
//! becomes a plain block, to which two new pads pass the exception: one inside, and one outside.
//! The legacy encoding cannot pass an exception on, so there a pad that uses its own is [peeled](super::peel).

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::cycles::{CycleFinder, Predecessors};
use super::peel::Peeler;
use crate::analysis::{Cfg, Loops, Partition, classes};
use crate::ir::{Block, Edge, Operand, Provenance, Type, Value};
use crate::pass::Context;
use crate::wasm::{Function, Inst, Op};
use crate::{Error, Result};

/// How deeply dispatches may nest. At this depth every edge to an entry goes through the dispatch,
/// which is slower to run but leaves no entry in an inner cycle.
const MAX_NESTING: u32 = 6;

/// How many parameters a dispatch may have before unrelated ones share, at the cost of copies. It
/// may also have twice as many as any one entry.
const MAX_UNSHARED: usize = 128;

/// A block is searched once for each cycle around it. These bound the total, which is enough for
/// 4,000 loops inside one another.
const STEPS_PER_BLOCK: usize = 64;
const SPARE_STEPS: usize = 1 << 24;

struct Fixer<'a> {
    function: &'a mut Function,
    predecessors: Predecessors,
    /// The values that edges pass to one another, which had best stay in one local.
    webs: Partition<Value>,
    /// In the legacy encoding, how often each value is used.
    legacy_uses: Option<SecondaryMap<Value, u32>>,
}

/// A pad that enters a cycle and cannot be split, with its sources outside that cycle.
struct Unsplit {
    pad: Block,
    outside: Vec<Block>,
}

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut cfg = Cfg::new(function);
    let mut budget = STEPS_PER_BLOCK * cfg.order().len() + SPARE_STEPS;
    let mut peeler = None;
    while !is_structurable(function, &cfg) {
        let Some(Unsplit { pad, outside }) =
            Fixer::new(cx, function, &cfg).fix(cx, &cfg, &mut budget)?
        else {
            break;
        };
        peeler.get_or_insert_with(|| Peeler::new(function)).peel(function, pad, &outside)?;
        cfg = Cfg::new(function);
    }
    Ok(())
}

/// Whether every cycle is a loop whose header a branch can lead to.
pub fn is_structurable(function: &Function, cfg: &Cfg) -> bool {
    let loops = Loops::new(cfg);
    let is_pad_header = |&block: &Block| loops.is_header(block) && function.blocks[block].is_pad();
    loops.is_reducible() && !cfg.order().iter().any(is_pad_header)
}

impl<'a> Fixer<'a> {
    fn new(cx: &Context<'_>, function: &'a mut Function, cfg: &Cfg) -> Self {
        let mut predecessors = cfg.block_map();
        cfg.order().iter().for_each(|&block| predecessors[block] = cfg.predecessors(block).into());
        let legacy_uses = cx.options.legacy_exceptions.then(|| function.use_counts());
        Fixer { predecessors, webs: classes(function), legacy_uses, function }
    }

    /// Fixes every cycle, or stops at a pad that must be peeled first.
    fn fix(mut self, cx: &Context<'_>, cfg: &Cfg, budget: &mut usize) -> Result<Option<Unsplit>> {
        let mut whole = cfg.order().to_vec();
        for &block in cfg.order() {
            if self.function.blocks[block].pad() == Some(block) {
                if !self.can_split(block) {
                    return Ok(Some(self.unsplit(block, |source| source == block)));
                }
                whole.push(self.split_pad(block, |source| source == block));
            }
        }
        let mut finder = CycleFinder::default();
        // Each region is the inside of a cycle, without the block that all its rounds pass through.
        // Its blocks are in reverse postorder, and then come the new ones.
        let mut regions = vec![(whole, 0)];
        // The number of the last cycle that each block was found in.
        let (mut homes, mut number) = (cfg.block_map::<u32>(), 0);
        while let Some((region, nesting)) = regions.pop() {
            *budget = budget.checked_sub(region.len()).ok_or_else(|| {
                Error::limit(
                    "loops are nested too deeply in a function with irreducible control flow",
                )
            })?;
            for mut cycle in finder.cycles(&self.predecessors, &region) {
                number += 1;
                cycle.iter().for_each(|&block| homes[block] = number);
                let is_entry = |&block: &Block| {
                    self.predecessors[block].iter().any(|&source| homes[source] != number)
                };
                let entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
                let mut pads = entries.clone();
                pads.retain(|&entry| self.function.blocks[entry].is_pad());
                if let Some(&pad) = pads.iter().find(|&&pad| !self.can_split(pad)) {
                    cx.count("pads that enter cycles", 1);
                    return Ok(Some(self.unsplit(pad, |source| homes[source] == number)));
                }
                for pad in pads {
                    cx.count("pads that enter cycles", 1);
                    let inner = self.split_pad(pad, |source| homes[source] == number);
                    homes[inner] = number;
                    cycle.push(inner);
                }
                if entries.len() > 1 {
                    cx.count("irreducible cycles", 1);
                    self.add_dispatch(&entries, |source, entry| {
                        homes[source] != number || entry == entries[0] || nesting == MAX_NESTING
                    });
                }
                cycle.retain(|&block| block != entries[0]);
                regions.push((cycle, MAX_NESTING.min(nesting + u32::from(entries.len() > 1))));
            }
        }
        Ok(None)
    }

    fn can_split(&self, pad: Block) -> bool {
        let mut exception = self.function.blocks[pad].insts[0].result_values();
        self.legacy_uses.as_ref().is_none_or(|uses| exception.all(|it| uses[it] == 0))
    }

    fn unsplit(&self, pad: Block, is_inside: impl Fn(Block) -> bool) -> Unsplit {
        let sources = self.predecessors[pad].iter().copied();
        Unsplit { pad, outside: sources.filter(|&source| !is_inside(source)).collect() }
    }

    /// Makes the exception a parameter of `pad`, unless the encoding is the legacy one. Gives the new
    /// pad for the sources that are inside.
    fn split_pad(&mut self, pad: Block, is_inside: impl Fn(Block) -> bool) -> Block {
        let catch = self.function.blocks[pad].insts.remove(0);
        let (inside, outside) = self.predecessors[pad].iter().partition(|&&it| is_inside(it));
        let new = [outside, inside].map(|sources| self.add_pad(pad, sources));
        if self.legacy_uses.is_none() {
            self.function.blocks[pad].params.extend(catch.results());
        }
        self.predecessors[pad] = new[..].into();
        new[1]
    }

    /// A pad that takes over the edges from `sources`, and passes on their arguments and the exception.
    fn add_pad(&mut self, target: Block, sources: Vec<Block>) -> Block {
        let Function { blocks, values, .. } = &mut *self.function;
        let mut edge = Edge::from(target);
        for param in blocks[target].param_values() {
            let own = values.fresh(values.ty(param));
            self.webs.join(param, own);
            edge.args.push(own);
        }
        let params = edge.args.iter().copied().map(Operand::from).collect();
        let exception = values.fresh(Type::Exception);
        edge.args.extend(self.legacy_uses.is_none().then_some(exception));
        let pad = self.function.forwarding_block(edge);
        let Function { layout, blocks, .. } = &mut *self.function;
        layout.push(pad);
        blocks[pad].params = params;
        let catch = Inst::new(Op::Catch, &[exception], &[] as &[Value], Provenance::default());
        blocks[pad].insts.insert(0, catch);
        for &source in &sources {
            blocks[source].edges.last_mut().into_iter().for_each(|edge| edge.target = pad);
        }
        self.predecessors[pad] = sources.into();
        pad
    }

    /// Leads the edges into `entries` that are `diverted`, by source and target, through a new block.
    fn add_dispatch(&mut self, entries: &[Block], diverted: impl Fn(Block, Block) -> bool) {
        let dispatch = self.function.new_block();
        self.function.layout.push(dispatch);
        let routes = self.fill_dispatch(dispatch, entries);
        let Function { blocks, values, .. } = &mut *self.function;
        let unused: Vec<Value> = blocks[dispatch]
            .param_values()
            .map(|param| values.undefined(values.ty(param)))
            .collect();

        let mut sources = Vec::<Block>::new();
        for &entry in entries {
            let predecessors = &mut self.predecessors[entry];
            sources.extend(predecessors.iter().filter(|&&source| diverted(source, entry)));
            predecessors.retain(|&mut source| !diverted(source, entry));
            predecessors.push(dispatch);
        }
        sources.sort_unstable();
        sources.dedup();
        let function = &mut *self.function;
        for source in sources {
            let is_table =
                function.blocks[source].insts.last().is_some_and(|it| it.op == Op::BranchTable);
            let mut forwarders = FxHashMap::default();
            let mut edges = std::mem::take(&mut function.blocks[source].edges);
            for edge in edges.iter_mut().filter(|edge| diverted(source, edge.target)) {
                let Some((number, own)) = routes.get(&edge.target) else { continue };
                let route = |function: &mut Function| {
                    let mut routed = Edge { target: dispatch, args: unused[..].into() };
                    routed.args[0] = function.values.constant(Type::I32, *number);
                    own.iter().zip(&edge.args).for_each(|(&index, &arg)| routed.args[index] = arg);
                    routed
                };
                // A table may name one target many times, and should set the number in one place.
                *edge = if is_table && edge.args.is_empty() {
                    Edge::from(*forwarders.entry(edge.target).or_insert_with(|| {
                        let routed = route(function);
                        let forwarder = function.forwarding_block(routed);
                        function.layout.push(forwarder);
                        forwarder
                    }))
                } else {
                    route(function)
                };
            }
            function.blocks[source].edges = edges;
        }
    }

    /// Makes `dispatch` lead to each entry. Gives each one's number, and the indices of the
    /// parameters that it is passed.
    fn fill_dispatch(
        &mut self,
        dispatch: Block,
        entries: &[Block],
    ) -> FxHashMap<Block, (u64, Vec<usize>)> {
        let Function { blocks, values, .. } = &mut *self.function;
        let widest = entries.iter().map(|&entry| blocks[entry].params.len()).max().unwrap_or(0);
        let most = MAX_UNSHARED + 2 * widest;
        let mut params = vec![values.fresh(Type::I32)];
        // The index of the first, second and so on of each web's parameters, or of each type's.
        let mut shared = FxHashMap::default();
        let (mut routes, mut edges) = (FxHashMap::default(), Vec::new());
        for (number, &entry) in (0..).zip(entries) {
            let mut counts = FxHashMap::<_, u32>::default();
            let share = |param| {
                let (ty, leader) = (values.ty(param), self.webs.leader(param));
                let is_apart = params.len() < most || shared.contains_key(&((ty, Some(leader)), 0));
                let kind = (ty, is_apart.then_some(leader));
                let nth = *counts.entry(kind).and_modify(|count| *count += 1).or_default();
                *shared.entry((kind, nth)).or_insert_with(|| {
                    params.push(values.fresh(ty));
                    self.webs.join(leader, params[params.len() - 1]);
                    params.len() - 1
                })
            };
            let own: Vec<usize> = blocks[entry].param_values().map(share).collect();
            edges.push(Edge {
                target: entry,
                args: own.iter().map(|&index| params[index]).collect(),
            });
            routes.insert(entry, (number, own));
        }
        edges.rotate_right(1);
        let block = &mut blocks[dispatch];
        block.insts.push(Inst::consuming(Op::BranchTable, &params[..1], Provenance::default()));
        (block.params, block.edges) =
            (params.into_iter().map(Operand::from).collect(), edges.into());
        routes
    }
}
