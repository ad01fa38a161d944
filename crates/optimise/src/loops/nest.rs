//! A function's loops, with what every pass on them asks.

use std::iter::successors;

use varloc_mir::analysis::{Cfg, Dominators, Loops};
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Block, Edge};

/// A function whose loops are nested deeper is left alone, since each question climbs the nest.
const MAX_DEPTH: u32 = 24;

pub struct Nest {
    pub cfg: Cfg,
    pub tree: Dominators,
    pub loops: Loops,
    /// Outer ones first.
    pub headers: Vec<Block>,
}

impl Nest {
    /// None if there is no loop to work on.
    pub fn new(function: &Function) -> Option<Self> {
        // Most functions have no edge backwards in their layout, and so no cycle.
        let indices = function.layout_indices();
        let goes_back = |&block: &Block| {
            function.blocks[block].successors().any(|next| indices[next] <= indices[block])
        };
        if !function.layout.iter().any(goes_back) {
            return None;
        }
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg);
        let headers: Vec<_> =
            cfg.order().iter().copied().filter(|&it| loops.is_header(it)).collect();
        let deepest = headers.iter().map(|&header| loops.depth(header)).max()?;
        (deepest <= MAX_DEPTH).then(|| Nest { tree: Dominators::new(&cfg), cfg, loops, headers })
    }

    /// The same, after giving each loop a preheader: a block that only jumps, and is the one way in.
    pub fn with_preheaders(function: &mut Function) -> Option<Self> {
        let nest = Nest::new(function)?;
        let lacking =
            nest.headers.iter().filter(|&&header| nest.preheader(function, header).is_none());
        let lacking: Vec<_> =
            lacking.filter(|&&header| !function.blocks[header].is_pad()).collect();
        for &&header in &lacking {
            let params = function.blocks[header].params.clone();
            let args: Vec<_> = params
                .iter()
                .map(|it| function.values.fresh(function.values.ty(it.value)))
                .collect();
            let preheader =
                function.forwarding_block(Edge { target: header, args: args[..].into() });
            function.blocks[preheader].params = args.into_iter().map(Into::into).collect();
            function.layout.push(preheader);
            for source in nest.entries(header) {
                let edges = function.blocks[source].edges.iter_mut();
                edges.filter(|edge| edge.target == header).for_each(|edge| edge.target = preheader);
            }
        }
        if lacking.is_empty() { Some(nest) } else { Nest::new(function) }
    }

    pub fn preheader(&self, function: &Function, header: Block) -> Option<Block> {
        let mut entries = self.entries(header);
        let only = entries.next().filter(|_| entries.next().is_none())?;
        (function.blocks[only].insts.last()?.op == Op::Jump).then_some(only)
    }

    /// The blocks outside a loop that lead to its header, once for each edge.
    pub fn entries(&self, header: Block) -> impl Iterator<Item = Block> {
        let sources = self.cfg.predecessors(header).iter().copied();
        sources.filter(move |&source| !self.tree.dominates(header, source))
    }

    /// The blocks inside a loop that lead back to its header.
    pub fn latches(&self, header: Block) -> impl Iterator<Item = Block> {
        let sources = self.cfg.predecessors(header).iter().copied();
        sources.filter(move |&source| self.tree.dominates(header, source))
    }

    /// The headers of the loops that `block` is in, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        successors(self.loops.innermost(block), |&header| self.loops.enclosing(header))
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.around(block).any(|it| it == header)
    }
}
