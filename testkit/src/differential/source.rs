//! Whole builds from source, by the peer or by varloc with its own optimiser.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::program::{contents_with_headers, printed_within};
use crate::toolkit::{Entry, Llvm, cxx, setjmp};
use crate::{Build, Command, Level, Rust, Target, WasmEh, files_under, project, zig};

/// Who builds a project, and at which level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compiler {
    /// clang 22, rustc or Zig, with LLVM's optimiser and back end.
    Peer(Level),
    /// The same front end, with varloc's.
    Varloc(Level),
}

impl Compiler {
    /// Those that the benchmark compares. At `-O0` varloc has no optimiser.
    pub const COMPARED: [Self; 5] = [
        Self::Peer(Level::O0),
        Self::Peer(Level::Og),
        Self::Peer(Level::O2),
        Self::Varloc(Level::Og),
        Self::Varloc(Level::O2),
    ];

    /// Its level.
    pub fn level(self) -> Level {
        let (Self::Peer(level) | Self::Varloc(level)) = self;
        level
    }

    fn name(self) -> &'static str {
        match self {
            Self::Peer(Level::O0) => "peer-O0",
            Self::Peer(Level::Og) => "peer-Og",
            Self::Peer(Level::O2) => "peer-O2",
            Self::Varloc(Level::O0) => "varloc-O0",
            Self::Varloc(Level::Og) => "varloc-Og",
            Self::Varloc(Level::O2) => "varloc-O2",
        }
    }
}

impl ValueEnum for Compiler {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::COMPARED
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name().into())
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A program, as its sources.
#[derive(Clone, Debug)]
pub struct Project {
    /// Tells this program from every other of its target.
    pub name: String,
    /// What it is built for.
    pub target: Target,
    /// What it is built from.
    pub sources: Sources,
}

/// What a front end is given.
#[derive(Clone, Debug)]
pub enum Sources {
    /// Files of C or C++.
    Clang(Vec<SourceFile>),
    /// The folder of a package, which makes a static library that exports `main`.
    Cargo(PathBuf),
    /// One file, which exports `main`.
    Zig(PathBuf),
}

/// A file of C or C++.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// Where it is.
    pub path: PathBuf,
    /// What clang needs for it, but for the target and the level.
    pub flags: Vec<String>,
}

impl SourceFile {
    /// A file with these flags.
    pub fn new(path: impl Into<PathBuf>, flags: &[impl AsRef<str>]) -> Self {
        Self { path: path.into(), flags: flags.iter().map(|flag| flag.as_ref().into()).collect() }
    }

    /// Gives this file to `clang`, which may be varloc.
    pub(super) fn pass_to(&self, clang: Command, target: Target) -> Command {
        clang.args(cxx::clang_args(&self.path, target)).args(&self.flags).arg(&self.path)
    }
}

/// How a build departs from the usual one, which has debug info.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// It doesn't.
    Usual,
    /// varloc runs its verifier after every pass.
    Verified,
    /// C and C++ are compiled without `-g`.
    WithoutDebugInfo,
}

/// All of a build but its link.
pub struct Plan {
    /// These start from nothing each time that they are run.
    pub commands: Vec<Command>,
    /// The objects or the archive that they make.
    pub outputs: Vec<PathBuf>,
}

impl Project {
    /// The commands that compile the project in `build`.
    pub fn plan(&self, build: &Build, compiler: Compiler, variant: Variant) -> Result<Plan> {
        let output = build.dir().join(format!("{compiler}.{variant:?}"));
        match &self.sources {
            Sources::Clang(files) => plan_clang(files, build, compiler, variant, &output),
            Sources::Cargo(package) => plan_cargo(package, self.target, compiler, variant, &output),
            Sources::Zig(file) => plan_zig(file, self.target, compiler, variant, &output),
        }
    }

