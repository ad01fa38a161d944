//! `combine`: folds an extension into the load that only it uses.
//!
//! ```text
//! %a:i32 = load i8 zero %p
//! %b:i32 = sextlow 8 %a       =>    %c:i64 = load i8 sign %p
//! %c:i64 = sext %b
//! ```

use varloc_source::Operation;

use crate::Result;
use crate::generic::{BinaryOp, Function, Inst, Op};
use crate::ir::{Derivation, Extension, Origin, Type, Values, low_bits};
use crate::pass::{Context, Level};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if cx.options.level == Level::Fast {
        return Ok(());
    }
    let uses = function.use_counts();
    // The index in its block of each load, or of some other instruction if it is in another block.
    let mut loads = function.value_map::<u32>();
    for &block in &function.layout {
        let insts = &mut function.blocks[block].insts;
        let mut kept = 0;
        for index in 0..insts.len() {
            let (before, rest) = insts.split_at_mut(index);
            let inst = &rest[0];
            if matches!(inst.op, Op::ZeroExtend | Op::SignExtend | Op::SignExtendLow { .. })
                && uses[inst.arg(0)] == 1
                && let at = loads[inst.arg(0)]
                && let Some(load) = before[..kept].get_mut(at as usize)
                && fold_extension(&mut function.values, load, inst)
            {
                loads[inst.result()] = at;
                continue;
            }
            if matches!(inst.op, Op::Load { .. }) {
                loads[inst.result()] = kept as u32;
            }
            insts.swap(kept, index);
            kept += 1;
        }
        insts.truncate(kept);
    }
    Ok(())
}

/// Makes `load` define the result of `extend`, if it can.
fn fold_extension(values: &mut Values, load: &mut Inst, extend: &Inst) -> bool {
    let Op::Load { memory, extension, align, ordering } = load.op else { return false };
    let (old, new) = (load.result(), extend.result());
    let is_whole = memory == values.ty(old);
    let extension = match (extend.op, extension) {
        _ if old != extend.arg(0) || ordering.synchronises() => return false,
        (Op::SignExtendLow { bits }, Extension::Zero) if memory == Type::Int(bits.into()) => {
            Extension::Sign
        }
        (Op::SignExtend, _) if is_whole => Extension::Sign,
        (Op::ZeroExtend, _) if is_whole => Extension::Zero,
        (Op::SignExtend, Extension::Sign) => Extension::Sign,
        (Op::SignExtend | Op::ZeroExtend, Extension::Zero) => Extension::Zero,
        _ => return false,
    };
    load.op = Op::Load { memory, extension, align, ordering };
    load.results_mut()[0] = new.into();
    if matches!(extend.op, Op::SignExtendLow { .. }) {
        let mask = values.constant(values.ty(old), low_bits(u64::MAX, memory.bits()));
        let operation = Operation::Binary(BinaryOp::And);
        values.set_origin(
            old,
            Origin::Derived(Derivation { operation, left: new, right: Some(mask) }),
        );
    } else {
        values.replace(old, new);
    }
    true
}
