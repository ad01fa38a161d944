//! `fix-irreducible`: gives each cycle with several entries a single one, a block that dispatches on
//! a number. No code is duplicated, and the function stays in SSA form: the entries' parameters move
//! to the new block, which dominates all that they did. No entry dominates another, so they can share
//! parameters, and an edge passes about as many arguments as it did.
//!
//! ```text
//! s: br_if %c -> a, b          s: br_if %c -> d(0), d(1)
//! a: br -> b             =>    d(%n): br_table %n -> b, a
//! b: br -> a                   a: br -> d(1)
//!                              b: br -> d(0)
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::analysis::{Cfg, Loops};
use crate::ir::{Block, Edge, Operand, Provenance, Type, Value};
use crate::pass::Context;
use crate::wasm::{Function, Inst, Op};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let cfg = Cfg::new(function);
    if Loops::new(&cfg).is_reducible() {
        return Ok(());
    }
    let mut finder = CycleFinder::default();
    // Each region is the inside of a cycle, without the block that all its rounds pass through.
    let mut regions = vec![cfg.order().to_vec()];
    while let Some(region) = regions.pop() {
        for mut cycle in finder.cycles(function, &region) {
            cycle.sort_unstable_by_key(|&block| cfg.rank(block));
            let is_inside =
                |block| cycle.binary_search_by_key(&cfg.rank(block), |&b| cfg.rank(b)).is_ok();
            let is_entry =
                |&block: &Block| !cfg.predecessors(block).iter().all(|&source| is_inside(source));
            let entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
            if let [header] = entries[..] {
                cycle.retain(|&block| block != header);
            } else {
                cx.count("irreducible cycles", 1);
                add_dispatch(function, &cfg, &entries);
            }
            regions.push(cycle);
        }
    }
    function.apply_replacements();
    Ok(())
}

/// Leads every edge into `entries` through one new block.
fn add_dispatch(function: &mut Function, cfg: &Cfg, entries: &[Block]) {
    let dispatch = function.new_block();
    function.layout.push(dispatch);
    let selector = function.values.fresh(Type::I32);
    let mut params = vec![selector.into()];
    // The number of each entry, and which of the parameters are its own.
    let mut routes = FxHashMap::<Block, (u64, Vec<usize>)>::default();
    let mut shared = FxHashMap::default();
    for (number, &entry) in (0..).zip(entries) {
        routes.insert(entry, (number, move_params(function, entry, &mut params, &mut shared)));
    }
    let unused: Vec<Value> = params
        .iter()
        .map(|param| function.values.undefined(function.values.ty(param.value)))
        .collect();

    let mut sources: Vec<Block> =
        entries.iter().flat_map(|&entry| cfg.predecessors(entry)).copied().collect();
    sources.sort_unstable();
    sources.dedup();
    for source in sources {
        let is_table =
            function.blocks[source].insts.last().is_some_and(|inst| inst.op == Op::BranchTable);
        let mut forwarders = FxHashMap::default();
        let mut edges = std::mem::take(&mut function.blocks[source].edges);
        for edge in &mut edges {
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

    let block = &mut function.blocks[dispatch];
    block.params = params;
    block.insts.push(Inst::consuming(Op::BranchTable, &[selector], Provenance::default()));
    block.edges = entries.iter().map(|&entry| entry.into()).collect();
    block.edges.rotate_right(1);
}

/// Moves an entry's parameters to `params`, and gives their indices there. `shared` has the index of
/// the first, second and so on of each type.
fn move_params(
    function: &mut Function,
    entry: Block,
    params: &mut Vec<Operand>,
    shared: &mut FxHashMap<(Type, u32), usize>,
) -> Vec<usize> {
    let mut counts = FxHashMap::<Type, u32>::default();
    let own = std::mem::take(&mut function.blocks[entry].params);
    let share = |param: Operand| {
        let ty = function.values.ty(param.value);
        let nth = *counts.entry(ty).and_modify(|count| *count += 1).or_default();
        let index = *shared.entry((ty, nth)).or_insert(params.len());
        match params.get(index) {
            Some(earlier) => function.values.replace(param.value, earlier.value),
            None => params.push(param),
        }
        index
    };
    own.into_iter().map(share).collect()
}

/// Finds strongly connected components, by Gabow's path-based search.
#[derive(Default)]
struct CycleFinder {
    states: SecondaryMap<Block, State>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Outside the region, or in a component that is complete.
    #[default]
    Done,
    Unvisited,
    /// At this index in the list of blocks whose component is not known yet.
    Open(usize),
}

impl CycleFinder {
    /// The components of several blocks that lie within `region`.
    fn cycles(&mut self, function: &Function, region: &[Block]) -> Vec<Vec<Block>> {
        region.iter().for_each(|&block| self.states[block] = State::Unvisited);
        let (mut cycles, mut open, mut roots) = (Vec::new(), Vec::new(), Vec::new());
        let mut path = Vec::new();
        for &start in region {
            let mut next = Some(start);
            loop {
                match next.map(|block| (block, self.states[block])) {
                    Some((block, State::Unvisited)) => {
                        self.states[block] = State::Open(open.len());
                        roots.push(open.len());
                        path.push((open.len(), function.blocks[block].successors()));
                        open.push(block);
                    }
                    Some((_, State::Open(index))) => {
                        while roots.pop_if(|root| *root > index).is_some() {}
                    }
                    Some((_, State::Done)) => {}
                    None => {
                        if let Some((index, _)) = path.pop()
                            && roots.pop_if(|root| *root == index).is_some()
                        {
                            open[index..]
                                .iter()
                                .for_each(|&block| self.states[block] = State::Done);
                            cycles.extend((open.len() > index + 1).then(|| open[index..].to_vec()));
                            open.truncate(index);
                        }
                    }
                }
                let Some((_, successors)) = path.last_mut() else { break };
                next = successors.next();
            }
        }
        cycles
    }
}