    /// Runs those commands, and returns their outputs.
    pub fn compile(
        &self,
        build: &Build,
        compiler: Compiler,
        variant: Variant,
    ) -> Result<Vec<PathBuf>> {
        let Plan { commands, outputs } = self.plan(build, compiler, variant)?;
        commands.iter().try_for_each(|command| build.step(command).map(drop))?;
        Ok(outputs)
    }

    /// Links those outputs with the libraries of the project's language.
    pub fn link(&self, build: &Build, outputs: &[PathBuf], args: &[&str]) -> Result<PathBuf> {
        match &self.sources {
            Sources::Clang(files) if files.iter().any(|file| setjmp::is_asked_for(&file.flags)) => {
                build.link(&[outputs, &[setjmp::runtime()?]].concat(), args)
            }
            Sources::Clang(_) if self.is_cxx() => build.link_cxx(outputs, args),
            Sources::Clang(_) | Sources::Zig(_) => build.link(outputs, args),
            Sources::Cargo(_) => {
                // wasi-libc's reference to `main` is weak, and would take nothing from an archive.
                let main = format!("-Wl,--undefined={}", self.target.main_symbol());
                build.link(outputs, &[args, &["-Wl,--gc-sections", &main]].concat())
            }
        }
    }

    /// Whether it has a file of C++.
    pub fn is_cxx(&self) -> bool {
        matches!(&self.sources, Sources::Clang(files) if files.iter().any(|it| cxx::is_source(&it.path)))
    }

    /// What the peer's unoptimised build prints, or `None` if it is still running after `cpu_seconds`.
    pub(super) fn expected_within(
        &self,
        args: &[&str],
        cpu_seconds: u32,
    ) -> Result<Option<String>> {
        let level = Level::O0;
        let key = (self.target, level, args, cpu_seconds, self.fingerprint()?);
        let name = format!("{}.peer", self.name);
        printed_within(&Entry::new(&name, key)?, args, cpu_seconds, || {
            // node spends less of the limit on starting than wasmtime does.
            let build = Build::new(&format!("{name}{}", args.concat()), self.target)?;
            let build = build.with_wasm_eh(WasmEh::Legacy);
            let outputs = self.compile(&build, Compiler::Peer(level), Variant::WithoutDebugInfo)?;
            self.link(&build, &outputs, &[]).map(|program| (build, program))
        })
    }

    /// All that the program's output depends on.
    fn fingerprint(&self) -> Result<Vec<Vec<u8>>> {
        match &self.sources {
            Sources::Clang(files) => files.iter().try_fold(Vec::new(), |mut parts, file| {
                parts.push(file.flags.join(" ").into_bytes());
                parts.extend(contents_with_headers(&file.path)?);
                Ok(parts)
            }),
            Sources::Cargo(package) => package_contents(package),
            Sources::Zig(file) => Ok(vec![fs::read(file)?]),
        }
    }
}

/// The contents of a Cargo package's own files.
pub(super) fn package_contents(package: &Path) -> Result<Vec<Vec<u8>>> {
    let mut files = files_under(&package.join("src"))?;
    files.extend(["Cargo.toml", "Cargo.lock"].map(|name| package.join(name)));
    Ok(files.iter().map(fs::read).collect::<Result<_, _>>()?)
}

/// The file name of a Cargo package's static library.
pub(super) fn archive_name(package: &Path) -> Result<String> {
    let manifest = fs::read_to_string(package.join("Cargo.toml"))?;
    let name = manifest.lines().find_map(|line| line.strip_prefix("name = "));
    Ok(format!("lib{}.a", name.context("a package has a name")?.trim_matches('"')))
}

