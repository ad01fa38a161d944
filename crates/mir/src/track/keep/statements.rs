//! Puts a `stop` after each kept statement. No pass deletes one, or moves an effect across it.
//!
//! ```text
//! #statement at 4          #statement at 4
//! x = %a             =>    stop at 4
//!                          x = %a
//! ```

use crate::generic::{Inst, Op};
use crate::ir::{BlockData, Opcode, Position, Provenance, Record};
use crate::pass::Context;

pub fn add_stops(cx: &Context<'_>, block: &mut BlockData<Op>) {
    let kept_site = |record: &Record| record.site().filter(|_| cx.keeps(record));
    if !block.records.iter().any(|record| kept_site(record).is_some()) {
        return;
    }
    let end = super::last_index(block);
    let indices: Vec<_> = block.placed_records().map(|(index, _)| index).collect();
    let mut records = indices.into_iter().zip(&mut block.records).peekable();
    // Each stop takes a position, so all that follows moves up by one.
    let (mut added, mut latest) = (0, 0);
    for (index, mut inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
        while let Some((_, record)) = records.next_if(|it| it.0 <= index && !inst.op.is_pad()) {
            record.after = latest.max(record.after + added);
            if let Some(site) = kept_site(record).filter(|_| index <= end) {
                (added, latest) = (added + 1, record.after + 1);
                let from = Provenance { site: site.into(), position: Position::new(latest) };
                block.insts.push(Inst::bare(Op::Stop, from));
            }
        }
        inst.from.position = inst.from.position.map(|position| position.saturating_add(added));
        latest = inst.from.position.map_or(latest, u32::from);
        block.insts.push(inst);
    }
    records.for_each(|(_, record)| record.after += added);
}
