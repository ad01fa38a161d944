//! The reason for a gap, in words.

use anstyle::Style;
use varloc_mir::pass::{Cause, Gap};

use crate::terminal::{BAD, DIM};

/// What heads the page of a function that is beyond tracking's budget.
pub(super) const UNTRACKED: &str = "Variables that would take too long to track are missing \
                                    throughout, whatever reason is given for them.";

/// What the back end lost stands out from what it never had.
pub(super) fn style(cause: Cause) -> Style {
    if cause.is_in_ir() { DIM } else { BAD }
}

/// What to say in place of the usual words, if some of the optimiser's `passes` are the cause.
pub(super) fn blaming(cause: Cause, passes: &[&str]) -> Option<String> {
    let is_theirs = matches!(cause, Cause::NeverAssigned | Cause::Dropped | Cause::MissingPieces);
    let what = if cause == Cause::MissingPieces { "pieces dropped" } else { "dropped" };
    (is_theirs && !passes.is_empty()).then(|| format!("{what} by `{}`", passes.join("` or `")))
}

/// Why a line has no stop, where `pass` has removed its statements or else none has.
pub(super) fn for_line(pass: Option<&str>) -> String {
    pass.map_or("has no instruction of its own".into(), |pass| format!("removed by `{pass}`"))
}

/// A few words, for a variable's summary.
pub(super) fn brief(cause: Cause) -> &'static str {
    match cause {
        Cause::NeverAssigned => "never had a value in the IR",
        Cause::NotYetAssigned => "no value yet",
        Cause::Dropped => "dropped by the optimiser",
        Cause::PathsDisagree => "differs by path in the IR",
        Cause::ScopeOver => "forgotten after its scope",
        Cause::MissingPieces => "pieces missing in the IR",
        Cause::Inexpressible => "beyond DWARF",
        Cause::NotComputed => "not computed",
        Cause::GoneBeforehand => "gone before assigned",
        Cause::NoFrame => "no frame",
        Cause::Scattered => "in different places by path",
        Cause::Popped => "popped",
        Cause::Overwritten => "overwritten",
        Cause::DestroyedByCall => "destroyed by a call",
    }
}

/// What to say beside the instruction that ends a location.
pub(super) fn at_culprit(cause: Cause) -> Option<&'static str> {
    match cause {
        Cause::Popped => Some("popped here"),
        Cause::Overwritten => Some("overwritten by this instruction"),
        Cause::DestroyedByCall => Some("destroyed by this call"),
        _ => None,
    }
}

/// What to say where a gap starts. `at` is the address that it names, as the page shows it.
pub(super) fn in_full(gap: Gap, at: &str) -> String {
    let reason = match gap.cause {
        Cause::NeverAssigned => brief(gap.cause).into(),
        Cause::NotYetAssigned => "has no value in the IR yet".into(),
        Cause::Dropped => "dropped by the optimiser before us".into(),
        Cause::PathsDisagree => {
            format!("the IR describes it differently on the paths that meet at {at}")
        }
        Cause::ScopeOver => "forgotten once the code of its scope was over".into(),
        Cause::MissingPieces => "the IR has only some of its pieces".into(),
        Cause::Inexpressible => "no DWARF for its location is read right by every debugger".into(),
        Cause::NotComputed => "its value is computed later, or never".into(),
        Cause::GoneBeforehand => "its value was gone before it was assigned".into(),
        Cause::NoFrame => "lives in the frame, which does not exist here".into(),
        Cause::Scattered => format!("the paths that meet at {at} leave it in different places"),
        Cause::Popped => format!("popped at {at}"),
        Cause::Overwritten => format!("overwritten at {at}"),
        Cause::DestroyedByCall => format!("destroyed by the call at {at}"),
    };
    if gap.on_some_paths { format!("{reason} (on some paths to here)") } else { reason }
}