fn plan_clang(
    files: &[SourceFile],
    build: &Build,
    compiler: Compiler,
    variant: Variant,
    output: &Path,
) -> Result<Plan> {
    let clang = match compiler {
        Compiler::Peer(_) => Llvm::V22.clang(build.target()),
        Compiler::Varloc(_) => build.driver("cc")?.args(verify_option(variant)),
    };
    let debug_info = (variant != Variant::WithoutDebugInfo).then_some("-g");
    let clang = clang.args(["-c", compiler.level().flag()]).args(debug_info);
    let (mut commands, mut outputs) = (Vec::new(), Vec::new());
    for file in files {
        let name = file.path.file_name().context("a source file has a name")?;
        let object = output.with_added_extension(name).with_added_extension("o");
        let encoding = match setjmp::is_asked_for(&file.flags) {
            true => vec!["-mllvm", build.wasm_eh().llvm_option()],
            false => build.wasm_eh().clang_args(&file.path, build.target()),
        };
        let clang = file.pass_to(clang.clone().args(encoding), build.target());
        commands.push(clang.arg("-o").arg(&object));
        outputs.push(object);
    }
    Ok(Plan { commands, outputs })
}

/// `-O2` is the `release` profile, and the other levels are `dev`. rustc's nearest to `-Og` is 1.
fn plan_cargo(
    package: &Path,
    target: Target,
    compiler: Compiler,
    variant: Variant,
    output: &Path,
) -> Result<Plan> {
    let (rust, triple) = (Rust::get()?, target.rust_triple());
    rust.cargo()?.dir(package).args(["fetch", "--locked"]).run()?;
    let (cargo, results) = match compiler {
        Compiler::Peer(_) => (rust.cargo()?.arg("build"), output.to_owned()),
        Compiler::Varloc(_) => {
            let cargo = rust.provide(Command::varloc("cargo")?)?.arg("build");
            (cargo.args(verify_option(variant)), output.join("varloc"))
        }
    };
    let (profile, folder) = match compiler {
        Compiler::Peer(Level::Og) => (Some("--config=profile.dev.opt-level=1"), "debug"),
        Compiler::Varloc(Level::Og) => (Some("--varloc-level=g"), "debug"),
        _ if compiler.level() == Level::O2 => (Some("--release"), "release"),
        _ => (None, "debug"),
    };
    // For a dependency that has C in it.
    let cc = match compiler {
        Compiler::Peer(_) => "clang-22".into(),
        Compiler::Varloc(_) => format!("{} cc", project::varloc()?.display()),
    };
    let cargo = cargo.env("TARGET_CC", cc).env("TARGET_CFLAGS", compiler.level().flag());
    let cargo = cargo.env("VARLOC_CLANG", "clang-22");
    let cargo = cargo.dir(package).args(profile).args(["--frozen", "--target", triple]);
    Ok(Plan {
        commands: vec![
            Command::new("rm").arg("-rf").arg(output),
            cargo.arg("--target-dir").arg(output),
        ],
        outputs: vec![results.join(triple).join(folder).join(archive_name(package)?)],
    })
}

/// `-O0` is `Debug`, and the other levels are `ReleaseSafe`.
fn plan_zig(
    file: &Path,
    target: Target,
    compiler: Compiler,
    variant: Variant,
    output: &Path,
) -> Result<Plan> {
    let [object, bitcode] = ["o", "bc"].map(|extension| output.with_added_extension(extension));
    let zig = zig::build_object(target, compiler.level())?.arg(file);
    let commands = match compiler {
        Compiler::Peer(_) => vec![zig.arg(format!("-femit-bin={}", object.display()))],
        Compiler::Varloc(level) => {
            // Zig shows its unoptimised IR only on the way to some other output.
            let optimised = output.with_added_extension("optimised.bc");
            let zig = zig.arg("-fno-emit-bin").args([
                format!("-femit-llvm-bc={}", optimised.display()),
                format!("--verbose-llvm-bc={}", bitcode.display()),
            ]);
            let varloc = Command::varloc("compile")?.args(["--optimise", level.flag()]);
            let varloc = varloc.args((variant == Variant::Verified).then_some("--verify"));
            let varloc = varloc.arg("--library-path").arg(zig::dir()?.join("lib"));
            vec![zig, varloc.arg(bitcode).arg("-o").arg(&object)]
        }
    };
    Ok(Plan { commands, outputs: vec![object] })
}

fn verify_option(variant: Variant) -> Option<&'static str> {
    (variant == Variant::Verified).then_some("--varloc-verify")
}
