//! `mark-statements`: notes where an unoptimised build would stop, before any code moves.
//!
//! It needs every instruction to be where the source has it. It leaves a record at each statement,
//! and from then on the lines of instructions no longer say where to stop.
//!
//! ```text
//!                              #statement at 4
//! %a = load &x at 4:9          %a = load &x at 4:9
//! store &y, %a at 4:7    =>    store &y, %a at 4:7
//!                              #statement at 5
//! return at 5                  return at 5
//! ```

use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Attribute, Record, RecordKind};
use varloc_source::{FileId, Program, SiteId};

use crate::pass::Context;

/// What a debugger steps from one to the next of.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Line {
    number: u32,
    file: Option<FileId>,
    inlined_at: Option<SiteId>,
}

impl Line {
    fn of(source: &Program, site: SiteId) -> Option<Line> {
        let site = &source.sites[site];
        let file = site.scope.and_then(|scope| source.scopes[scope].declared.file);
        (site.line != 0).then_some(Line { number: site.line, file, inlined_at: site.inlined_at })
    }
}

pub fn run(cx: &Context<'_>, function: &mut Function) {
    function.add_attribute(Attribute::HasStatements);
    if function.subprogram.is_none() {
        return;
    }
    let cfg = Cfg::new(function);
    let mut leaving = function.block_map::<Option<Line>>();
    for &id in cfg.order() {
        // A line goes on only if it is under way on every way in. So a loop starts its line again.
        let incoming = cfg.predecessors(id).iter().map(|&source| leaving[source]);
        let mut current = incoming.reduce(|a, b| a.filter(|_| a == b)).flatten();
        let block = &mut function.blocks[id];
        // An unoptimised build has no lifetime markers.
        for inst in block.insts.iter().filter(|inst| !matches!(inst.op, Op::Lifetime { .. })) {
            if let (Some(site), Some(position)) = (inst.from.site.expand(), inst.from.position)
                && let Some(line) = Line::of(&cx.module.source, site)
                && current.replace(line) != Some(line)
            {
                block.records.push(Record::new(position.get() - 1, RecordKind::Statement(site)));
            }
        }
        block.records.sort_by_key(|record| record.after);
        leaving[id] = current;
    }
}
