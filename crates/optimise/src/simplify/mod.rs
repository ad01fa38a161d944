//! `simplify`: numbers values, rewrites them, forwards loads and decides branches, on one walk down
//! the dominator tree.
//!
//! It needs no unreachable block, and leaves none. Effects stay as they are, in their order. A value
//! is only ever replaced by an equal one, so records stay true without being looked at.
//!
//! ```text
//! store i32 %p, %a                store i32 %p, %a
//! %b = load i32 %p          =>    %d = shl %a, 2
//! %c = mul %b, 4                  return %d
//! return %c
//! ```
//!
//! `graph` holds what is known, and each other file has the rules for one kind of operation.

mod arithmetic;
mod bitwise;
mod branches;
mod compare;
mod convert;
mod floats;
mod graph;
mod latest;
mod loads;
mod pads;
mod ranges;
mod vectors;

use cranelift_entity::SecondaryMap;
use varloc_mir::analysis::{Cfg, Dominators};
use varloc_mir::generic::{CallKind, Function, Inst, Op, Ordering};
use varloc_mir::ir::{Block, Opcode, SideEffect, Value};

use self::graph::Graph;
use crate::analysis::Point;
use crate::pass::Context;

/// The edges into a block that have been passed and may be taken.
#[derive(Clone, Default)]
struct Arrivals {
    count: u32,
    /// The last of them: its source, and its index there.
    last: Option<(Block, usize)>,
    /// For each parameter, the argument that all of them pass.
    agreed: Vec<Option<Value>>,
}

pub fn run(cx: &Context<'_>, function: &mut Function) {
    let cfg = Cfg::new(function);
    let tree = Dominators::new(&cfg);
    let mut arrivals = function.block_map::<Arrivals>();
    let mut is_passed = function.block_map::<bool>();
    let mut is_reached = function.block_map::<bool>();
    let mut graph = Graph::new(cx, function, &cfg, &tree);
    let mut spare = Vec::new();
    for &block in tree.preorder() {
        let later = || cfg.predecessors(block).iter().filter(|&&source| !is_passed[source]);
        // An edge from a block that this one dominates can't be the first way in.
        let has_other_way_in = later().any(|&source| !tree.dominates(block, source));
        let is_reachable = block == graph.function.entry() || arrivals[block].count > 0;
        let is_below_reached = tree.parent(block).is_none_or(|parent| is_reached[parent]);
        if is_reachable || has_other_way_in && is_below_reached {
            is_reached[block] = true;
            graph.enter(block);
            if !has_other_way_in {
                graph.arrive(&arrivals[block], later());
            }
            graph.instructions(&mut spare);
            graph.leave(&mut arrivals);
        }
        is_passed[block] = true;
    }
    if graph.has_cut_edges {
        let cfg = Cfg::new(function);
        function.delete_unreachable_blocks(&cfg);
    }
    if function.layout[1..].iter().any(|&block| has_replaced_params(function, block)) {
        let values = std::mem::take(&mut function.values);
        function.retain_params(|param| values.resolve(param) == param);
        function.values = values;
    }
}

fn has_replaced_params(function: &Function, block: Block) -> bool {
    function.blocks[block].param_values().any(|param| function.values.resolve(param) != param)
}

impl Graph<'_> {
    /// Learns what holds on every way into the present block. `latches` close loops to it.
    fn arrive<'b>(
        &mut self,
        arrivals: &Arrivals,
        latches: impl Iterator<Item = &'b Block> + Clone,
    ) {
        let block = self.point.block;
        for (index, agreed) in arrivals.agreed.iter().enumerate() {
            let Some(agreed) = *agreed else { continue };
            let Function { blocks, values, .. } = &mut *self.function;
            let param = blocks[block].params[index].value;
            let back = latches.clone().flat_map(|&latch| &blocks[latch].edges);
            let mut passed = back.filter(|it| it.target == block).map(|it| it.args[index]);
            if passed.all(|arg| arg == param || values.are_equal(arg, agreed)) {
                values.replace(param, agreed);
            }
        }
        if let (1, Some((source, edge))) = (arrivals.count, arrivals.last) {
            self.assume_edge(source, edge);
        }
    }

    /// `spare` is empty, and only saves allocating.
    fn instructions(&mut self, spare: &mut Vec<Inst>) {
        let block = self.point.block;
        spare.append(&mut self.function.blocks[block].insts);
        for (index, mut inst) in (0..).zip(spare.drain(..)) {
            (self.point, self.from) = (Point { block, index }, inst.from);
            for arg in inst.equal_args_mut() {
                arg.value = self.operand(arg.value);
            }
            let replacement = match inst.op {
                Op::Load { ordering: Ordering::Plain, .. } => self.load(&mut inst),
                op if op.side_effect() <= SideEffect::MayTrap => self.pure(&inst),
                _ => {
                    self.effect(inst);
                    continue;
                }
            };
            match replacement {
                Some(value) => self.function.values.replace(inst.result(), value),
                None => self.push(inst),
            }
        }
    }

    fn effect(&mut self, mut inst: Inst) {
        let is_nothing = |index| self.function.values.as_constant(inst.arg(index)) == Some(0);
        match inst.op {
            Op::Store { ordering: Ordering::Plain, .. } => {
                // The source leaves this memory uninitialised, so any content is true.
                if self.function.values.is_undefined(inst.arg(1)) {
                    return;
                }
                self.remember(&inst, inst.arg(1));
            }
            Op::MemoryCopy { .. } | Op::MemoryFill { .. } if is_nothing(2) => return,
            Op::MemoryCopy { .. } => self.copy(&mut inst),
            Op::Branch | Op::Switch => return self.branch(inst),
            Op::Call { signature, kind: CallKind::Invoke }
                if !self.cx.summaries.behaviour(self.function, &inst).may_throw
                    || self.has_idle_pad() =>
            {
                inst.op = Op::Call { signature, kind: CallKind::Plain };
                self.push(inst);
                return self.take_edge(0);
            }
            _ => {}
        }
        self.push(inst);
    }

    /// Tells the successors of the present block about its edges.
    fn leave(&mut self, arrivals: &mut SecondaryMap<Block, Arrivals>) {
        let block = self.point.block;
        let mut edges = std::mem::take(&mut self.function.blocks[block].edges);
        let truth = self.function.blocks[block].insts.last().filter(|it| it.op == Op::Branch);
        let truth = truth.map(|branch| branch.arg(0));
        for (index, edge) in edges.iter_mut().enumerate() {
            for arg in &mut edge.args {
                *arg = self.passed(*arg);
                if Some(*arg) == truth {
                    *arg = self.truth(index == 0);
                }
            }
            let Arrivals { count, last, agreed } = &mut arrivals[edge.target];
            match count {
                0 => agreed.extend(edge.args.iter().copied().map(Some)),
                _ => agreed.iter_mut().zip(&edge.args).for_each(|(agreed, &arg)| {
                    *agreed = agreed.and_then(|other| self.agree(other, arg, edge.target));
                }),
            }
            (*count, *last) = (*count + 1, Some((block, index)));
        }
        self.function.blocks[block].edges = edges;
    }

    /// The value that a parameter of `target` has whether it is given `a` or `b`.
    fn agree(&self, a: Value, b: Value, target: Block) -> Option<Value> {
        let is_undefined = |it| self.function.values.is_undefined(it);
        match (is_undefined(a), is_undefined(b)) {
            _ if a == b => Some(a),
            (true, _) => self.is_defined_before(b, target).then_some(b),
            (_, true) => self.is_defined_before(a, target).then_some(a),
            _ => None,
        }
    }
}
