//! The rows of a function whose records say where its statements start.
//!
//! lldb stops wherever the line changes, and gdb wherever an inlined call starts, whether or not the
//! row is a statement. So code keeps its own site only if its line is already under way, or if it is
//! a call, which backtraces show. Other code counts towards the statement that it is in.

use smallvec::SmallVec;
use varloc_emit::Row;
use varloc_source::{Program, SiteId};

use super::{Code, Stops, Table};
use crate::analysis::Line;
use crate::ir::Block;
use crate::track::{Exposure, Stoppable};

/// What a debugger shows for some code.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shown {
    site: SiteId,
    /// If not, the site only gives the scope.
    has_line: bool,
}

impl Shown {
    fn at(site: SiteId) -> Self {
        Shown { site, has_line: true }
    }

    fn row(self, offset: u32) -> Row {
        let mut row = Row::new(offset, Some(self.site));
        (row.is_statement, row.has_line) = (false, self.has_line);
        row
    }

    /// What is true of both: the innermost frame that they share, with its line if they agree on it.
    fn meet(self, other: Shown, source: &Program) -> Shown {
        let frames = |it: Shown| Line::frames(source, it.site).collect::<SmallVec<[_; 8]>>();
        let (ours, theirs) = (frames(self), frames(other));
        let pairs = ours.iter().rev().zip(theirs.iter().rev());
        let shared =
            pairs.take_while(|(a, b)| a == b).count().min(ours.len().min(theirs.len()) - 1);
        let [site, their_site] = [ours, theirs].map(|frames| frames[frames.len() - 1 - shared]);
        let has_line = (self.has_line || site != self.site)
            && (other.has_line || their_site != other.site)
            && Line::of(source, site) == Line::of(source, their_site);
        Shown { site, has_line }
    }
}

pub fn table<Op: Stoppable>(code: &Code<'_, Op>, stops: &Stops) -> Table {
    let (source, function) = (&code.cx.module.source, code.function);
    let mut table = Table::with_capacity(function.inst_count());
    let mut leaving = function.block_map::<Option<Shown>>();
    for &block in code.cfg.order() {
        let incoming = code.cfg.predecessors(block).iter().map(|&before| leaving[before]);
        let known = incoming.clone().flatten().reduce(|a, b| a.meet(b, source));
        // The way round a loop is not known yet, and may come from any line.
        let is_certain = incoming.into_iter().all(|shown| shown.is_some());
        let entering = known.map(|it| Shown { has_line: it.has_line && is_certain, ..it });
        leaving[block] = add_block(code, stops, block, entering, &mut table);
    }
    if let Some((_, first_stop)) = table.iter_mut().find(|(_, row)| row.is_statement) {
        first_stop.is_prologue_end = true;
    }
    table
}

/// Adds a block's rows, and gives what is shown at its end.
fn add_block<Op: Stoppable>(
    code: &Code<'_, Op>,
    stops: &Stops,
    block: Block,
    mut current: Option<Shown>,
    table: &mut Table,
) -> Option<Shown> {
    let source = &code.cx.module.source;
    let mut stops = stops.of(block).iter().peekable();
    // A stop may be early. The code before this index then belongs to earlier statements.
    let mut caught_up = 0;
    let mut has_row = false;
    for (index, inst) in code.function.blocks[block].insts.iter().enumerate() {
        let bytes = code.bytes(block, index);
        if bytes.is_empty() {
            continue;
        }
        let stop = stops.next_if(|stop| stop.index == index);
        caught_up = stop.map_or(caught_up, |stop| stop.statement.index);
        let is_call = inst.op.exposure() == Exposure::Call;
        let is_under_way = |site| {
            let both = Line::of(source, site).zip(current);
            both.is_some_and(|(line, current)| line.is_under_way(source, current.site))
        };
        let next = match (stop, inst.from.site.expand()) {
            (_, Some(site)) if is_call && (stop.is_none() || Line::of(source, site).is_some()) => {
                Some(Shown::at(site))
            }
            (Some(stop), _) => Some(Shown::at(stop.statement.site)),
            (None, Some(site))
                if inst.from.position.is_some()
                    && index >= caught_up
                    && current.is_some_and(|it| it.has_line && it.site != site)
                    && is_under_way(site) =>
            {
                Some(Shown::at(site))
            }
            (None, _) => current,
        };
        if let Some(next) = next.filter(|_| stop.is_some() || next != current || !has_row) {
            let mut row = next.row(bytes.start);
            row.is_statement = stop.is_some_and(|stop| !stop.statement.is_resumed);
            table.push((block, row));
            has_row = true;
        }
        current = next;
    }
    current
}
