//! The README's table: what each compiler costs, beside what a debugger then shows.

use anyhow::Result;
use testkit::Target;
use testkit::differential::corpus::Library;
use testkit::differential::source::Compiler;
use testkit::differential::truth::{self, Judged};

use super::Group;
use super::table::{BUILD, RUN};

/// Both targets would take twice as long to judge, and most people know clang on this one.
const JUDGED_TARGET: Target = Target::Aarch64;

/// Judges each compiler on the cases. The times are the means of the programs in C, on both targets.
pub(super) fn table(groups: &[Group]) -> Result<String> {
    let groups: Vec<_> = groups.iter().filter(|it| Library::C.contains(&it.library)).collect();
    let mut table = "| | Build time | Run time | Lines that stop | Values shown | Values wrong |\n\
                     |---|--:|--:|--:|--:|--:|\n"
        .to_owned();
    for compiler in Compiler::COMPARED {
        let (judged, command) = match compiler {
            Compiler::Peer(_) => (Judged::Clang, "clang"),
            Compiler::Varloc(_) => (Judged::Varloc, "varloc cc"),
        };
        let totals = truth::run(&truth::Options::cases(judged, compiler.level(), JUDGED_TARGET))?;
        let cells = [
            format!("`{command} {}`", compiler.level().flag()),
            BUILD.mean(&groups, compiler),
            RUN.mean(&groups, compiler),
            share(totals.lines_that_stop, totals.lines_at_o0),
            share(totals.values_shown, totals.values_at_o0),
            totals.distinct_wrong.to_string(),
        ];
        table += &format!("| {} |\n", cells.join(" | "));
    }
    Ok(table)
}

/// Rounded down, so that 100% means all.
fn share(part: u64, whole: u64) -> String {
    format!("{}%", 100 * part / whole.max(1))
}
