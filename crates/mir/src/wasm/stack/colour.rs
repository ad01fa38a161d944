//! `colour-locals`, LLVM's `RegColoring`: gives a local to each value that is used and is not on
//! the operand stack.
//!
//! A block parameter shares its local with each argument that is never live at the same time, which
//! saves a copy. Otherwise dead values are left to lie: a function gets new locals while those are
//! free, and after that reuses the one whose content died longest ago. The locals of parameters and
//! of the frame base are never reused.

use cranelift_entity::SecondaryMap;

use super::is_on_stack;
use crate::analysis::{Cfg, Lifetimes, Pool, Webs, lifetimes};
use crate::ir::{Operand, Place, Type, Value};
use crate::pass::Context;
use crate::wasm::Function;
use crate::wasm::op::departure;
use crate::wasm::simd::V128;
use crate::{Error, Result};

/// How many locals cost nothing. Their indices take one byte, with room to spare for those that a
/// function needs besides, and an engine that keeps each in its frame does not grow that by much.
pub const FREE_LOCALS: usize = 64;

/// The most locals, parameters included, that engines accept.
pub const MAX_LOCALS: usize = 50_000;

/// The order in which locals are declared.
const TYPES: [Type; 8] = [
    Type::I32,
    Type::I64,
    Type::F32,
    Type::F64,
    V128,
    Type::Exception,
    Type::ExternRef,
    Type::FuncRef,
];

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    let lifetimes = lifetimes(function, &Cfg::new(function), |arg| !is_on_stack(&arg), departure);
    let mut webs = Webs::new(&lifetimes);
    let base = function.frame.base.map(|base| base.value);
    webs.coalesce_all(function, |value| Some(value) == base);
    let locals = assign(function, &lifetimes, &mut webs)?;
    let mut place = |operand: &mut Operand| {
        if !is_on_stack(operand) {
            operand.place = locals[webs.leader(operand.value)].map(Place::Local);
        }
    };
    function.frame.base.iter_mut().for_each(&mut place);
    for &block in &function.layout {
        let block = &mut function.blocks[block];
        block.params.iter_mut().for_each(&mut place);
        block.insts.iter_mut().for_each(|inst| inst.operands_mut().iter_mut().for_each(&mut place));
    }
    Ok(())
}

/// The local of each leader, by a linear scan.
fn assign(
    function: &Function,
    lifetimes: &Lifetimes,
    webs: &mut Webs,
) -> Result<SecondaryMap<Value, Option<u32>>> {
    let mut locals = function.value_map();
    let mut count = 0;
    let params = function.blocks[function.entry()].param_values();
    for value in params.chain(function.frame.base.map(|base| base.value)) {
        locals[webs.leader(value)] = Some(count as u32);
        count += 1;
    }
    let reserved = count as u32;

    let mut hulls = Vec::new();
    for value in function.values.iter() {
        // Only what is used joins a web, or leads one.
        let is_used = lifetimes.values[value].hull().is_some();
        if is_used && locals[value].is_none() && webs.leader(value) == value {
            hulls.extend(webs.lifetime(value).hull().map(|hull| (hull, value)));
        }
    }
    hulls.sort_unstable_by_key(|(hull, value)| (hull.start, *value));
    let kind = |value| TYPES.iter().position(|&ty| ty == function.values.ty(value)).unwrap_or(0);
    let mut pools = TYPES.map(|_| Pool::default());
    for (hull, value) in &hulls {
        let pool = &mut pools[kind(*value)];
        let before = pool.count();
        locals[*value] = Some(pool.take(hull, count >= FREE_LOCALS));
        count += (pool.count() - before) as usize;
    }
    if count > MAX_LOCALS {
        return Err(Error::limit(format!(
            "{count} wasm locals are needed, and engines allow {MAX_LOCALS}"
        )));
    }
    for (_, value) in hulls {
        let before: u32 = pools[..kind(value)].iter().map(Pool::count).sum();
        locals[value] = locals[value].map(|number| reserved + before + number);
    }
    Ok(locals)
}
