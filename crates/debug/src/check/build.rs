//! Builds the program and its twin, by running clang, llc and varloc.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::{Backend, Level, Options};
use crate::image::{Image, Target};
use crate::twin::{self, Table, Twin};

const SUPPORT: &str = include_str!("support.c");
const STACK_PROTECTOR: &str = include_str!("stack-protector.c");
const WASM_STACK_BYTES: u64 = 4 << 20;

/// The IR of one input.
pub(super) struct Module {
    /// As it was given, but for its globals' alignment and a table of their addresses.
    program: PathBuf,
    twin: PathBuf,
    is_cxx: bool,
    /// Whether it is for wasm, and throws or catches.
    has_wasm_exceptions: bool,
}

pub(super) struct Builder<'a> {
    options: &'a Options,
    pub(super) target: Target,
    directory: PathBuf,
    /// Deletes the folder, unless it is to be kept.
    _temporary: Option<TempDir>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(options: &'a Options) -> Result<Builder<'a>> {
        let mut target = options.target;
        for input in &options.inputs {
            ensure!(input.is_file(), "{} is not a file", input.display());
            if is_ir(input)
                && let Some(written_for) = triple(input)?
            {
                let same = *target.get_or_insert(written_for) == written_for;
                ensure!(same, "{} is IR for the other target", input.display());
            }
        }
        let (directory, temporary) = match &options.keep {
            Some(directory) => (directory.clone(), None),
            None => tempfile::tempdir()
                .map(|temporary| (temporary.path().to_owned(), Some(temporary)))?,
        };
        std::fs::create_dir_all(&directory).with_context(|| directory.display().to_string())?;
        let target = target.unwrap_or(Target::Wasm32);
        let builder = Builder { options, target, directory, _temporary: temporary };
        let protector = if target == Target::Wasm32 { STACK_PROTECTOR } else { "" };
        builder.compile_c("support", &[SUPPORT, protector].concat(), &[])?;
        Ok(builder)
    }

    /// Turns each input into IR, and writes its twin.
    pub(super) fn modules(&self) -> Result<(Twin, Vec<Module>)> {
        let mut twin = Twin::new(self.target);
        let mut modules = Vec::new();
        for (number, input) in self.options.inputs.iter().enumerate() {
            let stem = input.file_stem().unwrap_or_default().to_string_lossy();
            let file = |suffix| self.directory.join(format!("{stem}.{number}.{suffix}"));
            let program = file("ll");
            let (original, printed) = if is_ir(input) {
                let printed = file("printed.ll");
                execute(tool("OPT", "opt-22").arg("-S").arg(input).arg("-o").arg(&printed))?;
                (input, printed)
            } else {
                let mut clang = self.clang();
                // Whether a multiplication and an addition fuse is the back end's choice.
                clang.args([self.level(), "-g", "-S", "-emit-llvm", "-ffp-contract=off"]);
                if self.target == Target::Wasm32 && input.extension().is_some_and(|end| end != "c")
                {
                    clang.arg("-fwasm-exceptions");
                }
                execute(clang.args(&self.options.cflags).arg(input).arg("-o").arg(&program))?;
                (&program, program.clone())
            };
            let printed = read(&printed)?;
            let rewritten = twin.add(&printed).with_context(|| input.display().to_string())?;
            std::fs::write(&program, rewritten.program(&read(original)?))?;
            let module = Module {
                program,
                twin: file("twin.ll"),
                is_cxx: ["DW_LANG_C_plus_plus", "DW_LNAME_C_plus_plus"]
                    .iter()
                    .any(|it| printed.contains(it)),
                has_wasm_exceptions: ["@__gxx_wasm_personality", "@llvm.wasm.throw"]
                    .iter()
                    .any(|it| printed.contains(it)),
            };
            std::fs::write(&module.twin, rewritten.twin)?;
            modules.push(module);
        }
        Ok((twin, modules))
    }

    /// Compiles the modules with the back end that is being judged, and links them.
    pub(super) fn program(&self, modules: &[Module]) -> Result<PathBuf> {
        let compile = |module: &Module| {
            let (mut command, flags): (_, &[_]) = match (self.options.backend, self.options.level) {
                (Backend::Varloc, _) => (Command::new(varloc()), &["compile", self.level()]),
                (Backend::Llc, Level::None) => (self.llc(module), &["-O0"]),
                (Backend::Llc, _) => (self.llc(module), &["-O2", "-emit-call-site-info"]),
            };
            compile(command.args(flags).args(&self.options.backend_flags), &module.program)
        };
        let objects: Vec<PathBuf> = modules.iter().map(compile).collect::<Result<_>>()?;
        self.link("program", modules, &objects, &self.layout(modules, &[Table::Starts], 0))
    }

    /// Builds the twin once for each run. Each function logs for `quota` ticks.
    pub(super) fn twins(
        &self,
        modules: &[Module],
        functions: usize,
        quota: u64,
    ) -> Result<[Image; 2]> {
        // GlobalISel has miscompiled optimised functions that have an `invoke`, and wasm's
        // "cleanups" delete each call in a pad that does not name the pad.
        let flags = ["-O0", "-global-isel=false", "-disable-cleanups"];
        let compile = |module: &Module| compile(self.llc(module).args(flags), &module.twin);
        let objects: Vec<PathBuf> = modules.iter().map(compile).collect::<Result<_>>()?;
        let build = |run: u64| {
            let settings = [
                format!("-DRUN={run}"),
                format!("-DFUNCTIONS={functions}"),
                format!("-DQUOTA={quota}u"),
                format!("-DLIMIT={}ull", self.options.limit),
            ];
            let runtime = self.compile_c(&format!("runtime{run}"), twin::RUNTIME, &settings)?;
            let layout = self.layout(modules, &[Table::Starts, Table::Ends], run + 1);
            Image::open(&self.link(
                &format!("twin{run}"),
                modules,
                &[&[runtime], &objects[..]].concat(),
                &layout,
            )?)
        };
        Ok([build(0)?, build(1)?])
    }

    /// Linker flags that give everything another address for each value of `shift`.
    fn layout(&self, modules: &[Module], tables: &[Table], shift: u64) -> Vec<String> {
        if self.target == Target::Aarch64 {
            let base = 0x20_0000 + shift * 0x113_0000;
            return vec![
                "-static".into(),
                "-fuse-ld=lld".into(),
                "-Wl,--wrap=__register_frame_info,--wrap=__deregister_frame_info".into(),
                format!("-Wl,--image-base={base:#x}"),
            ];
        }
        let stack = WASM_STACK_BYTES + shift * 0x11_3570;
        let layout =
            format!("-Wl,--stack-first,-z,stack-size={stack},--table-base={}", 1 + shift * 37);
        let names =
            tables.iter().flat_map(|table| (0..modules.len()).map(|module| table.symbol(module)));
        names.map(|name| format!("-Wl,--export={name}")).chain([layout]).collect()
    }

    fn link(
        &self,
        name: &str,
        modules: &[Module],
        objects: &[PathBuf],
        flags: &[String],
    ) -> Result<PathBuf> {
        let output = self.directory.join(name);
        let mut clang = self.clang();
        if modules.iter().any(|module| module.is_cxx) {
            clang.arg("--driver-mode=g++");
        }
        clang.args(objects).arg(self.directory.join("support.o")).args(flags);
        execute(clang.args(&self.options.link_flags).args(["-lm", "-o"]).arg(&output))?;
        Ok(output)
    }

    fn compile_c(&self, name: &str, source: &str, flags: &[String]) -> Result<PathBuf> {
        let path = self.directory.join(name).with_extension("c");
        std::fs::write(&path, source).with_context(|| path.display().to_string())?;
        compile(self.clang().args(["-c", "-O1", "-Wall", "-Wextra", "-Werror"]).args(flags), &path)
    }

    fn clang(&self) -> Command {
        let mut clang = tool("CLANG", "clang-22");
        match self.target {
            Target::Wasm32 => {
                // Debian files its wasi-libc under the deprecated name of the triple.
                clang.args(["--target=wasm32-wasi", "-Wno-deprecated", "--sysroot"]);
                clang.arg(std::env::var_os("WASI_SYSROOT").unwrap_or_else(|| "/usr".into()))
            }
            Target::Aarch64 => clang.arg("--target=aarch64-linux-gnu"),
        };
        clang
    }

    fn llc(&self, module: &Module) -> Command {
        let mut llc = tool("LLC", "llc-22");
        // Without the second, llc aborts on a conversion between a float and a very wide integer.
        llc.args(["-filetype=obj", "-expand-fp-convert-bits=128"]);
        match self.target {
            Target::Wasm32 => llc.arg("-mtriple=wasm32-unknown-wasi"),
            Target::Aarch64 => llc.args(["-mtriple=aarch64-linux-gnu", "-relocation-model=pic"]),
        };
        if module.has_wasm_exceptions {
            llc.args(["-exception-model=wasm", "-wasm-enable-eh", "-wasm-use-legacy-eh=false"]);
        }
        llc
    }

    fn level(&self) -> &'static str {
        match self.options.level {
            Level::None => "-O0",
            Level::Speed => "-O2",
            Level::Debugging => "-Og",
        }
    }
}

