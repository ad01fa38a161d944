//! Finds the lines of the user's own code that stop at `-O0`, by running such a build.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::stops::{self, Line};
use crate::backtrace;
use crate::check::options::Options;
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::machine::{self, Ending, Observer, Plan, Stopped, Then};
use crate::source::Source;

struct Collector {
    lines_at: FxHashMap<u64, Vec<Line>>,
    reached: FxHashSet<Line>,
}

impl Observer for Collector {
    fn stopped(&mut self, program: &mut dyn Stopped) -> Result<Then> {
        self.reached.extend(self.lines_at.remove(&program.instruction().pc).unwrap_or_default());
        program.mute()?;
        Ok(Then::Resume)
    }
}

pub(super) fn run(
    program: &Path,
    source: &Source,
    options: &Options,
    mut plan: Plan,
) -> Result<(FxHashSet<Line>, Ending)> {
    let is_library = |path: &Path| {
        options.library_folders().any(|folder| path.starts_with(folder))
            || path.iter().any(|folder| folder == "rustlib")
    };
    let image = Arc::new(Image::open(program)?);
    let info = DebugInfo::load(&image)?;
    let mut lines_at: FxHashMap<u64, Vec<Line>> = FxHashMap::default();
    for function in info.functions.iter().filter(|it| source.routine(&it.name, it.line).is_some()) {
        for row in stops::rows(&info, function).filter(|row| !is_library(Path::new(row.path()))) {
            lines_at.entry(row.range.start).or_default().push(stops::line(row));
        }
    }
    plan.breakpoints = lines_at.keys().copied().collect();
    plan.breakpoints.sort_unstable();
    let collector = Collector { lines_at, reached: FxHashSet::default() };
    let (collector, ending) = machine::run(&image, &plan, collector)?;
    if let Err(death) = &ending.status {
        bail!("the program dies at -O0: {}", backtrace::describe(death, &image));
    }
    Ok((collector.reached, ending))
}
