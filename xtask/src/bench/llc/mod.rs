//! The back end alone: varloc beside llc, on the same IR.

mod contender;
mod table;

use anyhow::Result;
use testkit::differential::corpus::Library;
use testkit::differential::program::Unit;
use testkit::{Level, Target};

use self::contender::Contender;
use super::cost::{Cost, Meter};
use super::manual;
use super::options::Options;
use super::parallel::side_by_side;
use super::run_time::least_seconds;

/// Prints a row for each compilation, and then the means.
pub(super) fn run(options: &Options) -> Result<()> {
    let mut table = table::heading();
    print!("{table}");
    let mut groups = Vec::new();
    for &library in options.libraries.iter().filter(|library| Library::C.contains(library)) {
        for group in measure(library, options)? {
            let rows = table::rows(&group);
            print!("{rows}");
            table += &rows;
            groups.push(group);
        }
    }
    let means = table::means(&groups);
    print!("\n{means}");
    if options.write {
        let tables = format!("{}\n\n{means}\n{table}", manual::machine()?);
        manual::write(manual::PERFORMANCE, "llc", &tables)?;
    }
    Ok(())
}

/// A group for each target.
fn measure(library: Library, options: &Options) -> Result<Vec<Group>> {
    let (back_ends, targets) = (back_ends(options), options.targets.clone());
    let input = if options.text { Unit::ir } else { Unit::bitcode };
    let mut fields = side_by_side(targets.clone(), |target| {
        let contenders = back_ends.iter().map(|&it| Contender::new(library, target, it, input));
        contenders.collect::<Result<Vec<_>>>()
    })?;
    // Wall times are measured here, so nothing else runs.
    for contenders in &mut fields {
        Meter::take_turns(
            &mut contenders.iter_mut().flat_map(Contender::meters).collect::<Vec<_>>(),
        )?;
    }
    let programs = side_by_side(fields.iter().collect(), |contenders| {
        contenders.iter().map(Contender::start).collect()
    })?;
    let times = side_by_side(programs, |programs| least_seconds(programs, options.runs))?;
    let group = |((target, contenders), times): ((Target, Vec<Contender>), Vec<f64>)| {
        let figures = contenders.iter().zip(times).map(|(it, seconds)| it.figures(seconds));
        let rows = back_ends.iter().copied().zip(figures.collect::<Result<Vec<_>>>()?).collect();
        Ok(Group { library, target, rows })
    };
    side_by_side(targets.into_iter().zip(fields).zip(times).collect(), group)
}

/// Each of varloc's levels, after its peer.
fn back_ends(options: &Options) -> Vec<BackEnd> {
    let mut back_ends = Vec::new();
    for ours in options.levels.iter().copied().map(BackEnd::Varloc) {
        back_ends.extend(ours.peer().filter(|peer| !options.no_llc && !back_ends.contains(peer)));
        back_ends.push(ours);
    }
    back_ends
}

/// One library on one target, through each back end.
struct Group {
    library: Library,
    target: Target,
    rows: Vec<(BackEnd, Figures)>,
}

impl Group {
    fn figures(&self, back_end: BackEnd) -> Option<&Figures> {
        self.rows.iter().find(|(own, _)| *own == back_end).map(|(_, figures)| figures)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum BackEnd {
    Llc(Level),
    Varloc(Level),
}

impl BackEnd {
    /// llc has no `-Og`, so its `-O2` is the peer of both.
    fn peer(self) -> Option<Self> {
        match self {
            Self::Llc(_) => None,
            Self::Varloc(Level::O0) => Some(Self::Llc(Level::O0)),
            Self::Varloc(_) => Some(Self::Llc(Level::O2)),
        }
    }

    /// The level at which clang makes its input.
    fn ir_level(self) -> Level {
        match self {
            Self::Llc(Level::O0) | Self::Varloc(Level::O0) => Level::O0,
            Self::Llc(_) | Self::Varloc(_) => Level::O2,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Llc(level) => format!("llc {}", level.flag()),
            Self::Varloc(level) => format!("varloc {}", level.flag()),
        }
    }
}

/// One row of the table. All but the run time is of the library alone, without its driver.
struct Figures {
    compile: Cost,
    /// The wall time on one thread over that on two. llc has only one.
    speed_up: Option<f64>,
    code_bytes: usize,
    run_seconds: f64,
    debug_bytes: usize,
    location_bytes: usize,
    coverage: f64,
}
