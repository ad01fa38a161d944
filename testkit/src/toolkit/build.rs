//! Takes a program from source to a running process, one tool at a time.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Command, Entry, Llvm, Output, STRICT, Target, WasmEh, cxx, project};

/// The file in a build's folder that lists every command so far.
const LOG: &str = "commands.sh";
const RUN_CPU_SECONDS: u32 = 120;
const RUN_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// A target, and a folder for the files of one test.
///
/// Each step returns the path of the file that it made. The folder stays behind with a list of the
/// commands that were run, and every error points to that list.
#[derive(Debug)]
pub struct Build {
    target: Target,
    wasm_eh: WasmEh,
    pub(super) is_on_newest_processor: bool,
    dir: PathBuf,
}

impl Build {
    /// Starts afresh in `target/scratch/NAME.TARGET`. No two tests may have the same name.
    pub fn new(name: &str, target: Target) -> Result<Self> {
        let dir = project::scratch_dir().join(format!("{name}.{target}"));
        if dir.exists() {
            fs::remove_dir_all(&dir).with_context(|| format!("cannot empty {}", dir.display()))?;
        }
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(Self { target, wasm_eh: WasmEh::default(), is_on_newest_processor: false, dir })
    }

    /// Makes the steps write, link and run this encoding of wasm exceptions.
    pub fn with_wasm_eh(self, wasm_eh: WasmEh) -> Self {
        Self { wasm_eh, ..self }
    }

    /// Makes qemu emulate every feature that it has, so that it enforces branch protection.
    pub fn on_newest_processor(self) -> Self {
        Self { is_on_newest_processor: true, ..self }
    }

    /// The target that the steps build for.
    pub fn target(&self) -> Target {
        self.target
    }

