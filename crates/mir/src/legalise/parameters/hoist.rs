//! Makes a copy once, before a run of edges that would each make it.
//!
//! An edge copies each argument that is a constant, or that cannot be coalesced with its parameter.
//! A thousand checks that jump to one clean-up would copy such an argument a thousand times. Here
//! the run gets a value of its own, which can be coalesced. That value is a parameter of a new block,
//! which takes over the terminator of the run's nearest common dominator.
//!
//! ```text
//!                                        a: jump -> n(0)
//! a: branch %x -> out(0), b              n(%zero): branch %x -> out(%zero), b
//! b: branch %y -> out(0), c        =>    b: branch %y -> out(%zero), c
//! c: branch %z -> out(%z), d             c: branch %z -> out(%z), d
//! ```
//!
//! The new value can only join a web that is not live there. A value that outlives its turn in a
//! web blocks it for those that follow. So where a web is blocked on many of its edges, each value
//! that it is passed often is left out of it, and is copied in for just its own run.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Dominators, Lifetimes, REPEATED, Webs, last_inst, lifetimes, passed};
use crate::generic::{Function, Inst, Op};
use crate::ir::{Block, BlockData, Edge, Provenance, Type, Value};
use crate::pass::Context;

/// A web is blocked if one in this many of its arguments is a copy that cannot be hoisted.
const BLOCKED: u32 = 4;

/// Edges that copy one value into one web, with none between them that passes that web another.
struct Run {
    /// The web's leader.
    web: Value,
    arg: Value,
    /// Each by its block, the index of its edge, and its own index there.
    uses: Vec<(Block, u32, u32)>,
    /// The nearest block that dominates them all.
    dominator: Block,
}

/// What becomes of the arguments, given some webs.
struct Survey {
    runs: Vec<Run>,
    /// How many times each value is passed.
    counts: SecondaryMap<Value, u32>,
    /// By leader, how many arguments each web takes, and how many of those are copied while it is live.
    taken: SecondaryMap<Value, u32>,
    blocked: SecondaryMap<Value, u32>,
}

pub fn run(cx: &Context<'_>, function: &mut Function) {
    let cfg = Cfg::new(function);
    let layout = std::mem::replace(&mut function.layout, cfg.order().into());
    let mut runs = runs(function, &cfg);
    runs.sort_by_key(|run| Reverse(run.uses.len()));

    // By dominator, the arguments and the parameters for its new block.
    let mut hoisted = SecondaryMap::<Block, Vec<(Value, Value)>>::new();
    let mut known = FxHashMap::default();
    for Run { web, arg, uses, dominator } in runs {
        let (first, param) = *known.entry((dominator, web)).or_insert_with(|| {
            *hoisted[dominator].push_mut((arg, function.values.fresh(function.values.ty(arg))))
        });
        if function.values.are_equal(first, arg) {
            cx.count("copies hoisted from edges", uses.len());
            for (block, edge, index) in uses {
                function.blocks[block].edges[edge as usize].args[index as usize] = param;
            }
        }
    }

    function.layout.clear();
    for block in layout {
        function.layout.push(block);
        if !hoisted[block].is_empty() {
            split_before_terminator(function, block, &hoisted[block]);
        }
    }
}

/// The runs that are worth a new value, whose webs are about those that the target will find.
fn runs(function: &Function, cfg: &Cfg) -> Vec<Run> {
    let (lifetimes, dominators) =
        (lifetimes(function, cfg, |_| true, last_inst), Dominators::new(cfg));
    let order = dominators.preorder();
    let mut webs = Webs::new(&lifetimes);
    webs.coalesce_all(function, |_| false);
    let first = Survey::new(function, order, &dominators, &lifetimes, &mut webs);

    let mut is_left_out = function.value_map::<bool>();
    for (param, arg) in passed(function).filter(|&(_, arg)| first.counts[arg] >= REPEATED) {
        let web = webs.leader(param);
        is_left_out[arg] |= BLOCKED * first.blocked[web] > first.taken[web];
    }
    if !is_left_out.values().any(|&it| it) {
        return first.runs;
    }
    let mut webs = Webs::new(&lifetimes);
    webs.coalesce_all(function, |value| is_left_out[value]);
    Survey::new(function, order, &dominators, &lifetimes, &mut webs).runs
}

impl Survey {
    /// `order` is a preorder of the dominator tree.
    fn new(
        function: &Function,
        order: &[Block],
        dominators: &Dominators,
        lifetimes: &Lifetimes,
        webs: &mut Webs,
    ) -> Self {
        let values = &function.values;
        let [mut counts, mut taken, mut blocked] = [(); 3].map(|()| function.value_map::<u32>());
        let is_live = |webs: &Webs, web, block| {
            let before_terminator = lifetimes.blocks[block].end - 1;
            webs.lifetime(web).end_after(before_terminator).is_some()
        };
        let (mut runs, mut path) = (Vec::<Run>::new(), Vec::new());
        // By leader, the index of the run that each web is in.
        let mut current = function.value_map::<Option<usize>>();
        for &block in order {
            while path.pop_if(|&mut above| !dominators.dominates(above, block)).is_some() {}
            path.push(block);
            for (number, edge) in (0..).zip(&function.blocks[block].edges) {
                let pairs = function.blocks[edge.target].param_values().zip(&edge.args);
                for (index, (param, &arg)) in (0..).zip(pairs) {
                    let (web, ty) = (webs.leader(param), values.ty(arg));
                    counts[arg] += 1;
                    taken[web] += 1;
                    let latest = current[web].take();
                    let is_free =
                        lifetimes.values[param].hull().is_none() || webs.leader(arg) == web;
                    // Wasm's legacy encoding has no place for an exception.
                    if is_free || ty != values.ty(web) || ty == Type::Exception || ty.is_reference()
                    {
                        continue;
                    }
                    if is_live(webs, web, block) {
                        blocked[web] += 1;
                        continue;
                    }
                    let same = latest.filter(|&run| values.are_equal(runs[run].arg, arg));
                    let run = *current[web].insert(same.unwrap_or_else(|| {
                        runs.push(Run { web, arg, uses: Vec::new(), dominator: block });
                        runs.len() - 1
                    }));
                    let Run { uses, dominator, .. } = &mut runs[run];
                    let common = path.partition_point(|&it| dominators.dominates(it, *dominator));
                    *dominator = path[common - 1];
                    uses.push((block, number, index));
                }
            }
        }
        runs.retain(|run| run.uses.len() >= REPEATED as usize);
        for run in runs.extract_if(.., |run| is_live(webs, run.web, run.dominator)) {
            blocked[run.web] += run.uses.len() as u32;
        }
        Survey { runs, counts, taken, blocked }
    }
}

/// Moves the terminator of `block` to a new block, to which it passes these arguments.
fn split_before_terminator(function: &mut Function, block: Block, pairs: &[(Value, Value)]) {
    let target = function.new_block();
    let data = &mut function.blocks[block];
    let rest = BlockData {
        params: pairs.iter().map(|&(_, param)| param.into()).collect(),
        insts: data.insts.split_off(data.insts.len() - 1),
        edges: std::mem::take(&mut data.edges),
        ..BlockData::default()
    };
    data.insts.push(Inst::bare(Op::Jump, Provenance::default()));
    data.edges.push(Edge { target, args: pairs.iter().map(|&(arg, _)| arg).collect() });
    function.blocks[target] = rest;
    function.layout.push(target);
}
