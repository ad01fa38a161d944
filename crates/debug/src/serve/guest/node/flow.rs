//! The instructions of a function that V8 passes without pausing, and how to tell that it has.
//!
//! `block`, `loop`, `else` and their like are *silent*: they compile to no code. V8 moves a breakpoint
//! from one to the next instruction in the file. But lldb expects a stop at the address that it asked
//! for, and only when control passes that address:
//!
//! ```text
//! 10  local.set 0
//! 12  loop            a breakpoint here is hit once,
//! 14    local.get 0   though V8 would pause here in every iteration
//! 16    br_if 0
//! ```
//!
//! A silent instruction changes no value. So a pause at 14 can stand for a stop at 12, if control came
//! from 10. To know that, we pause at 10 too and step from there.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result};
use wasmparser::{Catch, Operator};

use super::structure::{closes, divides, leaves, opens};
use crate::image::{Code, Image};
use crate::machine::wasm::code::operators;

/// A way from one pause to the next.
struct Edge {
    /// An instruction from which one step leads here. There is none at the function's entry, after a
    /// call, and at a handler.
    from: Option<u64>,
    silent: Vec<u64>,
    to: u64,
}

/// How V8 came to a pause.
#[derive(Clone, Copy)]
pub enum Arrival<'a> {
    /// By a step, from this instruction if it is known.
    Stepped(Option<u64>),
    /// At full speed. It would have stepped from any of these instructions.
    Ran { stepping_from: &'a BTreeSet<u64> },
}

/// The pauses that it takes to notice some instructions.
#[derive(Default)]
pub struct Plan {
    pub breakpoints: BTreeSet<u64>,
    /// Those from which to go on by a step.
    pub stepping_from: BTreeSet<u64>,
}

#[derive(Default)]
pub struct Flow {
    /// The first is from the entry.
    edges: Vec<Edge>,
    silent: BTreeSet<u64>,
    /// The code of each `catch` and `catch_all`.
    catches: Vec<Range<u64>>,
    /// The first pause in each handler of exceptions. V8's steps lead only to JavaScript's handlers.
    pub handlers: Vec<u64>,
    /// The instructions that throw a caught exception again, which V8 doesn't report.
    pub rethrows: Vec<u64>,
}

impl Flow {
    pub fn new(image: &Image, code: &Code) -> Result<Flow> {
        let body = Body::read(image, code)?;
        let mut flow = Flow::default();
        let mut add = |from, to| flow.edges.push(body.slide(from, to));
        add(None, 0);
        let mut handlers = Vec::new();
        // The instructions that opened the blocks around this one.
        let mut open: Vec<usize> = Vec::new();
        for (index, (operator, pc)) in body.instructions.iter().enumerate() {
            let (from, next) = (Some(*pc), index + 1);
            // A branch to no block returns.
            let label = |depth: u32| Some(body.label(*open.iter().rev().nth(depth as usize)?));
            match *operator {
                Operator::Br { relative_depth } => {
                    label(relative_depth).into_iter().for_each(|to| add(from, to));
                }
                Operator::BrIf { relative_depth }
                | Operator::BrOnNull { relative_depth }
                | Operator::BrOnNonNull { relative_depth }
                | Operator::BrOnCast { relative_depth, .. }
                | Operator::BrOnCastFail { relative_depth, .. } => {
                    label(relative_depth).into_iter().chain([next]).for_each(|to| add(from, to));
                }
                Operator::BrTable { ref targets } => {
                    let depths = targets.targets().chain([Ok(targets.default())]);
                    let depths: BTreeSet<u32> = depths.collect::<Result<_, _>>()?;
                    depths.into_iter().filter_map(label).for_each(|to| add(from, to));
                }
                Operator::If { .. } => {
                    add(from, next);
                    add(from, body.arm_ends[index] + 1);
                }
                Operator::TryTable { ref try_table } => {
                    let labels = try_table.catches.iter().filter_map(|it| label(depth_of(it)));
                    handlers.extend(labels);
                }
                Operator::Call { .. }
                | Operator::CallIndirect { .. }
                | Operator::CallRef { .. } => add(None, next),
                Operator::Catch { .. } | Operator::CatchAll => {
                    handlers.push(next);
                    flow.catches.push(pc + 1..body.instructions[body.arm_ends[index]].1 + 1);
                }
                Operator::Rethrow { .. } | Operator::ThrowRef => flow.rethrows.push(*pc),
                _ if body.is_silent[index] || leaves(operator) => {}
                _ if next < body.instructions.len() => add(from, next),
                _ => {}
            }
            if opens(operator) {
                open.push(index);
            } else if closes(operator) {
                open.pop();
            }
            if body.is_silent[index] {
                flow.silent.insert(*pc);
            }
        }
        for edge in handlers.into_iter().map(|handler| body.slide(None, handler)) {
            flow.handlers.push(edge.to);
            flow.edges.push(edge);
        }
        Ok(flow)
    }

    pub fn is_silent(&self, pc: u64) -> bool {
        self.silent.contains(&pc)
    }

    /// The number of `catch` arms that hold an instruction.
    pub fn catches_around(&self, pc: u64) -> usize {
        self.catches.iter().filter(|arm| arm.contains(&pc)).count()
    }

