//! `lower-switches`: turns each `switch` into a balanced tree of comparisons, whose leaves are jump
//! tables where the cases are dense, or tests of a bit where those have few destinations.
//! Above `-O0`, a default that is never reached is not tested for.
//!
//! ```text
//! switch %x, 1, 2, 3, 4, 900 -> z, a, b, c, d, e
//!
//! branch (cmp slt %x, 900) -> low, high
//! low:  table (sub %x, 1) -> z, a, b, c, d
//! high: branch (cmp eq %x, 900) -> e, z
//! ```

use rustc_hash::FxHashMap;

use crate::Result;
use crate::analysis::Cfg;
use crate::generic::{BinaryOp, Builder, Comparison, Function, Inst, Op, is_never_reached};
use crate::ir::{Attribute, Block, Edge, Type, Value};
use crate::pass::{Context, Level};

/// The fewest runs that are worth a table.
const TABLE_RUNS: usize = 4;
/// The most entries that a table may spend on each run.
const ENTRIES_PER_RUN: u64 = 12;

/// The most destinations that tests of bits choose between, besides the default.
const BIT_SETS: usize = 2;

/// Consecutive cases with one destination.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    target: Block,
}

/// Where a switch goes if no case matches.
#[derive(Clone, Copy)]
struct Fallback {
    target: Block,
    /// Whether it must be tested for.
    is_possible: bool,
}

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut lacks_edges = false;
    let layout = Vec::with_capacity(function.layout.len());
    for block in std::mem::replace(&mut function.layout, layout) {
        function.layout.push(block);
        if let Some(switch) =
            function.blocks[block].insts.pop_if(|inst| matches!(inst.op, Op::Switch))
        {
            let default = &function.blocks[function.blocks[block].edges[0].target];
            let is_possible = cx.options.level == Level::Fast || !is_never_reached(&default.insts);
            lacks_edges |= !is_possible;
            let mut b = Builder { from: switch.from, ..Builder::new(cx.module, function, block) };
            let (targets, forwarders) = targets_without_arguments(&mut b);
            lower(&mut b, &switch, &targets, Fallback { target: targets[0], is_possible });
            function.layout.extend(forwarders);
        }
    }
    if lacks_edges {
        function.delete_unreachable_blocks(&Cfg::new(function));
    }
    Ok(())
}

fn lower(b: &mut Builder<'_>, switch: &Inst, targets: &[Block], default: Fallback) {
    let selector = switch.arg(0);
    let cases = switch.arg_values().zip(targets.iter().copied()).skip(1);
    let cases: Vec<_> = cases.filter(|&(_, target)| target != targets[0]).collect();
    match b.ty(selector).bits() {
        bits @ ..=64 => {
            let ty = if bits <= 32 { Type::I32 } else { Type::I64 };
            let runs = sorted_runs(b, &cases, ty);
            let selector = b.resize(selector, ty, false);
            search(b, selector, &runs, default);
        }
        _ => chain(b, &cases, default, |b, case| b.compare(Comparison::Eq, selector, case)),
    }
}

/// Takes the block's edges, and gives for each a block that needs no arguments. Also gives those
/// of the blocks that are new.
fn targets_without_arguments(b: &mut Builder<'_>) -> (Vec<Block>, Vec<Block>) {
    let mut latest = FxHashMap::<Block, Block>::default();
    let (mut targets, mut forwarders) = (Vec::new(), Vec::new());
    for edge in std::mem::take(&mut b.function.blocks[b.block].edges) {
        let passes_the_same = |&forwarder: &Block| {
            let args = b.function.blocks[forwarder].edges[0].args.iter().zip(&edge.args);
            args.into_iter().all(|(&x, &y)| b.function.values.are_equal(x, y))
        };
        targets.push(if edge.args.is_empty() {
            edge.target
        } else if let Some(known) = latest.get(&edge.target).copied().filter(passes_the_same) {
            known
        } else {
            let (target, forwarder) = (edge.target, b.function.forwarding_block(edge));
            latest.insert(target, forwarder);
            forwarders.push(forwarder);
            forwarder
        });
    }
    (targets, forwarders)
}

/// The cases as signed numbers of type `ty`.
fn sorted_runs(b: &mut Builder<'_>, cases: &[(Value, Block)], ty: Type) -> Vec<Run> {
    let as_run = |&(case, target): &(Value, Block)| {
        let case = b.resize(case, ty, false);
        let low = b.function.values.as_signed_constant(case).expect("cases are constants");
        Run { low, high: low, target }
    };
    let mut runs: Vec<Run> = cases.iter().map(as_run).collect();
    runs.sort_by_key(|run| run.low);
    runs.dedup_by(|next, run| {
        let extends = next.target == run.target && run.high.checked_add(1) == Some(next.low);
        run.high += i64::from(extends);
        next.low <= run.high
    });
    runs
}

