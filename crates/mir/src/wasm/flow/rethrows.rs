//! `bind-rethrows`: in the legacy encoding an exception is no value. Code that uses one names the
//! pad that caught it, and the later passes keep that code inside the pad's `catch`.
//!
//! ```text
//! p: %e = catch        =>    p: catch
//! q: rethrow %e              q: rethrow caught=p
//! ```
//!
//! So no edge can pass an exception, and `fix-irreducible` leaves none that does. But it once did, and
//! stored MIR of that stage may have such edges. They are migrated to pass the exception's payload,
//! which is what they meant then.

use cranelift_entity::SecondaryMap;

use crate::generic::CXX_TAG;
use crate::ir::{Block, Definition, Opcode, Provenance, Symbol, Type, Value};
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
    pass_payloads(cx, function, &pads)?;
    let Function { layout, blocks, values, .. } = function;
    for &block in layout.iter() {
        for mut inst in std::mem::take(&mut blocks[block].insts) {
            let exception = inst.args().first().map(|arg| arg.value);
            match (inst.op, exception, exception.and_then(|exception| pads[exception])) {
                (Op::Payload { tag, .. }, _, caught @ Some(_)) => {
                    inst = Inst::new(Op::Payload { tag, caught }, inst.results(), NONE, inst.from);
                }
                (Op::Rethrow { .. }, _, caught @ Some(_)) => {
                    inst = Inst::bare(Op::Rethrow { caught }, inst.from);
                }
                (Op::Payload { .. }, Some(payload), None) => {
                    values.replace(inst.result(), payload);
                    continue;
                }
                (Op::Rethrow { .. }, Some(_), None) => inst.op = Op::Throw { tag: tag(cx)? },
                _ => {}
            }
            blocks[block].insts.push(inst);
        }
    }
    function.apply_replacements();
    Ok(())
}

/// Makes edges pass payloads in place of exceptions.
fn pass_payloads(
    cx: &Context<'_>,
    function: &mut Function,
    pads: &SecondaryMap<Value, Option<Block>>,
) -> Result<()> {
    let Function { layout, blocks, values, .. } = function;
    let mut payloads = SecondaryMap::<Block, Option<Value>>::new();
    for &block in layout.iter() {
        let block = &mut blocks[block];
        let params = block.params.iter_mut().map(|param| &mut param.value);
        for value in params.chain(block.edges.iter_mut().flat_map(|edge| &mut edge.args)) {
            if let Some(pad) = pads[*value] {
                *value = *payloads[pad].get_or_insert_with(|| values.fresh(Type::I32));
            } else if values.ty(*value) == Type::Exception {
                values.set_type(*value, Type::I32);
            }
        }
    }
    for (pad, payload) in payloads.iter().filter_map(|(pad, payload)| Some((pad, (*payload)?))) {
        let op = Op::Payload { tag: tag(cx)?, caught: Some(pad) };
        blocks[pad].insts.insert(1, Inst::new(op, &[payload], NONE, Provenance::default()));
    }
    Ok(())
}

fn tag(cx: &Context<'_>) -> Result<Symbol> {
    let symbols = &cx.module.symbols;
    let tag = symbols.find(CXX_TAG).filter(|&tag| symbols[tag].definition == Definition::Tag);
    tag.ok_or_else(|| Error::invalid(format!("this function needs the tag `{CXX_TAG}`")))
}