    /// Whether this is the function's first pause.
    pub fn starts_at(&self, pc: u64) -> bool {
        self.edges[0].to == pc
    }

    /// Adds the pauses that it takes to notice an instruction.
    pub fn plan(&self, pc: u64, plan: &mut Plan) {
        if !self.is_silent(pc) {
            plan.breakpoints.insert(pc);
            return;
        }
        let passes = |edge: &&Edge| edge.silent.contains(&pc);
        let Some(landing) = self.edges.iter().find(passes).map(|edge| edge.to) else { return };
        let (passing, others): (Vec<&Edge>, Vec<&Edge>) =
            self.edges.iter().filter(|edge| edge.to == landing).partition(passes);
        // Where we can't see the wanted ways in, we rule out the others.
        let watched = if others.is_empty() || passing.iter().any(|edge| edge.from.is_none()) {
            plan.breakpoints.insert(landing);
            others
        } else {
            passing
        };
        for from in watched.iter().filter_map(|edge| edge.from) {
            plan.breakpoints.insert(from);
            plan.stepping_from.insert(from);
        }
    }

    /// The silent instructions that control must have passed on its way to a pause, in order.
    pub fn passed(&self, pc: u64, arrival: Arrival<'_>) -> Vec<u64> {
        let ways_in = self.edges.iter().filter(|edge| edge.to == pc);
        let mut possible: Vec<&Edge> = ways_in.collect();
        match arrival {
            Arrival::Stepped(from) => {
                let from = from.filter(|_| possible.iter().any(|edge| edge.from == from));
                possible.retain(|edge| edge.from == from);
            }
            Arrival::Ran { stepping_from } => {
                possible.retain(|edge| edge.from.is_none_or(|it| !stepping_from.contains(&it)));
            }
        }
        let Some((first, others)) = possible.split_first() else { return Vec::new() };
        let is_certain = |pc: &u64| others.iter().all(|edge| edge.silent.contains(pc));
        first.silent.iter().copied().filter(is_certain).collect()
    }

    /// Whether one step from an instruction is sure to reach one of these addresses.
    pub fn leads_to(&self, pc: u64, addresses: &BTreeSet<u64>) -> bool {
        let reaches =
            |edge: &Edge| edge.silent.iter().chain([&edge.to]).any(|it| addresses.contains(it));
        let mut ways_out = self.edges.iter().filter(|edge| edge.from == Some(pc)).peekable();
        ways_out.peek().is_some() && ways_out.all(reaches)
    }
}

/// A valid function's instructions. The other fields go by the same indices.
struct Body<'a> {
    instructions: Vec<(Operator<'a>, u64)>,
    is_silent: Vec<bool>,
    /// For one that starts a block or an arm of it, the one that ends the block.
    ends: Vec<usize>,
    /// For the same, the one that ends the arm.
    arm_ends: Vec<usize>,
}

impl<'a> Body<'a> {
    fn read(image: &'a Image, code: &Code) -> Result<Body<'a>> {
        let instructions = operators(image, code.entry..code.range.end).into_iter_with_offsets();
        let instructions: Vec<(Operator<'_>, u64)> = instructions.collect::<Result<_, _>>()?;
        let count = instructions.len();
        let (mut is_silent, mut ends, mut arm_ends) =
            (vec![false; count], vec![0; count], vec![0; count]);
        // The starts of the arms of each open block.
        let mut open: Vec<Vec<usize>> = Vec::new();
        for (index, (operator, _)) in instructions.iter().enumerate() {
            is_silent[index] = match operator {
                Operator::If { .. } | Operator::End => false,
                _ => {
                    *operator == Operator::Nop
                        || opens(operator)
                        || divides(operator)
                        || closes(operator)
                }
            };
            if opens(operator) {
                open.push(vec![index]);
            } else if divides(operator) {
                let arms = open.last_mut().context("invalid function")?;
                arm_ends[arms[arms.len() - 1]] = index;
                arms.push(index);
            } else if closes(operator)
                && let Some(arms) = open.pop()
            {
                let last = arms[arms.len() - 1];
                arm_ends[last] = index;
                arms.iter().for_each(|&start| ends[start] = index);
                // wasm-bindgen adds or removes an empty `else`, which would jump over this `end`.
                is_silent[index] |= matches!(instructions[arms[0]].0, Operator::If { .. })
                    && (arms.len() == 1 || last + 1 == index);
            }
        }
        Ok(Body { instructions, is_silent, ends, arm_ends })
    }

    /// Where a branch to a block goes.
    fn label(&self, block: usize) -> usize {
        match self.instructions[block].0 {
            Operator::Loop { .. } => block + 1,
            _ => self.ends[block] + 1,
        }
    }

    /// The edge that passes all silent instructions from one on. The function's `end` is not silent.
    fn slide(&self, from: Option<u64>, mut index: usize) -> Edge {
        let mut silent = Vec::new();
        while self.is_silent[index] {
            let (operator, pc) = &self.instructions[index];
            silent.push(*pc);
            index = if divides(operator) { self.ends[index] } else { index } + 1;
        }
        Edge { from, silent, to: self.instructions[index].1 }
    }
}

fn depth_of(catch: &Catch) -> u32 {
    let (Catch::One { label, .. }
    | Catch::OneRef { label, .. }
    | Catch::All { label }
    | Catch::AllRef { label }) = *catch;
    label
}
