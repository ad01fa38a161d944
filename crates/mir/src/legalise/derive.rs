//! `derive`: notes how the values that records name were computed, so that value tracking can
//! compute them again after selection has folded them or allocation has overwritten them.
//!
//! It changes no code. It also notes each reversible step away from a named value, since the value
//! can be worked out backwards from the result.

use varloc_source::Operation;

use crate::Result;
use crate::analysis::Cfg;
use crate::generic::{BinaryOp, Function, Inst, Op};
use crate::ir::{Derivation, Origin, Values};
use crate::pass::Context;

/// How many steps from a named value are worth noting.
const DEPTH: u8 = 4;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    let records = function.layout.iter().flat_map(|&block| &function.blocks[block].records);
    let mut named = records.flat_map(|record| record.operands()).peekable();
    if named.peek().is_none() {
        return Ok(());
    }
    // How many more steps may be taken from each value.
    let mut reach = function.value_map::<u8>();
    for &value in named {
        let value = function.values.resolve(value);
        for &part in function.values.parts(value).unwrap_or(&[value]) {
            reach[function.values.resolve(part)] = DEPTH;
        }
    }

    // Backwards, so that every use of a value is seen before its definition.
    let cfg = Cfg::new(function);
    for &block in cfg.order().iter().rev() {
        for inst in function.blocks[block].insts.iter().rev() {
            let Some(derivation) = derivation(&function.values, inst) else { continue };
            let steps = reach[inst.result()];
            let reveals_named = || reach[derivation.left] == DEPTH && derivation.is_reversible();
            if steps > 0 || reveals_named() {
                function.values.set_origin(inst.result(), Origin::Derived(derivation));
            }
            if steps > 1 {
                inst.arg_values().for_each(|arg| reach[arg] = reach[arg].max(steps - 1));
            }
        }
    }
    Ok(())
}

fn derivation(values: &Values, inst: &Inst) -> Option<Derivation> {
    let bits = || values.ty(inst.result()).bits() as u8;
    let operation = match inst.op {
        Op::Binary { op } => Operation::Binary(op),
        Op::Advance => Operation::Binary(BinaryOp::Add),
        Op::Compare { relation } => Operation::Compare(relation),
        Op::ZeroExtend | Op::Bitcast => Operation::ZeroExtend(bits()),
        Op::SignExtend => Operation::SignExtend(bits()),
        Op::SignExtendLow { bits } => Operation::SignExtend(bits),
        Op::Truncate => Operation::Truncate(bits()),
        _ => return None,
    };
    if inst.operands().iter().any(|operand| values.ty(operand.value).is_vector()) {
        return None;
    }
    let right = inst.args().get(1).map(|arg| arg.value);
    Some(Derivation { operation, left: inst.arg(0), right })
}
