//! `instrument`: adds the calls that `-pg` and `-finstrument-functions` put at a function's entry
//! and at its exits.
//!
//! It needs the function's `instruments`, and leaves that list empty.
//!
//! ```text
//!                   call @__cyg_profile_func_enter, @f, (returnaddress)
//! ...          =>   ...
//! return %x         call @__cyg_profile_func_exit, @f, (returnaddress)
//!                   return %x
//! ```

use smallvec::{SmallVec, smallvec};

use super::exits::exit_of;
use crate::generic::{Builder, CallKind, Function, Op};
use crate::ir::{Block, InstrumentPoint, Provenance, Signature, Symbol, Value};
use crate::pass::Context;
use crate::{Error, Result};

/// These are told which function calls them, and from where that was called.
const TRACERS: [&str; 2] = ["__cyg_profile_func_enter", "__cyg_profile_func_exit"];
/// These find out for themselves which function calls them.
const COUNTERS: [&str; 5] =
    ["mcount", "_mcount", "__mcount", ".mcount", "__cyg_profile_func_enter_bare"];

/// Whether it is known what arguments the routine of this name takes.
pub fn can_instrument_with(name: &str) -> bool {
    TRACERS.contains(&name) || COUNTERS.contains(&name)
}

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    use InstrumentPoint::{Entry, EntryAfterInlining, Exit, ExitAfterInlining};
    let instruments = std::mem::take(&mut function.instruments);
    let mut names = instruments.iter().map(|it| &cx.module.symbols[it.routine].name);
    if let Some(name) = names.find(|name| !can_instrument_with(name)) {
        return Err(Error::unsupported(format!("instrumenting with `{name}`")));
    }
    // The calls that are added after inlining enclose the others.
    let [on_entry, on_exit] =
        [[EntryAfterInlining, Entry], [Exit, ExitAfterInlining]].map(|points| {
            let at = |point| instruments.iter().filter(move |it| it.point == point);
            points.into_iter().flat_map(at).map(|it| it.routine).collect::<Vec<_>>()
        });
    let entry = function.entry();
    let mut b = Builder::new(cx.module, function, entry);
    if !on_exit.is_empty() {
        for block in b.function.layout.clone() {
            if let Some(index) = exit_of(b.function, block) {
                b.from = b.function.blocks[block].insts[index].from;
                insert(&mut b, block, index, &on_exit);
            }
        }
    }
    if !on_entry.is_empty() {
        b.from = Provenance::default();
        insert(&mut b, entry, 0, &on_entry);
    }
    Ok(())
}

/// Calls each of `routines` before the instruction at `index` of `block`.
fn insert(b: &mut Builder, block: Block, index: usize, routines: &[Symbol]) {
    let rest = b.function.blocks[block].insts.split_off(index);
    b.block = block;
    for &routine in routines {
        let caller = |b: &mut Builder| b.emit(Op::ReturnAddress, b.pointer(), &[]);
        let args: SmallVec<[Value; 2]> =
            if TRACERS.contains(&b.module.symbols[routine].name.as_str()) {
                smallvec![b.symbol_address(b.function.symbol), caller(b)]
            } else {
                b.module.target().mcount_takes_caller.then(|| caller(b)).into_iter().collect()
            };
        let (callee, types) = (b.symbol_address(routine), [b.pointer(); 2]);
        b.call(callee, Signature::of(&types[..args.len()], &[]), CallKind::Plain, &args);
    }
    b.function.blocks[block].insts.extend(rest);
}
