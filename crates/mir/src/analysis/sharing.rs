//! Which values share a place: at once, because an edge passes one to the other, or in turn.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Lifetime, Lifetimes, Partition};
use crate::ir::{Function, Value};

/// No function with fewer edge arguments than this is crowded.
const FEW_ARGUMENTS: usize = 256;

/// An argument that is passed this many times is worth more care than the others.
pub const REPEATED: u32 = 4;

/// Whether edges pass more arguments than there are instructions. The copies for them could then
/// outweigh all the other code.
pub fn is_crowded<Op>(function: &Function<Op>) -> bool {
    let edges = function.layout.iter().flat_map(|&block| &function.blocks[block].edges);
    let count: usize = edges.map(|edge| edge.args.len()).sum();
    count >= FEW_ARGUMENTS && count > function.inst_count()
}

/// The values that edges pass to one another. Only those of one class can be in one web.
pub fn classes<Op>(function: &Function<Op>) -> Partition<Value> {
    let mut classes = Partition::default();
    passed(function).for_each(|(param, arg)| classes.join(param, arg));
    classes
}

/// Each parameter with each of its arguments that is no immediate, later edges first.
pub fn passed<Op>(function: &Function<Op>) -> impl Iterator<Item = (Value, Value)> {
    let edges = function.layout.iter().rev().flat_map(|&block| &function.blocks[block].edges);
    let pairs = edges.flat_map(|edge| {
        function.blocks[edge.target].param_values().zip(edge.args.iter().copied())
    });
    pairs.filter(|&(_, arg)| !function.values.is_immediate(arg))
}

/// Sets of values that are never live at the same time, each under one of them, its leader.
pub struct Webs<'a> {
    own: &'a Lifetimes,
    sets: Partition<Value>,
    /// By leader, for the webs of more than one value.
    joined: FxHashMap<Value, Lifetime>,
}

impl<'a> Webs<'a> {
    /// At first each value is alone.
    pub fn new(own: &'a Lifetimes) -> Self {
        Webs { own, sets: Partition::default(), joined: FxHashMap::default() }
    }

    pub fn leader(&mut self, value: Value) -> Value {
        self.sets.leader(value)
    }

    pub fn lifetime(&self, leader: Value) -> &Lifetime {
        self.joined.get(&leader).unwrap_or(&self.own.values[leader])
    }

    /// Puts a parameter that is used in one web with its argument, if their webs do not overlap.
    pub fn coalesce(&mut self, param: Value, arg: Value) {
        let (a, b) = (self.leader(param), self.leader(arg));
        let is_used = self.own.values[param].hull().is_some();
        if is_used && a != b && !self.lifetime(a).overlaps(self.lifetime(b)) {
            let [mut whole, part] = [a, b].map(|leader| {
                self.joined.remove(&leader).unwrap_or_else(|| self.own.values[leader].clone())
            });
            whole.absorb(part);
            self.joined.insert(a, whole);
            self.sets.join(a, b);
        }
    }

    /// Coalesces along every edge, but not the values that must `stay_alone`. Later edges go first,
    /// so that a loop's back edge has the first claim on its header's parameters.
    pub fn coalesce_all<Op>(
        &mut self,
        function: &Function<Op>,
        stay_alone: impl Fn(Value) -> bool,
    ) {
        self.coalesce_crowded(function, &stay_alone);
        let pairs = passed(function).filter(|&(param, arg)| !stay_alone(param) && !stay_alone(arg));
        pairs.for_each(|(param, arg)| self.coalesce(param, arg));
    }

    /// In a [crowded](is_crowded) function, gives the first claims to the pairs whose loss would cost
    /// a copy on many edges. Parameters that are passed to each other come first, since two webs of
    /// those that grew apart would meet on many edges. Then come the pairs that are repeated most.
    pub fn coalesce_crowded<Op>(
        &mut self,
        function: &Function<Op>,
        stay_alone: impl Fn(Value) -> bool,
    ) {
        if !is_crowded(function) {
            return;
        }
        let mut is_param = function.value_map::<bool>();
        let params = function.layout[1..].iter().flat_map(|&block| &function.blocks[block].params);
        params.for_each(|param| is_param[param.value] = true);
        // Each pair with how many of its parameter's edges in a row pass it.
        let mut pairs = Vec::<((Value, Value), u32)>::new();
        let mut latest = function.value_map::<Option<usize>>();
        for pair @ (param, _) in passed(function) {
            match latest[param].filter(|&index| pairs[index].0 == pair) {
                Some(index) => pairs[index].1 += 1,
                None => {
                    latest[param] = Some(pairs.len());
                    pairs.push((pair, 1));
                }
            }
        }
        pairs.retain(|&((param, arg), count)| {
            (is_param[arg] || count >= REPEATED) && !stay_alone(param) && !stay_alone(arg)
        });
        pairs.sort_by_key(|&((_, arg), count)| Reverse((is_param[arg], count)));
        pairs.into_iter().for_each(|((param, arg), _)| self.coalesce(param, arg));
    }
}

/// Numbered places of one kind, which leave dead values to lie.
#[derive(Default)]
pub struct Pool {
    /// When the content of each place dies, and its number.
    deaths: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Pool {
    /// A place for `span`, which starts no earlier than any before it: a new one or, if it
    /// `may_reuse`, the one whose content died longest ago.
    pub fn take(&mut self, span: &Range<u32>, may_reuse: bool) -> u32 {
        let number = match self.deaths.peek() {
            Some(&Reverse((death, number))) if may_reuse && death <= span.start => {
                self.deaths.pop();
                number
            }
            _ => self.count(),
        };
        self.deaths.push(Reverse((span.end, number)));
        number
    }

    pub fn count(&self) -> u32 {
        self.deaths.len() as u32
    }
}
