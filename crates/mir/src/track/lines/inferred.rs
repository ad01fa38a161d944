//! The rows of a function that has no statement records.
//!
//! A statement starts where the line changes, and only at an instruction that is at its own place in
//! source order, or at the code just before that fetches its operands. An instruction that was moved
//! keeps its line but is no statement. One with no source at all counts towards the next that has.

use varloc_emit::Row;
use varloc_source::Program;

use super::{Code, Table};
use crate::analysis::Line;
use crate::ir::{Inst, Opcode};

/// The line of an instruction that is at its own place.
fn placed_line<Op>(source: &Program, inst: &Inst<Op>) -> Option<Line> {
    Line::of(source, inst.from.position.and(inst.from.site.expand())?)
}

pub fn table<Op: Opcode>(code: &Code<'_, Op>) -> Table {
    let (source, function, trace) = (&code.cx.module.source, code.function, code.trace);
    let mut leaving = function.block_map::<Option<Line>>();
    let mut rows = Table::with_capacity(function.inst_count());
    let mut has_prologue_end = false;
    for &block in code.cfg.order() {
        let (insts, first) = (&function.blocks[block].insts, code.starts[block]);
        let mut start = code.opening_length(block);
        // A line goes on only if it is under way on every way in. So a loop starts its line again.
        let incoming = code.cfg.predecessors(block).iter().map(|&source| leaving[source]);
        let mut current = incoming.reduce(|a, b| a.filter(|_| a == b)).flatten();
        let mut is_blank = true;
        for (index, inst) in insts.iter().enumerate().skip(start) {
            let site = inst.from.site.expand();
            if site.is_none() && !(is_blank && index + 1 == insts.len() && first > 0) {
                continue;
            }
            let bytes = trace.extent(first + start).start..trace.extent(first + index).end;
            (start, is_blank) = (index + 1, false);
            if bytes.is_empty() {
                continue;
            }
            let mut row = Row::new(bytes.start, site);
            row.is_statement =
                placed_line(source, inst).is_some_and(|line| current.replace(line) != Some(line));
            row.is_prologue_end =
                row.is_statement && !std::mem::replace(&mut has_prologue_end, true);
            if row.is_statement
                || rows.last().is_none_or(|(at, last)| (*at, last.site) != (block, site))
            {
                rows.push((block, row));
            }
        }
        leaving[block] = current;
    }
    rows
}
