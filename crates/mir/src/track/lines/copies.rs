//! Finds the stops that need a breakpoint besides the first row of their line.
//!
//! For a breakpoint on a line, gdb and lldb take the line's lowest address in each lexical block.
//! That is enough if every path to the line's other stops passes there. It is not if the line has
//! been copied. lldb also takes a row that is no stop, so those before a line's first stop lose the line.
//!
//! ```text
//! a: branch %empty -> b, loop
//! b: call @print at 9              the debugger's choice
//! loop: ...
//! c: call @print at 9              a copy
//! ```

use std::cell::LazyCell;

use super::{Code, Table};
use crate::analysis::{Dominators, Line};
use crate::ir::{Attribute, Block};
use crate::track::{Exposure, Stoppable};

pub fn mark<Op: Stoppable>(code: &Code<'_, Op>, table: &mut Table) {
    let source = &code.cx.module.source;
    let lines = table.iter().zip(0..).filter_map(|((_, row), number)| {
        Some((Line::of(source, row.site.filter(|_| row.has_line)?)?, number))
    });
    let mut lines: Vec<(Line, usize)> = lines.collect();
    lines.sort_unstable();

    let tree = LazyCell::new(|| {
        let (dominators, mut ranks) = (Dominators::new(&code.cfg), code.cfg.block_map());
        (0u32..).zip(dominators.preorder()).for_each(|(rank, &block)| ranks[block] = rank);
        (dominators, ranks)
    });
    // An inferred stop may repeat a site in one run of its statement.
    let sites_tell_copies = code.function.has(Attribute::HasStatements);
    let mut calls = code.cfg.block_map::<Option<bool>>();
    let mut has_call = |block: Block| {
        let mut insts = code.function.blocks[block].insts.iter();
        *calls[block].get_or_insert_with(|| insts.any(|it| it.op.exposure() == Exposure::Call))
    };
    let mut stops = Vec::new();
    for rows in lines.chunk_by(|a, b| a.0 == b.0).filter(|rows| rows.len() > 1) {
        let numbers = rows.iter().map(|&(_, number)| number);
        stops.clear();
        stops.extend(numbers.clone().filter(|&number| table[number].1.is_statement));
        let Some(&first_stop) = stops.first() else { continue };
        let mut lowest = first_stop;
        for number in numbers.take_while(|&number| number < first_stop) {
            // A backtrace needs the line of a call.
            let (block, row) = &mut table[number];
            row.has_line = has_call(*block);
            lowest = if row.has_line { lowest.min(number) } else { lowest };
        }
        stops.sort_by_key(|&number| tree.1[table[number].0]);
        // The latest stop that no other of its line dominates.
        let mut root = None;
        for &number in &stops {
            let (block, row) = &mut table[number];
            let needs_breakpoint = match root {
                Some((above, site)) if tree.0.dominates(above, *block) => {
                    sites_tell_copies && site == row.site
                }
                _ => {
                    root = Some((*block, row.site));
                    true
                }
            };
            row.is_copy = needs_breakpoint && number != lowest;
        }
    }
}
