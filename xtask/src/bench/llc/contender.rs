//! One back end's build of one program, and its figures.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use testkit::differential::corpus::Library;
use testkit::differential::program::Unit;
use testkit::differential::source::Project;
use testkit::{Build, Command, Llvm, Target, code_bytes, debug_sections};

use super::{BackEnd, Figures};
use crate::bench::cost::Meter;
use crate::bench::run_time::Timed;

pub(super) struct Contender {
    project: Project,
    build: Build,
    driver: PathBuf,
    /// varloc has two threads for this.
    library: Compilation,
    on_one_thread: Option<Compilation>,
}

/// Objects, which are there once the meter has run.
struct Compilation {
    objects: Vec<PathBuf>,
    meter: Meter,
}

impl Contender {
    /// `input` gives the file that a unit is compiled from.
    pub(super) fn new(
        library: Library,
        target: Target,
        back_end: BackEnd,
        input: fn(&Unit) -> Result<PathBuf>,
    ) -> Result<Self> {
        let (project, program) =
            (library.project(target)?, library.program(target, back_end.ir_level())?);
        let name = format!("bench-{}-{}", program.name, back_end.name().replace(' ', ""));
        let build = Build::new(&name, program.target)?;
        let (driver, library) = program.units.split_last().context("a program has a driver")?;
        let command = |unit, threads| {
            anyhow::Ok(command(back_end, program.target, unit, threads)?.arg(input(unit)?))
        };
        let compilation = |threads| {
            let (mut objects, mut commands) = (Vec::new(), Vec::new());
            for (number, unit) in library.iter().enumerate() {
                let object = build.dir().join(format!("{number}.j{threads}.o"));
                commands.push(command(unit, threads)?.arg("-o").arg(&object));
                objects.push(object);
            }
            commands.iter().try_for_each(|command| build.log(command))?;
            anyhow::Ok(Compilation { objects, meter: Meter::new(&commands) })
        };
        let has_threads = matches!(back_end, BackEnd::Varloc(_));
        Ok(Self {
            project,
            driver: build.make(command(driver, 2)?, Path::new("driver"), "o")?,
            library: compilation(2)?,
            on_one_thread: has_threads.then(|| compilation(1)).transpose()?,
            build,
        })
    }

    /// These must run before the other steps.
    pub(super) fn meters(&mut self) -> impl Iterator<Item = &mut Meter> {
        self.on_one_thread.iter_mut().chain([&mut self.library]).map(|it| &mut it.meter)
    }

    /// Requires that the objects don't depend on the threads, and starts the program.
    pub(super) fn start(&self) -> Result<Timed> {
        let Self { project, build, library, .. } = self;
        let others = self.on_one_thread.iter().flat_map(|it| &it.objects);
        for (object, other) in library.objects.iter().zip(others) {
            let is_same = fs::read(object)? == fs::read(other)?;
            ensure!(is_same, "{} differs from {}", object.display(), other.display());
        }
        let objects: Vec<_> = library.objects.iter().chain([&self.driver]).cloned().collect();
        Timed::start(project, build, &objects)
    }

    pub(super) fn figures(&self, run_seconds: f64) -> Result<Figures> {
        let Self { build, library: Compilation { objects, meter }, on_one_thread, .. } = self;
        let alone = link_alone(build, objects)?;
        let bytes = fs::read(&alone)?;
        let sections = debug_sections(&bytes)?;
        let size = |prefix| {
            let wanted = sections.iter().filter(|(name, _)| name.starts_with(prefix));
            wanted.map(|(_, data)| data.len()).sum()
        };
        let compile = meter.cost();
        let wall_on_one_thread = on_one_thread.as_ref().map(|it| it.meter.cost().wall_seconds);
        Ok(Figures {
            compile,
            speed_up: wall_on_one_thread.map(|seconds| seconds / compile.wall_seconds),
            code_bytes: objects.iter().map(|it| Ok(code_bytes(it)?.len())).sum::<Result<_>>()?,
            run_seconds,
            debug_bytes: size(".debug_"),
            location_bytes: size(".debug_loc"),
            coverage: build.report(&alone)?["coverage"].as_f64().context("a report has a total")?,
        })
    }
}

/// The command that compiles a unit, but for its input and its `-o`.
fn command(back_end: BackEnd, target: Target, unit: &Unit, threads: u32) -> Result<Command> {
    // The version that clang asks of llc, so that the sizes compare.
    let dwarf_version = ["--dwarf-version", if target == Target::Wasm32 { "4" } else { "5" }];
    Ok(match back_end {
        BackEnd::Llc(level) => unit.llc().arg(level.flag()),
        BackEnd::Varloc(level) => {
            let options = [level.flag(), &format!("-j{threads}")];
            Command::varloc("compile")?.args(options).args(dwarf_version).args(unit.varloc_args())
        }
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
