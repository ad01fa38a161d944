//! `protect-stack`: puts a guard above a function's objects, and checks that it is intact before
//! each return.
//!
//! It needs one of the attributes `ssp`, `sspstrong` and `sspreq`, and the content of each slot. It
//! decides by LLVM's rules, except that every `alloca` counts as a buffer. It leaves none of those
//! attributes, and marks the slots that must lie next to the guard as `array`.
//!
//! ```text
//!                        store &guard, (load @__stack_chk_guard)
//! ...                    ...
//! return %x        =>    branch (load &guard) == (load @__stack_chk_guard) -> leave, fail
//!                 leave: return %x
//!                  fail: call @__stack_chk_fail
//! ```

use super::exits::exit_of;
use crate::generic::{Builder, CallKind, Comparison, Function, Op, Ordering};
use crate::ir::Attribute::{ProtectsAlways, ProtectsBuffers, ProtectsStrongly};
use crate::ir::{
    Align, Attribute, Block, Content, Definition, Extension, Immediate, Module, Provenance,
    Signature, SlotKind, Symbols, Value,
};
use crate::pass::Context;
use crate::{Error, Result};

/// From the weakest to the strongest.
pub const PROTECTORS: [Attribute; 3] = [ProtectsBuffers, ProtectsStrongly, ProtectsAlways];

const SECRET: &str = "__stack_chk_guard";
const FAILURE: &str = "__stack_chk_fail";

/// Whether the function asks for a protector of any strength.
pub fn is_protected<Op>(function: &crate::ir::Function<Op>) -> bool {
    PROTECTORS.into_iter().any(|level| function.has(level))
}

/// Gives a symbol to what a protector needs of the C library.
pub fn declare_protector(symbols: &mut Symbols) {
    if symbols.find(SECRET).is_none() {
        let secret = symbols.intern(SECRET);
        symbols[secret].definition = Definition::Data(None);
    }
    symbols.intern(FAILURE);
}

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let Some(level) = PROTECTORS.into_iter().filter(|&level| function.take_attribute(level)).last()
    else {
        return Ok(());
    };
    let least_at_risk = if level == ProtectsBuffers { Content::Buffer } else { Content::Array };
    let mut has_buffer = function.insts().any(|inst| matches!(inst.op, Op::StackAllocate { .. }));
    for slot in function.frame.slots.values_mut().filter(|slot| slot.content >= least_at_risk) {
        slot.kind = SlotKind::Array;
        has_buffer = true;
    }
    let is_wanted = match level {
        ProtectsBuffers => has_buffer,
        ProtectsStrongly => has_buffer || takes_address(function),
        _ => true,
    };
    let returns = || function.layout.iter().any(|&block| exit_of(function, block).is_some());
    if is_wanted && returns() { protect(function, cx.module) } else { Ok(()) }
}

/// Whether the code does more with the address of an object than to load and store there.
fn takes_address(function: &Function) -> bool {
    let is_slot =
        |value| matches!(function.values.as_immediate(value), Some(Immediate::Slot { .. }));
    let mut edges = function.layout.iter().flat_map(|&block| &function.blocks[block].edges);
    edges.any(|edge| edge.args.iter().copied().any(is_slot))
        || function.insts().any(|inst| {
            let is_access = matches!(inst.op, Op::Load { .. } | Op::Store { .. });
            inst.arg_values().skip(is_access.into()).any(is_slot)
        })
}

fn protect(function: &mut Function, module: &Module) -> Result<()> {
    let (Some(secret), Some(callee)) = (module.symbols.find(SECRET), module.symbols.find(FAILURE))
    else {
        return Err(Error::invalid(format!(
            "a stack protector needs `@{SECRET}` and `@{FAILURE}`"
        )));
    };
    let (entry, failure) = (function.entry(), function.new_block());
    let mut b = Builder::new(module, function, entry);
    let (secret, callee) = (b.symbol_address(secret), b.symbol_address(callee));
    let (memory, align) = (b.pointer(), Align::of(b.pointer()));
    let slot = b.function.frame.add_slot(memory.bytes(), align);
    b.function.frame.slots[slot].kind = SlotKind::Guard;
    let guard = b.function.values.immediate(memory, Immediate::Slot { slot, offset: 0 });

    for block in std::mem::take(&mut b.function.layout) {
        b.function.layout.push(block);
        if let Some(index) = exit_of(b.function, block) {
            check(&mut b, block, index, [guard, secret], failure);
        }
    }
    (b.block, b.from) = (failure, Provenance::default());
    b.function.layout.push(failure);
    b.call(callee, Signature::default(), CallKind::Plain, &[]);
    b.terminate(Op::Unreachable, &[], []);

    b.block = entry;
    let body = std::mem::take(&mut b.function.blocks[entry].insts);
    let value = load(&mut b, secret);
    b.perform(Op::Store { memory, align, ordering: Ordering::Volatile }, &[guard, value]);
    b.function.blocks[entry].insts.extend(body);
    Ok(())
}

/// Moves the instructions from `index` on to a block that only an intact guard leads to.
fn check(b: &mut Builder, block: Block, index: usize, addresses: [Value; 2], failure: Block) {
    let rest = b.function.blocks[block].insts.split_off(index);
    // An overflow may have reached a saved stack pointer, which the epilogue has no need of.
    b.function.blocks[block].insts.retain(|inst| inst.op != Op::StackRestore);
    (b.block, b.from) = (block, rest[0].from);
    let leave = b.split_off();
    b.function.blocks[leave].insts = rest;
    let [found, expected] = addresses.map(|address| load(b, address));
    let is_intact = b.compare(Comparison::Eq, found, expected);
    b.terminate(Op::Branch, &[is_intact], [leave.into(), failure.into()]);
}

fn load(b: &mut Builder, address: Value) -> Value {
    let (memory, align) = (b.pointer(), Align::of(b.pointer()));
    let op = Op::Load { memory, extension: Extension::None, align, ordering: Ordering::Volatile };
    b.emit(op, memory, &[address])
}
