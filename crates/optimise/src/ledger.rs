//! For `varloc explain`: which pass cost a variable or a stop.
//!
//! No pass knows of this. The manager takes a census of a function's records before and after each.

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_mir::generic::Function;
use varloc_mir::ir::RecordKind;
use varloc_mir::pass::{Context, Loss, Lost};
use varloc_source::{FileId, Instance, SiteId, VariableId};

/// How many of a variable's records give it a value, and how many don't.
#[derive(Clone, Copy, Default)]
struct Tally {
    described: usize,
    lost: usize,
}

#[derive(Default)]
pub struct Census {
    variables: FxHashMap<Instance<VariableId>, Tally>,
    /// The lines that have a statement, in each inlined call.
    lines: FxHashSet<(Option<FileId>, u32, Option<SiteId>)>,
}

impl Census {
    /// None unless there is an inquiry.
    pub fn take(cx: &Context<'_>, function: &Function) -> Option<Self> {
        let (source, mut census) = (&cx.module.source, cx.inquiry.map(|_| Census::default())?);
        for record in function.layout.iter().flat_map(|&block| &function.blocks[block].records) {
            if let Some(assignment) = record.assignment() {
                let tally = census.variables.entry(assignment.variable).or_default();
                match assignment.description {
                    Some(_) => tally.described += 1,
                    None => tally.lost += 1,
                }
            } else if let RecordKind::Statement(site) = record.kind {
                let site = &source.sites[site];
                let file = site.scope.and_then(|scope| source.scopes[scope].declared.file);
                census.lines.insert((file, site.line, site.inlined_at));
            }
        }
        Some(census)
    }

    /// Tells the inquiry that `pass` is to blame for all that the function has lost since. Gives the
    /// census as it is now.
    pub fn blame(&self, cx: &Context<'_>, pass: &'static str, function: &Function) -> Option<Self> {
        let later = Census::take(cx, function)?;
        if let (Some(inquiry), Some(host)) = (cx.inquiry, function.subprogram) {
            inquiry.note(self.lost_by(&later).map(|what| Loss { pass, host, what }));
        }
        Some(later)
    }

    fn lost_by<'a>(&'a self, later: &'a Census) -> impl Iterator<Item = Lost> {
        let variables = self.variables.iter().filter(|&(variable, old)| {
            let new = later.variables.get(variable).copied().unwrap_or_default();
            // A pass that copies code copies the records with no value too.
            let has_turned =
                new.lost > old.lost && (old.lost == 0 || new.described < old.described);
            has_turned || old.described > 0 && new.described == 0
        });
        let lines = self.lines.difference(&later.lines);
        (variables.map(|(variable, _)| Lost::Variable(variable.id)))
            .chain(lines.map(|&(file, line, _)| Lost::Line(file, line)))
    }
}
