//! `encode-tables`: chooses a form for each `table`, and for each `literal`.
//!
//! A table that stays is encoded as distances of 16 bits, which follow the function's code. A block
//! that does nothing else, as the target of a computed `goto`, is then repeated in place of each
//! jump to it.
//!
//! A table becomes a row of jumps if those distances are too short, if the code may not be read, or
//! if each of its targets would need a landing pad. For the first two reasons, a literal is put
//! together in a scratch register.
//!
//! ```text
//!                adr x16, row
//! table x0  =>   add x16, x16, w0, uxtw 2
//!                dispatch x16
//! ```

use super::branches::{Extents, Flow, jumps_are_stops};
use super::isa::{Access, AluOp, ConvertOp, Extend, Function, Inst, Op, Precision, Register, Size};
use super::writer::{nameless, rewrite};
use crate::Result;
use crate::ir::{Attribute, Block, BlockData, Definition};
use crate::pass::Context;

/// The most instructions in a function with tables of distances. Half of their reach is left for
/// the code that is still to be added.
const MOST_WORDS: usize = 1 << 15;

pub fn run(context: &Context<'_>, function: &mut Function) -> Result<()> {
    let has_table = |&block: &Block| function.blocks[block].insts.last().is_some_and(is_table);
    if function.literals.is_empty() && !function.layout.iter().any(has_table) {
        return Ok(());
    }
    let is_execute_only = matches!(
        context.module.symbols.definition(function.symbol),
        Definition::Function(own) if own.is_execute_only
    );
    let has_no_data = is_execute_only || Extents::new(function).total >= MOST_WORDS;
    if has_no_data {
        spell_out_literals(function);
    }
    if has_no_data || function.has(Attribute::BranchTargets) {
        make_rows(function);
        return Ok(());
    }
    if !jumps_are_stops(context, function) {
        repeat_at_jumps(function);
    }
    // The lookup is several instructions, so it gives up their registers before the first.
    let is_lookup = |inst: &Inst| is_table(inst) || inst.op == Op::JumpThroughTable;
    rewrite(function, is_lookup, |writer, inst| {
        let written = [Register::SCRATCH.into(), Register::SECOND_SCRATCH.into()];
        writer.emit(Op::Undefined, &written, &[]);
        writer.insts.push(inst);
    });
    Ok(())
}

fn spell_out_literals(function: &mut Function) {
    let literals = std::mem::take(&mut function.literals);
    let is_literal = |inst: &Inst| matches!(inst.op, Op::LoadLiteral { .. });
    rewrite(function, is_literal, |writer, inst| {
        let Op::LoadLiteral { access, bits } = inst.op else { return };
        let (result, scratch) = (inst.results()[0], Register::SECOND_SCRATCH.into());
        let (op, size, precision) = (ConvertOp::FromBits, Size::X, Precision::Double);
        let low = if access == Access::Q { nameless(result) } else { result };
        writer.constant(scratch, size, literals[bits] as u64);
        writer.define(low, Op::Convert { op, size, precision }, &[scratch]);
        if access == Access::Q {
            writer.constant(scratch, size, (literals[bits] >> 64) as u64);
            writer.define(result, Op::InsertHigh, &[low, scratch]);
        }
    });
}

fn is_table(inst: &Inst) -> bool {
    matches!(inst.op, Op::Table { .. })
}

fn repeat_at_jumps(function: &mut Function) {
    let only_looks_up = |block: &BlockData<Op>| {
        matches!(block.insts[..], [Inst { op: Op::Table { unchecked: true }, .. }])
    };
    let flow = Flow::new(function);
    for &block in &function.layout {
        let data = &function.blocks[block];
        let last = data.insts.len() - 1;
        if data.insts[last].op == Op::Jump
            && !flow.falls_through(block, data.edges[0].target)
            && only_looks_up(&function.blocks[flow.destination(data.edges[0].target)])
        {
            function.blocks[block].insts[last].op = Op::JumpThroughTable;
        }
    }
}

fn make_rows(function: &mut Function) {
    // An entry is a jump, perhaps after a landing pad.
    let amount = if function.has(Attribute::BranchTargets) { 3 } else { 2 };
    rewrite(function, is_table, |writer, inst| {
        let (entry, unchecked) =
            (Register::SCRATCH.into(), inst.op == Op::Table { unchecked: true });
        // These two, the test of the flags, the indirect jump and the jump along edge 0.
        writer.define(entry, Op::Here { distance: 5 - i32::from(unchecked) }, &[]);
        let add = Op::Extended { op: AluOp::Add, size: Size::X, extend: Extend::Uxtw, amount };
        writer.define(entry, add, &[entry, inst.args()[0]]);
        writer.perform(Op::Dispatch { unchecked }, &[entry]);
    });
}
