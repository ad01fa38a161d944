//! `colour-locals`, LLVM's `RegColoring`: gives a local to each value that is used and is not on
//! the operand stack.
//!
//! A block parameter shares its local with each argument that is never live at the same time, which
//! saves a copy. Otherwise dead values are left to lie: a function gets new locals while those are
//! free, and after that reuses the one whose content died longest ago. The locals of parameters and
//! of the frame base are never reused.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use super::is_on_stack;
use super::liveness::{Lifetime, lifetimes};
use crate::analysis::Partition;
use crate::ir::{Operand, Place, Type, Value};
use crate::pass::Context;
use crate::wasm::Function;
use crate::{Error, Result};

/// How many locals cost nothing. Their indices take one byte, with room to spare for those that a
/// function needs besides, and an engine that keeps each in its frame does not grow that by much.
const FREE_LOCALS: usize = 64;

/// The most locals, parameters included, that engines accept.
pub const MAX_LOCALS: usize = 50_000;

/// The order in which locals are declared.
const TYPES: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

/// Sets of values that share a local, each under one of them, its leader.
struct Webs {
    sets: Partition<Value>,
    /// Only leaders have one.
    lifetimes: SecondaryMap<Value, Lifetime>,
}

impl Webs {
    fn join_if_disjoint(&mut self, a: Value, b: Value) {
        let (a, b) = (self.sets.leader(a), self.sets.leader(b));
        if a != b && !self.lifetimes[a].overlaps(&self.lifetimes[b]) {
            let lifetime = std::mem::take(&mut self.lifetimes[b]);
            self.lifetimes[a].absorb(lifetime);
            self.sets.join(a, b);
        }
    }
}

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut webs = Webs { sets: Partition::default(), lifetimes: lifetimes(function) };
    coalesce(function, &mut webs);
    let locals = assign(function, &mut webs)?;
    let mut place = |operand: &mut Operand| {
        if !is_on_stack(operand) {
            operand.place = locals[webs.sets.leader(operand.value)].map(Place::Local);
        }
    };
    function.frame.base.iter_mut().for_each(&mut place);
    for &block in &function.layout {
        let block = &mut function.blocks[block];
        block.params.iter_mut().for_each(&mut place);
        block.insts.iter_mut().flat_map(|inst| inst.operands_mut()).for_each(&mut place);
    }
    Ok(())
}

/// Later edges go first, so that a loop's back edge has the first claim on its header's parameters.
fn coalesce(function: &Function, webs: &mut Webs) {
    let base = function.frame.base.map(|base| base.value);
    for edge in function.layout.iter().rev().flat_map(|&block| &function.blocks[block].edges) {
        for (param, &arg) in function.blocks[edge.target].param_values().zip(&edge.args) {
            let is_used = webs.lifetimes[webs.sets.leader(param)].hull().is_some();
            if is_used && !function.values.is_immediate(arg) && Some(arg) != base {
                webs.join_if_disjoint(param, arg);
            }
        }
    }
}

/// The local of each leader, by a linear scan.
fn assign(function: &Function, webs: &mut Webs) -> Result<SecondaryMap<Value, Option<u32>>> {
    let mut locals = SecondaryMap::with_capacity(function.values.count());
    let mut count = 0;
    let params = function.blocks[function.entry()].param_values();
    for value in params.chain(function.frame.base.map(|base| base.value)) {
        locals[webs.sets.leader(value)] = Some(count as u32);
        count += 1;
    }
    let reserved = count as u32;

    let unassigned = webs.lifetimes.iter().filter(|&(value, _)| locals[value].is_none());
    let mut hulls: Vec<_> =
        unassigned.filter_map(|(value, lifetime)| Some((lifetime.hull()?, value))).collect();
    hulls.sort_unstable_by_key(|(hull, value)| (hull.start, *value));
    let kind = |value| TYPES.iter().position(|&ty| ty == function.values.ty(value)).unwrap_or(0);
    // For each type, when the content of each of its locals dies, and the local's number.
    let mut pools = TYPES.map(|_| BinaryHeap::new());
    for (hull, value) in &hulls {
        let pool = &mut pools[kind(*value)];
        let number = match pool.peek() {
            Some(&Reverse((death, number))) if death <= hull.start && count >= FREE_LOCALS => {
                pool.pop();
                number
            }
            _ => {
                count += 1;
                pool.len() as u32
            }
        };
        pool.push(Reverse((hull.end, number)));
        locals[*value] = Some(number);
    }
    if count > MAX_LOCALS {
        return Err(Error::limit(format!(
            "{count} wasm locals are needed, and engines allow {MAX_LOCALS}"
        )));
    }
    for (_, value) in hulls {
        let before: usize = pools[..kind(value)].iter().map(BinaryHeap::len).sum();
        locals[value] = locals[value].map(|number| reserved + before as u32 + number);
    }
    Ok(locals)
}
