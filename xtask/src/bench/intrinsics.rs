//! Programs that spend their time in vector intrinsics, built from source by varloc and by the peer.

use anyhow::Result;
use testkit::differential::source::{Compiler, Project, SourceFile, Sources, Variant};
use testkit::{Build, Level, Package, STRICT, Target, fixture};

use super::manual;
use super::options::Options;
use super::parallel::side_by_side;
use super::run_time::{Timed, least_seconds};

const PROGRAMS: [&str; 3] = ["xxhash", "blake3", "memchr"];

/// The first is the one that the others are compared with.
const COMPILERS: [Compiler; 3] =
    [Compiler::Peer(Level::O2), Compiler::Varloc(Level::O2), Compiler::Varloc(Level::Og)];

/// Prints a row for each program and target.
pub(super) fn run(options: &Options) -> Result<()> {
    let names = COMPILERS.map(|compiler| format!("{compiler} s")).join(" | ");
    let mut table = format!("| Program | Target | {names} |\n|---|---|--:|--:|--:|\n");
    print!("{table}");
    for name in PROGRAMS {
        // A run on wasm is timed by the wall clock, so no build may go on beside it.
        let built = side_by_side(options.targets.clone(), |target| start(&project(name, target)?))?;
        let times = side_by_side(built, |programs| least_seconds(programs, options.runs))?;
        for (target, seconds) in options.targets.iter().zip(times) {
            let cell = |own: &f64| format!(" {own:.3} ({:.2}×) |", own / seconds[0]);
            let cells: String = seconds[1..].iter().map(cell).collect();
            let row = format!("| {name} | {target} | {:.3} |{cells}\n", seconds[0]);
            print!("{row}");
            table += &row;
        }
    }
    if options.write {
        let text = format!("{}\n\n{table}", manual::machine()?);
        manual::write(manual::PERFORMANCE, "intrinsics", &text)?;
    }
    Ok(())
}

fn start(project: &Project) -> Result<Vec<Timed>> {
    let start = |&compiler: &Compiler| {
        let build = Build::new(&format!("bench-{}-{compiler}", project.name), project.target)?;
        Timed::start(project, &build, &project.compile(&build, compiler, Variant::Usual)?)
    };
    COMPILERS.iter().map(start).collect()
}

fn project(name: &str, target: Target) -> Result<Project> {
    let folder = fixture("corpus").join(name);
    if name != "xxhash" {
        return Ok(Project { name: name.into(), target, sources: Sources::Cargo(folder) });
    }
    let library = Package::Crate("xxhash-c-sys", "0.8.7").dir()?.join("src/c");
    let mut flags = vec![format!("-isystem{}", library.display())];
    if target == Target::Wasm32 {
        flags.extend([format!("-isystem{}", folder.display()), "-msimd128".into()]);
    }
    let library = SourceFile::new(library.join("xxhash.c"), &flags);
    flags.extend(STRICT.iter().map(|&flag| flag.into()));
    let files = vec![library, SourceFile::new(folder.join("driver.c"), &flags)];
    Ok(Project { name: name.into(), target, sources: Sources::Clang(files) })
}