/// Ends the current block with a search of `runs`. Each level keeps at most three quarters of them.
fn search(b: &mut Builder<'_>, selector: Value, runs: &[Run], default: Fallback) {
    if runs.len() < TABLE_RUNS {
        let cases: Vec<_> = runs.iter().map(|run| ((run.low, run.high), run.target)).collect();
        return chain(b, &cases, default, |b, (low, high)| is_within(b, selector, low, high));
    }
    let span = runs[runs.len() - 1].high.abs_diff(runs[0].low);
    if span < 64
        && let Some(sets) = bit_sets(runs)
    {
        return test_bits(b, selector, runs, &sets, default);
    }
    if span < ENTRIES_PER_RUN * runs.len() as u64 && !b.function.has(Attribute::NoJumpTables) {
        return table(b, selector, runs, default);
    }
    // Parting at a wide gap keeps dense neighbours together.
    let margin = runs.len() / 4;
    let gap_before = |&index: &usize| runs[index].low.abs_diff(runs[index - 1].high);
    let middle = (margin..=runs.len() - margin).max_by_key(gap_before).expect("there are runs");
    let is_low = b.compare_with(Comparison::Slt, selector, runs[middle].low as u64);
    let halves = [&runs[..middle], &runs[middle..]].map(|half| (b.function.new_block(), half));
    b.terminate(Op::Branch, &[is_low], halves.map(|(block, _)| block.into()));
    for (block, half) in halves {
        b.function.layout.push(block);
        b.block = block;
        search(b, selector, half, default);
    }
}

/// Tests each case in turn.
fn chain<Case: Copy>(
    b: &mut Builder<'_>,
    cases: &[(Case, Block)],
    default: Fallback,
    test: impl Fn(&mut Builder<'_>, Case) -> Value,
) {
    let (cases, default) = match cases {
        [others @ .., (_, last)] if !default.is_possible => (others, *last),
        _ => (cases, default.target),
    };
    if cases.is_empty() {
        b.terminate(Op::Jump, &[], [default.into()]);
    }
    for (index, &(case, target)) in cases.iter().enumerate() {
        let matches = test(b, case);
        let next = if index + 1 == cases.len() { default } else { b.append_block(&[]) };
        b.terminate(Op::Branch, &[matches], [target.into(), next.into()]);
        b.block = next;
    }
}

fn is_within(b: &mut Builder<'_>, selector: Value, low: i64, high: i64) -> Value {
    if low == high {
        return b.compare_with(Comparison::Eq, selector, low as u64);
    }
    let index = b.binary_with(BinaryOp::Sub, selector, low as u64);
    b.compare_with(Comparison::Ule, index, high.abs_diff(low))
}

/// For each destination, a bit for each of its cases, counted from the first case of all. None if
/// there are too many destinations.
fn bit_sets(runs: &[Run]) -> Option<Vec<(u64, Block)>> {
    let mut sets = Vec::<(u64, Block)>::new();
    for run in runs {
        let bits = u64::MAX >> (63 - run.high.abs_diff(run.low)) << run.low.abs_diff(runs[0].low);
        match sets.iter_mut().find(|(_, target)| *target == run.target) {
            Some((set, _)) => *set |= bits,
            None => sets.push((bits, run.target)),
        }
    }
    (sets.len() <= BIT_SETS).then_some(sets)
}

fn test_bits(
    b: &mut Builder<'_>,
    selector: Value,
    runs: &[Run],
    sets: &[(u64, Block)],
    default: Fallback,
) {
    let (low, high) = (runs[0].low, runs[runs.len() - 1].high);
    let index = b.binary_with(BinaryOp::Sub, selector, low as u64);
    if default.is_possible {
        check_range(b, index, high.abs_diff(low) + 1, default.target);
    }
    let ty = if high.abs_diff(low) < 32 { Type::I32 } else { Type::I64 };
    let index = b.resize(index, ty, false);
    chain(b, sets, default, |b, set| {
        let set = b.constant(ty, set);
        let shifted = b.binary(BinaryOp::LShr, set, index);
        let bit = b.binary_with(BinaryOp::And, shifted, 1);
        b.compare_with(Comparison::Ne, bit, 0)
    });
}

/// Goes on in a new block if `index` is less than `count`, and otherwise to `default`.
fn check_range(b: &mut Builder<'_>, index: Value, count: u64, default: Block) {
    let fits = b.compare_with(Comparison::Ult, index, count);
    let rest = b.append_block(&[]);
    b.terminate(Op::Branch, &[fits], [rest.into(), default.into()]);
    b.block = rest;
}

fn table(b: &mut Builder<'_>, selector: Value, runs: &[Run], default: Fallback) {
    let Fallback { target: default, is_possible } = default;
    // A few wasted entries are cheaper than a subtraction.
    let low = if (0..=2).contains(&runs[0].low) { 0 } else { runs[0].low };
    let mut edges = vec![Edge::from(default)];
    for run in runs {
        edges.resize(1 + run.low.abs_diff(low) as usize, default.into());
        edges.resize(2 + run.high.abs_diff(low) as usize, run.target.into());
    }
    let index = b.binary_with(BinaryOp::Sub, selector, low as u64);
    if is_possible && b.ty(index) != Type::I32 {
        check_range(b, index, edges.len() as u64 - 1, default);
    }
    let index = b.resize(index, Type::I32, false);
    b.terminate(Op::Table, &[index], edges);
}