    pub(crate) fn wasm_eh(&self) -> WasmEh {
        self.wasm_eh
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Deletes the folder.
    pub fn remove(self) -> Result<()> {
        Ok(fs::remove_dir_all(self.dir)?)
    }

    /// Writes a file into the folder.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.dir.join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Turns C, or C++ in a `.cpp` file, into IR with debug info.
    pub fn clang(&self, source: &Path, args: &[&str]) -> Result<PathBuf> {
        let clang = Llvm::V22.clang_to_ir(self.target).args(cxx::clang_args(source, self.target));
        self.make(clang.args(args).arg(source), source, "ll")
    }

    /// Runs `varloc compile` on IR or MIR. The result is an object, unless `args` have an `--emit`.
    pub fn varloc(&self, input: &Path, args: &[&str]) -> Result<PathBuf> {
        let emits = |kind| args.windows(2).any(|pair| pair == ["--emit", kind]);
        let extension = if emits("mir") {
            "mir"
        } else if emits("module") {
            "wasm"
        } else {
            "varloc.o"
        };
        let varloc = Command::varloc("compile")?.arg(input);
        self.make(varloc.args(self.wasm_eh.varloc_args()).args(args), input, extension)
    }

    /// `varloc cc` or `varloc c++`, for the target and in the folder.
    pub fn driver(&self, command: &str) -> Result<Command> {
        let varloc = Command::varloc(command)?.args(self.target.clang_args());
        Ok(varloc.env("VARLOC_CLANG", "clang-22").dir(&self.dir))
    }

    /// Copies the contents of another folder into this one.
    pub fn copy_in(&self, folder: &Path) -> Result<()> {
        self.step(&Command::new("cp").arg("-R").arg(folder.join(".")).arg(&self.dir)).map(drop)
    }

    /// Compiles IR to an object with LLVM's back end.
    pub fn llc(&self, ir: &Path, args: &[&str]) -> Result<PathBuf> {
        let llc = Llvm::V22.llc(self.target).args(self.wasm_eh.llc_args(self.target));
        self.make(llc.args(args).arg(ir), ir, "llc.o")
    }

    /// Links objects with the C library. On AArch64 that is static and through lld, unless `args` have
    /// `-pie`, `-shared` or `-fuse-ld=bfd`.
    pub fn link(&self, objects: &[impl AsRef<Path>], args: &[&str]) -> Result<PathBuf> {
        let shared = args.contains(&"-shared");
        let (defaults, extension): (&[&str], _) = match self.target {
            // The default stack of 64 KiB is too small for unoptimised code.
            Target::Wasm32 => (&["-Wl,-z,stack-size=1048576"], "wasm"),
            Target::Aarch64 if shared => (&["-fuse-ld=lld"], "so"),
            Target::Aarch64 if args.contains(&"-pie") => (&["-fuse-ld=lld"], "elf"),
            Target::Aarch64 => (&["-fuse-ld=lld", "-static"], "elf"),
        };
        let first = objects.first().context("there is nothing to link")?.as_ref();
        let command = Llvm::V22.clang(self.target).args(defaults);
        let runtime = (self.target == Target::Wasm32).then(wasm_stack_protector).transpose()?;
        let command = command.args(objects.iter().map(AsRef::as_ref)).args(runtime).args(args);
        // wasm-ld only warns of a call whose signature differs from the definition's.
        self.make(command.args(["-lm", "-Wl,--fatal-warnings"]), first, extension)
    }

    /// Like [`Build::link`], with the C++ library and a runtime that throws.
    pub fn link_cxx(&self, objects: &[impl AsRef<Path>], args: &[&str]) -> Result<PathBuf> {
        let mut objects: Vec<_> = objects.iter().map(|object| object.as_ref().to_owned()).collect();
        if self.target == Target::Wasm32 {
            objects.extend(self.wasm_eh.runtime()?);
        }
        self.link(&objects, &[&["--driver-mode=g++"], args].concat())
    }

    /// The command that runs a linked program with these arguments.
    pub fn runner(&self, program: &Path, args: &[&str]) -> Result<Command> {
        let command = match self.target {
            Target::Wasm32 => self.wasm_eh.engine(program)?,
            Target::Aarch64 => self.qemu().arg(program),
        };
        Ok(command.args(args).timeout(RUN_TIMEOUT))
    }

    /// Runs a linked program, requires exit status 0, and returns what it printed.
    pub fn run(&self, program: &Path) -> Result<String> {
        self.run_with(program, &[])
    }

    /// Like [`Build::run`], with arguments for the program.
    pub fn run_with(&self, program: &Path, args: &[&str]) -> Result<String> {
        self.step(&self.runner(program, args)?.cpu_limit(RUN_CPU_SECONDS))
    }

    /// Runs any other command as a step of this build, requires success, and returns what it printed.
    pub fn step(&self, command: &Command) -> Result<String> {
        self.explain(self.try_step(command)?.success())
    }

    /// Like [`Build::step`], whatever the exit status.
    pub fn try_step(&self, command: &Command) -> Result<Output> {
        self.log(command)?;
        self.explain(command.output())
    }

    /// Runs a command with `-o` and a new file that is named after `input`.
    pub fn make(&self, command: Command, input: &Path, extension: &str) -> Result<PathBuf> {
        let name = input.file_name().context("the input has no name")?.to_string_lossy();
        let stem = name.split('.').next().unwrap_or_default();
        let numbered = (2..).map(|count| format!("{stem}.{count}.{extension}"));
        let output = std::iter::once(format!("{stem}.{extension}"))
            .chain(numbered)
            .map(|name| self.dir.join(name))
            .find(|path| !path.exists())
            .context("no file name is free")?;
        self.step(&command.arg("-o").arg(&output))?;
        Ok(output)
    }

    /// Adds to an error where to find the commands that led to it.
    pub fn explain<T>(&self, result: Result<T>) -> Result<T> {
        result.with_context(|| format!("to reproduce, see {}", self.dir.join(LOG).display()))
    }

    pub(super) fn qemu(&self) -> Command {
        // lldb can't read the floating-point registers of the newest.
        let processor = if self.is_on_newest_processor { "max" } else { "cortex-a57" };
        Command::new("qemu-aarch64").args(["-cpu", processor, "-L", "/usr/aarch64-linux-gnu"])
    }

    /// Adds a line to the list of commands.
    pub fn log(&self, line: impl std::fmt::Display) -> Result<()> {
        let mut log = File::options().create(true).append(true).open(self.dir.join(LOG))?;
        Ok(log.write_all(format!("{line}\n").as_bytes())?)
    }
}

/// What `varloc cc` adds to a link by itself.
fn wasm_stack_protector() -> Result<PathBuf> {
    let source = project::root().join("crates/debug/src/check/stack-protector.c");
    let clang = Llvm::V22.clang(Target::Wasm32).args(STRICT).arg("-c").arg(&source);
    Entry::new("stack-protector", fs::read(source)?)?.output_of("stack-protector.o", || Ok(clang))
}
