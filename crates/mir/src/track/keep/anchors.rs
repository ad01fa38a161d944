//! Adds the instructions that kept records need at their own places.
//!
//! A `stop` follows each statement. No pass deletes one, or moves an effect across it. And a variable
//! that points to a symbol gets the address computed, since lldb does not relocate one in a location.
//!
//! ```text
//! #statement at 4          #statement at 4
//! p = @table         =>    stop at 4
//!                          %a = or @table, @table
//!                          p = %a
//! ```

use varloc_source::Yield;

use crate::generic::{BinaryOp, Inst, Op};
use crate::ir::{
    Assignment, BlockData, Immediate, Opcode, Position, Provenance, Record, RecordKind, Values,
};
use crate::pass::Context;

pub fn add_code(cx: &Context<'_>, values: &mut Values, block: &mut BlockData<Op>) {
    if !block.records.iter().any(|record| cx.keeps(record)) {
        return;
    }
    let end = super::last_index(block);
    let indices: Vec<_> = block.placed_records().map(|(index, _)| index).collect();
    let mut records = indices.into_iter().zip(&mut block.records).peekable();
    let mut code = Code { insts: Vec::with_capacity(2 * block.insts.len()), added: 0, latest: 0 };
    for (index, mut inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
        while let Some((_, record)) = records.next_if(|it| it.0 <= index && !inst.op.is_pad()) {
            code.latest = code.latest.max(record.after + code.added);
            let is_kept = index <= end && cx.keeps(record);
            if is_kept {
                code.compute_addresses(values, record);
            }
            record.after = code.latest;
            if let Some(site) = record.site().filter(|_| is_kept) {
                code.add(Inst::bare(Op::Stop, Provenance { site: site.into(), position: None }));
            }
        }
        inst.from.position = inst.from.position.map(|it| it.saturating_add(code.added));
        code.latest = inst.from.position.map_or(code.latest, u32::from);
        // The records that open a pad follow its first instruction, so the next can't share that one's position.
        code.added += u32::from(inst.op.is_pad());
        code.insts.push(inst);
    }
    records.for_each(|(_, record)| record.after += code.added);
    block.insts = code.insts;
}

/// A block's instructions so far. Each that is added takes a position, so all that follows moves up.
struct Code {
    insts: Vec<Inst>,
    added: u32,
    latest: u32,
}

impl Code {
    fn add(&mut self, mut inst: Inst) {
        (self.added, self.latest) = (self.added + 1, self.latest + 1);
        inst.from.position = Position::new(self.latest);
        self.insts.push(inst);
    }

    fn compute_addresses(&mut self, values: &mut Values, record: &mut Record) {
        let RecordKind::Assign(Assignment { description: Some(description), .. }) =
            &mut record.kind
        else {
            return;
        };
        let is_value = description.expression.yields() == Yield::Value;
        for operand in description.operands.iter_mut().filter(|_| is_value) {
            let address = values.resolve(*operand);
            if let Some(Immediate::Symbol { .. }) = values.as_immediate(address) {
                // Unlike a constant, its result is not made again at each use.
                let op = Op::Binary { op: BinaryOp::Or };
                *operand = values.fresh(values.ty(address));
                self.add(Inst::new(op, &[*operand], &[address, address], Provenance::default()));
            }
        }
    }
}
