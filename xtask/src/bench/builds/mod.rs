//! Whole builds from source with debug info, by varloc and by clang or rustc.

mod size;
mod summary;
mod table;

use anyhow::Result;
use testkit::differential::corpus::Library;
use testkit::differential::source::{Compiler, Plan, Variant};
use testkit::{Build, Target};

use super::cost::{Cost, Meter};
use super::manual;
use super::options::Options;
use super::parallel::side_by_side;
use super::run_time::{Timed, least_seconds};

/// Prints a row for each build, and then the means.
pub(super) fn run(options: &Options) -> Result<()> {
    let mut table = table::HEADING.to_owned();
    print!("{table}");
    let mut groups = Vec::new();
    for &library in &options.libraries {
        // A run on wasm is timed by the wall clock, so nothing that has threads may go on beside it.
        let built = side_by_side(options.targets.clone(), |target| {
            Built::new(library, target, &options.compilers)
        })?;
        for group in side_by_side(built, |built| built.time(options.runs))? {
            let rows = table::rows(&group);
            print!("{rows}");
            table += &rows;
            groups.push(group);
        }
    }
    let means = table::means(&groups);
    println!("\n{means}");
    if options.write {
        let tables = format!("{}\n\n{means}\n{table}", manual::machine()?);
        manual::write(manual::PERFORMANCE, "builds", &tables)?;
        let summary = summary::table(&groups)?;
        println!("\n{summary}");
        manual::write("README.md", "summary", &summary)?;
    }
    Ok(())
}

/// One library on one target, through each compiler.
struct Group {
    library: Library,
    target: Target,
    rows: Vec<(Compiler, Figures)>,
}

impl Group {
    fn figures(&self, compiler: Compiler) -> Option<&Figures> {
        self.rows.iter().find(|(own, _)| *own == compiler).map(|(_, figures)| figures)
    }
}

/// One row of the table.
struct Figures {
    build: Cost,
    code_bytes: usize,
    run_seconds: f64,
}

/// A group whose programs are waiting to run.
struct Built {
    library: Library,
    target: Target,
    /// With the cost of the build, and the size of its code.
    compilers: Vec<(Compiler, Cost, usize)>,
    programs: Vec<Timed>,
}

impl Built {
    fn new(library: Library, target: Target, compilers: &[Compiler]) -> Result<Self> {
        let project = library.project(target)?;
        let (mut builds, mut meters) = (Vec::new(), Vec::new());
        for &compiler in compilers {
            let build = Build::new(&format!("bench-{library}-{compiler}"), target)?;
            let Plan { commands, outputs } = project.plan(&build, compiler, Variant::Usual)?;
            commands.iter().try_for_each(|command| build.log(command))?;
            meters.push(Meter::new(&commands));
            builds.push((compiler, build, outputs));
        }
        Meter::take_turns(&mut meters.iter_mut().collect::<Vec<_>>())?;
        let mut built = Self { library, target, compilers: Vec::new(), programs: Vec::new() };
        for ((compiler, build, outputs), meter) in builds.iter().zip(&meters) {
            let code_bytes = size::own_code(&project, build, outputs)?;
            built.compilers.push((*compiler, meter.cost(), code_bytes));
            built.programs.push(Timed::start(&project, build, outputs)?);
        }
        Ok(built)
    }

    fn time(self, most_runs: u32) -> Result<Group> {
        let timed = self.compilers.into_iter().zip(least_seconds(self.programs, most_runs)?);
        let rows = timed.map(|((compiler, build, code_bytes), run_seconds)| {
            (compiler, Figures { build, code_bytes, run_seconds })
        });
        Ok(Group { library: self.library, target: self.target, rows: rows.collect() })
    }
}
