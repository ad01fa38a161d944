//! `cargo xtask bench`: varloc beside llc, on the same IR in the same run.
//!
//! `docs/performance.md` says how each figure is taken.

mod contender;
mod cost;
mod run_time;
mod table;

use anyhow::Result;
use testkit::differential::Matrix;
use testkit::differential::corpus::Library;
use testkit::differential::program::Unit;
use testkit::{Level, Target, project};

use self::contender::Contender;
use self::cost::Cost;
pub(crate) use self::cost::Meter;

/// The least CPU time of one sample of a compilation.
const SAMPLE_SECONDS: f64 = 1.0;

/// What `cargo xtask bench` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// The libraries
    #[arg(default_values_t = Library::C)]
    pub libraries: Vec<Library>,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
    /// Leave llc out, for a quick look at varloc's own figures
    #[arg(long)]
    pub no_llc: bool,
    /// Give both back ends the IR as text, not as bitcode
    #[arg(long)]
    pub text: bool,
    /// How many times each program is run
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Measure everything, and put the table in docs/performance.md
    #[arg(long, conflicts_with_all = ["libraries", "targets", "levels", "no_llc", "text"])]
    pub write: bool,
}

/// Prints the tables. Nothing runs in parallel, so that nothing disturbs the timing.
pub fn run(options: &Options) -> Result<()> {
    project::use_release_varloc()?;
    let mut table = table::heading();
    print!("{table}");
    let mut groups = Vec::new();
    for &library in &options.libraries {
        for &target in options.matrix.targets.iter().filter(|&&target| library.runs_on(target)) {
            let group = Group::measure(library, target, options)?;
            let rows = table::rows(&group);
            print!("{rows}");
            table += &rows;
            groups.push(group);
        }
    }
    let means = table::means(&groups);
    print!("\n{means}");
    if options.write { table::write_to_manual(&format!("{means}\n{table}")) } else { Ok(()) }
}

/// One library on one target, through each back end.
struct Group {
    library: Library,
    target: Target,
    rows: Vec<(BackEnd, Figures)>,
}

impl Group {
    fn measure(library: Library, target: Target, options: &Options) -> Result<Self> {
        let is_asked = |level| options.write || options.matrix.levels.contains(&level);
        let ours = Level::ALL.into_iter().filter(|&level| is_asked(level));
        let mut back_ends = Vec::new();
        for ours in ours.map(BackEnd::Varloc) {
            back_ends
                .extend(ours.peer().filter(|peer| !options.no_llc && !back_ends.contains(peer)));
            back_ends.push(ours);
        }
        let program = library.program(target, Level::O2)?;
        let input = if options.text { Unit::ir } else { Unit::bitcode };
        let contenders =
            back_ends.iter().map(|&back_end| Contender::new(&program, back_end, input));
        let mut contenders = contenders.collect::<Result<Vec<_>>>()?;
        let mut meters: Vec<_> = contenders.iter_mut().flat_map(Contender::meters).collect();
        Meter::take_turns(&mut meters, SAMPLE_SECONDS)?;
        let programs = contenders.iter().map(Contender::link).collect::<Result<Vec<_>>>()?;
        let timed = contenders.iter().zip(run_time::least_seconds(&programs, options.runs)?);
        let figures = timed.map(|(contender, run_seconds)| contender.figures(run_seconds));
        let figures = figures.collect::<Result<Vec<_>>>()?;
        Ok(Self { library, target, rows: back_ends.into_iter().zip(figures).collect() })
    }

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
