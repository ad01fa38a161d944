//! `mark-statements`: notes where an unoptimised build would stop, before any code moves.
//!
//! It needs every instruction to be where the source has it. It leaves a record at each statement,
//! and from then on the lines of instructions no longer say where to stop. For `-Og` it also notes
//! where a call returns to the middle of a statement, since `finish` stops there.
//!
//! ```text
//!                              #statement at 4
//! %a = load &x at 4:9          %a = load &x at 4:9
//! store &y, %a at 4:7    =>    store &y, %a at 4:7
//!                              #statement at 5
//! return at 5                  return at 5
//! ```

use varloc_mir::analysis::{Cfg, Line};
use varloc_mir::generic::{Function, Inst, Op};
use varloc_mir::ir::{Attribute, Opcode, Record, RecordKind, SideEffect};

use crate::pass::Context;

/// Where the source is, between two instructions.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The line that is under way on every path.
    line: Option<Line>,
    is_after_call: bool,
}

impl Progress {
    fn meet(self, other: Progress) -> Progress {
        Progress { line: self.line.filter(|_| self.line == other.line), is_after_call: false }
    }
}

pub fn run(cx: &Context<'_>, function: &mut Function) {
    function.add_attribute(Attribute::HasStatements);
    if function.subprogram.is_none() {
        return;
    }
    let (source, cfg, uses) = (&cx.module.source, Cfg::new(function), function.use_counts());
    let makes_code = |inst: &&Inst| match inst.op {
        Op::Lifetime { .. } => false,
        op => op.side_effect() == SideEffect::Writes || inst.result_values().any(|it| uses[it] > 0),
    };
    let mut leaving = function.block_map::<Progress>();
    for &id in cfg.order() {
        // The way round a loop has no line yet. So a loop starts its line again.
        let incoming = cfg.predecessors(id).iter().map(|&source| leaving[source]);
        let mut now = incoming.reduce(Progress::meet).unwrap_or_default();
        let block = &mut function.blocks[id];
        for inst in block.insts.iter().filter(makes_code) {
            if let (Some(site), Some(position)) = (inst.from.site.expand(), inst.from.position)
                && let Some(line) = Line::of(source, site)
            {
                let is_kept = cx.kept.has_site(source, site);
                let kind = match now.line == Some(line) {
                    false => Some(RecordKind::Statement(site)),
                    true => (now.is_after_call && is_kept).then_some(RecordKind::Resume(site)),
                };
                block.records.extend(kind.map(|kind| Record::new(position.get() - 1, kind)));
                let mut is_after_call = matches!(inst.op, Op::Call { .. });
                // On a stack machine, taking a call's result is more code on the call's own line.
                let pops = !cx.module.target().has_registers && !inst.results().is_empty();
                if is_after_call && pops && !inst.op.is_terminator() && is_kept {
                    block.records.push(Record::new(position.get(), RecordKind::Resume(site)));
                    is_after_call = false;
                }
                now = Progress { line: Some(line), is_after_call };
            }
        }
        block.records.sort_by_key(|record| record.after);
        leaving[id] = now;
    }
}
