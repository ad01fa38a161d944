//! `cargo xtask bench`: varloc beside llc, on the same IR in the same run.
//!
//! `docs/performance.md` says how each figure is taken.

mod cost;
mod run_time;
mod table;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub(crate) use self::cost::Cost;
use self::run_time::Timed;
use crate::differential::Matrix;
use crate::differential::corpus::Library;
use crate::differential::program::{Program, Unit, check_linked};
use crate::toolkit::Llvm;
use crate::{Build, Command, Level, Target, code_bytes, debug_sections, project};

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
    /// How many times each program is run
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    pub runs: u32,
    /// Measure everything, and put the table in docs/performance.md
    #[arg(long, conflicts_with_all = ["libraries", "targets", "levels", "no_llc"])]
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
        let ours = [Level::O0, Level::O2, Level::Og].into_iter().filter(|&level| is_asked(level));
        let mut back_ends = Vec::new();
        for ours in ours.map(BackEnd::Varloc) {
            back_ends
                .extend(ours.peer().filter(|peer| !options.no_llc && !back_ends.contains(peer)));
            back_ends.push(ours);
        }
        let program = library.program(target, Level::O2)?;
        let measured = back_ends.iter().map(|&back_end| measure(&program, back_end));
        let (figures, programs): (Vec<_>, Vec<_>) = measured.collect::<Result<_>>()?;
        let timed = figures.into_iter().zip(run_time::least_seconds(&programs, options.runs)?);
        let figures = timed.map(|(figures, run_seconds)| Figures { run_seconds, ..figures });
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

    fn command(self, target: Target, unit: &Unit, object: &Path) -> Result<Command> {
        // The version that clang asks of llc, so that the sizes compare.
        let dwarf_version = ["--dwarf-version", if target == Target::Wasm32 { "4" } else { "5" }];
        let command = match self {
            Self::Llc(level) => unit.llc().arg(level.flag()),
            Self::Varloc(level) => {
                Command::new(project::varloc()?).args(["compile", level.flag()]).args(dwarf_version)
            }
        };
        Ok(command.arg(unit.ir()?).arg("-o").arg(object))
    }
}

/// One row of the table. All but the run time is of the library alone, without its driver.
struct Figures {
    compile: Cost,
    code_bytes: usize,
    /// NaN until the program has run.
    run_seconds: f64,
    debug_bytes: usize,
    location_bytes: usize,
    coverage: f64,
}

fn measure(program: &Program, back_end: BackEnd) -> Result<(Figures, Timed)> {
    let target = program.target;
    let build = Build::new(
        &format!("bench-{}-{}", program.name, back_end.name().replace(' ', "")),
        target,
    )?;
    let (mut objects, mut commands) = (Vec::new(), Vec::new());
    for unit in &program.units {
        let ir = unit.ir()?;
        let object =
            build.dir().join(ir.with_extension("o").file_name().context("IR is in a file")?);
        commands.push(back_end.command(target, unit, &object)?);
        objects.push(object);
    }
    build.step(&commands.pop().context("a program has a driver")?)?;
    let compile = Cost::of(&build, &commands, 2.0)?;

    let linked = program.link(&build, &objects, &[])?;
    check_linked(&build, &linked, &[], &program.expected(&[])?)?;

    let library = &objects[..commands.len()];
    let alone = link_alone(&build, library)?;
    let bytes = std::fs::read(&alone)?;
    let sections = debug_sections(&bytes)?;
    let size = |prefix| {
        sections
            .iter()
            .filter(|(name, _)| name.starts_with(prefix))
            .map(|(_, data)| data.len())
            .sum()
    };
    let figures = Figures {
        compile,
        code_bytes: library
            .iter()
            .map(|object| Ok(code_bytes(object)?.len()))
            .sum::<Result<_>>()?,
        run_seconds: f64::NAN,
        debug_bytes: size(".debug_"),
        location_bytes: size(".debug_loc"),
        coverage: build.report(&alone)?["coverage"].as_f64().context("a report has a total")?,
    };
    Ok((figures, Timed::link(build, &objects)?))
}

/// Links without the C library, whose own debug info would blur the figures, and drops no function.
fn link_alone(build: &Build, objects: &[PathBuf]) -> Result<PathBuf> {
    let how = match build.target() {
        Target::Wasm32 => "-Wl,--no-entry,--no-gc-sections,--allow-undefined",
        Target::Aarch64 => "-shared",
    };
    let link =
        Llvm::V22.clang(build.target()).args(["-nostdlib", "-fuse-ld=lld", how]).args(objects);
    build.make(link, Path::new("library"), "linked")
}
