//! The calls that `-pg` and `-finstrument-functions` put at a function's entry and at its exits.
//!
//! ```text
//!                   call @__cyg_profile_func_enter, @f, (returnaddress)
//! ...          =>   ...
//! return %x         call @__cyg_profile_func_exit, @f, (returnaddress)
//!                   return %x
//! ```

use smallvec::{SmallVec, smallvec};
use varloc_mir::generic::{Builder, CallKind, Function, Op};
use varloc_mir::ir::{Block, Module, Provenance, Signature, Symbols, Value};

use super::protector::exit_of;
use crate::error::{Fault, Pos, Result, quoted};
use crate::lower::function_attributes::FunctionAttributes;

/// These are told which function calls them, and from where that was called.
const TRACERS: [&str; 2] = ["__cyg_profile_func_enter", "__cyg_profile_func_exit"];
/// These find the first themselves.
const COUNTERS: [&str; 5] =
    ["mcount", "_mcount", "__mcount", ".mcount", "__cyg_profile_func_enter_bare"];

/// The symbol that the value of an attribute names.
pub fn routine_name(value: &str) -> &str {
    // That byte tells LLVM not to mangle the name.
    value.trim_start_matches('\x01')
}

/// The functions to call on entry and on exit, in order.
fn instruments(attributes: &FunctionAttributes) -> [Vec<&str>; 2] {
    let entry = [&attributes.on_entry_inlined, &attributes.on_entry];
    let exit = [&attributes.on_exit, &attributes.on_exit_inlined];
    // A call would destroy the registers that a naked function's assembly expects.
    let is_wanted = |name: &&String| !name.is_empty() && !attributes.is_naked;
    [entry, exit].map(|names| {
        names.into_iter().flatten().filter(is_wanted).map(|name| routine_name(name)).collect()
    })
}

/// Gives each a symbol. Only those are possible whose arguments are known.
pub fn declare_instruments(
    attributes: &FunctionAttributes,
    symbols: &mut Symbols,
    pos: Pos,
) -> Result<()> {
    for name in instruments(attributes).iter().flatten() {
        if !TRACERS.iter().chain(&COUNTERS).any(|known| known == name) {
            let construct = format!("instrumenting with {}", quoted(name.as_bytes()));
            return Err(Fault::unsupported(pos, construct));
        }
        symbols.intern(name);
    }
    Ok(())
}

pub fn add(function: &mut Function, module: &Module, attributes: &FunctionAttributes) {
    let [on_entry, on_exit] = instruments(attributes);
    let entry = function.entry();
    let mut b = Builder::new(module, function, entry);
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
}

/// Calls each of `names` before the instruction at `index` of `block`.
fn insert(b: &mut Builder, block: Block, index: usize, names: &[&str]) {
    let rest = b.function.blocks[block].insts.split_off(index);
    b.block = block;
    for name in names {
        let caller = |b: &mut Builder| b.emit(Op::ReturnAddress, b.pointer(), &[]);
        let args: SmallVec<[Value; 2]> = match b.module.target().has_registers {
            _ if TRACERS.contains(name) => {
                smallvec![b.symbol_address(b.function.symbol), caller(b)]
            }
            // There `_mcount` can't rely on a frame record to find that.
            true => smallvec![caller(b)],
            false => smallvec![],
        };
        let (callee, types) = (b.routine(name), [b.pointer(); 2]);
        b.call(callee, Signature::of(&types[..args.len()], &[]), CallKind::Plain, &args);
    }
    b.function.blocks[block].insts.extend(rest);
}
