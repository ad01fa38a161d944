//! The rows of a function's line table.
//!
//! A statement starts where the line changes, and only at an instruction that is at its own place in
//! source order, or at the code just before that fetches its operands. An instruction that was moved
//! keeps its line but is no statement. One with no source at all counts towards the next that has.

use cranelift_entity::SecondaryMap;
use varloc_emit::Row;
use varloc_source::{FileId, Program, SiteId};

use super::{Code, Effect, Trace};
use crate::analysis::Cfg;
use crate::ir::{Block, Function, Inst, Opcode, SideEffect};

/// What a debugger steps from one to the next of.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Line {
    number: u32,
    file: Option<FileId>,
    inlined_at: Option<SiteId>,
}

/// The line of an instruction that is at its own place.
fn placed_line<Op>(source: &Program, inst: &Inst<Op>) -> Option<Line> {
    let site = &source.sites[inst.from.position.and(inst.from.site.expand())?];
    let file = site.scope.and_then(|scope| source.scopes[scope].declared.file);
    (site.line != 0).then_some(Line { number: site.line, file, inlined_at: site.inlined_at })
}

pub fn rows<Op: Opcode>(code: &Code<'_, Op>) -> Vec<Row> {
    let (source, function, trace) = (&code.cx.module.source, code.function, code.trace);
    let entering = lines_on_entry(source, function, &code.cfg);
    let mut rows = Vec::<Row>::with_capacity(function.inst_count());
    let mut has_prologue_end = false;
    for &block in &function.layout {
        let (insts, first) = (&function.blocks[block].insts, code.starts[block]);
        let mut start = match first {
            0 => prologue_length(insts, trace),
            _ => insts.iter().take_while(|inst| inst.op.is_marker()).count(),
        };
        let (mut current, mut is_stop_due, mut is_blank) = (entering[block], false, true);
        for (index, inst) in insts.iter().enumerate().skip(start) {
            let site = inst.from.site.expand();
            if site.is_none() && !(is_blank && index + 1 == insts.len() && first > 0) {
                continue;
            }
            let line = placed_line(source, inst);
            is_stop_due |= line.is_some() && line != current;
            current = line.or(current);
            let bytes = trace.extent(first + start).start..trace.extent(first + index).end;
            (start, is_blank) = (index + 1, false);
            if bytes.is_empty() {
                continue;
            }
            let mut row = Row::new(bytes.start, site);
            row.is_statement = line.is_some() && std::mem::take(&mut is_stop_due);
            row.is_prologue_end =
                row.is_statement && !std::mem::replace(&mut has_prologue_end, true);
            if row.is_statement || rows.last().is_none_or(|last| last.site != site) {
                rows.push(row);
            }
        }
    }
    // Whatever an encoder adds after the last instruction has no line.
    rows.push(Row::new(trace.end(), None));
    rows
}

/// How many instructions of the entry block belong to the function's opening line: those up to the
/// last that builds the frame or stores a parameter, before any has a source of its own.
fn prologue_length<Op: Opcode>(insts: &[Inst<Op>], trace: &Trace) -> usize {
    let unsourced = insts.iter().take_while(|inst| inst.from.site.is_none()).count();
    let is_preparation = |&index: &usize| {
        insts[index].op.side_effect() == SideEffect::Writes
            || trace.effects_of(index..index + 1).contains(&Effect::FrameBuilt)
    };
    (0..unsourced).rfind(is_preparation).map_or(0, |last| last + 1)
}

/// The line that is under way at the start of each block, if all ways in agree on one. Going round
/// a loop starts its line again.
fn lines_on_entry<Op>(
    source: &Program,
    function: &Function<Op>,
    cfg: &Cfg,
) -> SecondaryMap<Block, Option<Line>> {
    let (mut entering, mut leaving) = (function.block_map(), function.block_map::<Option<Line>>());
    for &block in cfg.order() {
        let incoming = cfg.predecessors(block).iter().map(|&source| leaving[source]);
        entering[block] = incoming.reduce(|a, b| a.filter(|_| a == b)).flatten();
        let last =
            function.blocks[block].insts.iter().rev().find_map(|inst| placed_line(source, inst));
        leaving[block] = last.or(entering[block]);
    }
    entering
}
