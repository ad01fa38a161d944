//! `bind-rethrows`: in the legacy encoding an exception is no value. Code that uses one names the
//! pad that caught it, and the later passes keep that code inside the pad's `catch`.
//!
//! ```text
//! p: %e = catch        =>    p: catch
//! q: rethrow %e              q: rethrow caught=p
//! ```
//!
//! So no edge can pass an exception. `fix-irreducible` leaves none that does.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Opcode, Type, Value};
use crate::pass::Context;
use crate::wasm::{Function, Inst, Op};
use crate::{Error, Result};

const NONE: &[Value] = &[];

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if !cx.options.legacy_exceptions {
        return Ok(());
    }
    let mut pads = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &function.layout {
        let first = &mut function.blocks[block].insts[0];
        if first.op.is_pad() {
            first.result_values().for_each(|exception| pads[exception] = Some(block));
            *first = Inst::bare(Op::Catch, first.from);
        }
    }
    if pads.is_empty() {
        return Ok(());
    }
    let Function { layout, blocks, values, .. } = function;
    for &block in layout.iter() {
        if blocks[block].param_values().any(|param| values.ty(param) == Type::Exception) {
            return Err(Error::unsupported(
                "an exception as a block's parameter, with `--wasm-eh legacy`",
            ));
        }
        for inst in &mut blocks[block].insts {
            match (inst.op, inst.args().first().and_then(|exception| pads[exception.value])) {
                (Op::Payload { tag, .. }, caught @ Some(_)) => {
                    *inst = Inst::new(Op::Payload { tag, caught }, inst.results(), NONE, inst.from);
                }
                (Op::Rethrow { .. }, caught @ Some(_)) => {
                    *inst = Inst::bare(Op::Rethrow { caught }, inst.from);
                }
                _ => {}
            }
        }
    }
    Ok(())
}