fn is_ir(input: &Path) -> bool {
    input.extension().is_some_and(|extension| extension == "ll")
}

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| path.display().to_string())
}

/// The target that a file of IR names.
fn triple(input: &Path) -> Result<Option<Target>> {
    match read(input)?.lines().find_map(|line| line.strip_prefix("target triple = ")) {
        None => Ok(None),
        Some(triple) if triple.starts_with("\"wasm32") => Ok(Some(Target::Wasm32)),
        Some(triple) if triple.starts_with("\"aarch64") => Ok(Some(Target::Aarch64)),
        Some(triple) => bail!("{} is for {triple}, not for wasm32 or aarch64", input.display()),
    }
}

/// One of LLVM's programs, which the variable `VARLOC_<name>` may name.
fn tool(name: &str, default: &str) -> Command {
    Command::new(std::env::var_os(format!("VARLOC_{name}")).unwrap_or_else(|| default.into()))
}

/// The compiler: as `VARLOC` says, or beside this program, or on the path.
fn varloc() -> OsString {
    let beside = || {
        Some(std::env::current_exe().ok()?.with_file_name("varloc")).filter(|path| path.is_file())
    };
    std::env::var_os("VARLOC")
        .or_else(|| beside().map(Into::into))
        .unwrap_or_else(|| "varloc".into())
}

/// Runs a compiler on a file, and returns the object beside it.
fn compile(command: &mut Command, input: &Path) -> Result<PathBuf> {
    let object = input.with_extension("o");
    execute(command.arg(input).arg("-o").arg(&object))?;
    Ok(object)
}

fn execute(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("can't start {name}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed ({})\n{}", output.status, errors.trim_end());
    Ok(())
}
