//! Source lines, as a debugger tells them apart.

use std::iter::successors;

use varloc_source::{FileId, Program, SiteId};

/// What a debugger steps from one to the next of: a line of one inlined copy of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    number: u32,
    file: Option<FileId>,
    inlined_at: Option<SiteId>,
}

impl Line {
    /// None for code that belongs to no line.
    pub fn of(source: &Program, site: SiteId) -> Option<Line> {
        let site = &source.sites[site];
        let file = site.scope.and_then(|scope| source.scopes[scope].declared.file);
        (site.line != 0).then_some(Line { number: site.line, file, inlined_at: site.inlined_at })
    }

    /// `site`, and then the inlined calls around it from the innermost out.
    pub fn frames(source: &Program, site: SiteId) -> impl Iterator<Item = SiteId> {
        successors(Some(site), |&site| source.sites[site].inlined_at)
    }

    /// Whether a backtrace at `site` shows this line.
    pub fn is_under_way(self, source: &Program, site: SiteId) -> bool {
        let is_in_frame = |&site: &SiteId| source.sites[site].inlined_at == self.inlined_at;
        let own = Line::frames(source, site).find(is_in_frame);
        own.is_some_and(|own| Line::of(source, own) == Some(self))
    }
}
