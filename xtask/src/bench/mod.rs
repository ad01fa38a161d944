//! `cargo xtask bench`: varloc beside llc, on the same IR in the same run.
//!
//! `docs/performance.md` says how each figure is taken.

mod cost;
mod table;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::cost::Cost;
use crate::coverage::{coverage, debug_sections};
use crate::differential::Matrix;
use crate::differential::corpus::{Library, QUICK};
use crate::differential::program::{Program, check_linked};
use crate::toolkit::Llvm;
use crate::{Build, Command, Level, Target, code_bytes, project};

/// What `cargo xtask bench` is asked to do.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// The libraries
    #[arg(default_values_t = Library::value_variants().to_vec())]
    pub libraries: Vec<Library>,
    /// The targets and levels
    #[command(flatten)]
    pub matrix: Matrix,
    /// Leave llc out, for a quick look at varloc's own figures
    #[arg(long)]
    pub no_llc: bool,
    /// Measure everything, and put the table in docs/performance.md
    #[arg(long, conflicts_with_all = ["libraries", "targets", "levels", "no_llc"])]
    pub write: bool,
}

/// Prints the table, a row at a time. Nothing runs in parallel, so that nothing disturbs the timing.
pub fn run(options: &Options) -> Result<()> {
    project::use_release_varloc()?;
    let mut table = table::heading();
    print!("{table}");
    for &library in &options.libraries {
        for &target in options.matrix.targets.iter().filter(|&&target| library.runs_on(target)) {
            let program = library.program(target, Level::O2)?;
            let mut add_row = |back_end: BackEnd, peer: Option<&Figures>| -> Result<Figures> {
                let figures = measure(&program, back_end)?;
                let row = table::row(
                    [&library.to_string(), &target.to_string(), &back_end.name()],
                    &figures,
                    peer,
                );
                print!("{row}");
                table += &row;
                Ok(figures)
            };
            // llc has no -Og, so its -O2 is the peer of both.
            for (peer_level, levels) in
                [(Level::O0, &[Level::O0][..]), (Level::O2, &[Level::O2, Level::Og])]
            {
                let levels: Vec<_> = levels
                    .iter()
                    .filter(|level| options.write || options.matrix.levels.contains(level))
                    .collect();
                let has_peer = !options.no_llc && !levels.is_empty();
                let peer = has_peer.then(|| add_row(BackEnd::Llc(peer_level), None)).transpose()?;
                for &level in levels {
                    add_row(BackEnd::Varloc(level), peer.as_ref())?;
                }
            }
        }
    }
    if options.write { table::write_to_manual(&table) } else { Ok(()) }
}

#[derive(Clone, Copy)]
enum BackEnd {
    Llc(Level),
    Varloc(Level),
}

impl BackEnd {
    fn name(self) -> String {
        match self {
            Self::Llc(level) => format!("llc {}", level.flag()),
            Self::Varloc(level) => format!("varloc {}", level.flag()),
        }
    }

    fn command(self, target: Target, ir: &Path, object: &Path) -> Result<Command> {
        // The version that clang asks of llc, so that the sizes compare.
        let dwarf_version = ["--dwarf-version", if target == Target::Wasm32 { "4" } else { "5" }];
        let command = match self {
            Self::Llc(level) => Llvm::V22.llc(target).arg(level.flag()),
            Self::Varloc(level) => {
                Command::new(project::varloc()?).args(["compile", level.flag()]).args(dwarf_version)
            }
        };
        Ok(command.arg(ir).arg("-o").arg(object))
    }
}

/// One row of the table. All but the run time is of the library alone, without its driver.
struct Figures {
    compile: Cost,
    code_bytes: usize,
    /// NaN where start-up takes so long that its variation drowns the work.
    run_seconds: f64,
    debug_bytes: usize,
    location_bytes: usize,
    coverage: f64,
}

fn measure(program: &Program, back_end: BackEnd) -> Result<Figures> {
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
        commands.push(back_end.command(target, &ir, &object)?);
        objects.push(object);
    }
    build.step(&commands.pop().context("a program has a driver")?)?;
    let compile = Cost::of(&build, &commands)?;

    let linked = build.link(&objects, &[])?;
    check_linked(&build, &linked, &[], &program.expected(&[])?)?;
    let seconds = |args| anyhow::Ok(Cost::of(&build, &[build.runner(&linked, args)?])?.cpu_seconds);
    // A quick run is nearly all start-up, which in wasmtime includes compiling the module.
    let (whole, start_up) = (seconds(&[])?, seconds(QUICK)?);
    let run_seconds = if start_up < 0.8 * whole { whole - start_up } else { f64::NAN };

    let library = &objects[..commands.len()];
    let alone = std::fs::read(link_alone(&build, library)?)?;
    let sections = debug_sections(&alone)?;
    let size = |prefix| {
        sections
            .iter()
            .filter(|(name, _)| name.starts_with(prefix))
            .map(|(_, data)| data.len())
            .sum()
    };
    Ok(Figures {
        compile,
        code_bytes: library
            .iter()
            .map(|object| Ok(code_bytes(object)?.len()))
            .sum::<Result<_>>()?,
        run_seconds,
        debug_bytes: size(".debug_"),
        location_bytes: size(".debug_loc"),
        coverage: coverage(&alone)?,
    })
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
