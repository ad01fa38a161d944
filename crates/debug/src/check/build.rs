//! Runs clang, llc and the linker, in the folder where a program and its twin are built.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::options::{Options, is_ir};
use crate::image::{Image, Target};
use crate::machine::Plan;
use crate::scratch;
use crate::twin::Table;
use crate::world::Snapshot;

const SUPPORT: &str = include_str!("support.c");
const SPACE: &str = include_str!("space.h");
const STACK_PROTECTOR: &str = include_str!("stack-protector.c");
const WASM_STACK_BYTES: u64 = 4 << 20;

/// The IR of one input.
pub(super) struct Module {
    /// Where its twin's IR is to be written.
    pub(super) twin: PathBuf,
    is_cxx: bool,
    /// Whether it is for wasm, and throws or catches.
    has_wasm_exceptions: bool,
    /// Whether it is for wasm, and calls `setjmp` or `longjmp`.
    pub(super) has_wasm_setjmp: bool,
}

pub(super) struct Builder<'a> {
    pub(super) options: &'a Options,
    pub(super) target: Target,
    /// What each run starts from.
    snapshot: Snapshot,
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
        let snapshot = Snapshot::take(options.world.resolve()?)?;
        let (directory, temporary) = match &options.keep {
            Some(directory) => (directory.clone(), None),
            None => {
                scratch::folder().map(|temporary| (temporary.path().to_owned(), Some(temporary)))?
            }
        };
        std::fs::create_dir_all(&directory).with_context(|| directory.display().to_string())?;
        let target = target.unwrap_or(Target::Wasm32);
        let builder = Builder { options, target, snapshot, directory, _temporary: temporary };
        let protector = if target == Target::Wasm32 { STACK_PROTECTOR } else { "" };
        builder.compile_c("support", &[SUPPORT, protector].concat(), &[])?;
        Ok(builder)
    }

    /// The file for the input with a number, and for one purpose.
    pub(super) fn file(&self, number: usize, suffix: &str) -> PathBuf {
        let stem = self.options.inputs[number].file_stem().unwrap_or_default().to_string_lossy();
        self.directory.join(format!("{stem}.{number}.{suffix}"))
    }

    /// What every compiler of a C or C++ file is given, after its level.
    pub(super) fn source_flags(&self, input: &Path) -> Vec<&str> {
        // Whether a multiplication and an addition fuse is the back end's choice.
        let mut flags = vec!["-g", "-ffp-contract=off"];
        if self.target == Target::Wasm32 && input.extension().is_some_and(|end| end != "c") {
            flags.push("-fwasm-exceptions");
        }
        let jumps = self.options.cflags.iter().any(|flag| flag == "-wasm-enable-sjlj");
        if jumps || flags.contains(&"-fwasm-exceptions") {
            flags.extend(["-mllvm", "-wasm-use-legacy-eh=false"]);
        }
        flags.into_iter().chain(self.options.cflags.iter().map(String::as_str)).collect()
    }

    /// Turns an input into IR as LLVM prints it, with more `flags` for clang.
    pub(super) fn module(&self, number: usize, flags: &[&str]) -> Result<(Module, String)> {
        let (input, printed) = (&self.options.inputs[number], self.file(number, "printed.ll"));
        let mut command = if is_ir(input) { tool("OPT", "opt-22") } else { self.clang() };
        if !is_ir(input) {
            command.args([self.options.level.flag(), "-emit-llvm"]).args(flags);
            command.args(self.source_flags(input));
        }
        execute(command.arg("-S").arg(input).arg("-o").arg(&printed))?;
        let text = read(&printed)?;
        let has = |signs: [&str; 2]| signs.iter().any(|sign| text.contains(sign));
        let module = Module {
            twin: self.file(number, "twin.ll"),
            is_cxx: has(["DW_LANG_C_plus_plus", "DW_LNAME_C_plus_plus"]),
            has_wasm_exceptions: has(["@__gxx_wasm_personality", "@llvm.wasm.throw"]),
            has_wasm_setjmp: self.target == Target::Wasm32
                && (has(["@setjmp(", "@_setjmp("]) || has(["@longjmp(", "@_longjmp("])),
        };
        Ok((module, text))
    }

    /// Builds the twin once for each run, with a run time that is compiled with `settings`.
    pub(super) fn twins(
        &self,
        modules: &[Module],
        runtime: &str,
        settings: &[String],
    ) -> Result<[Image; 2]> {
        let compile = |module: &Module| {
            compile(&mut self.plain_llc(module), &module.twin, module.twin.with_extension("o"))
        };
        let objects: Vec<PathBuf> = modules.iter().map(compile).collect::<Result<_>>()?;
        let header = self.directory.join("space.h");
        std::fs::write(&header, SPACE).with_context(|| header.display().to_string())?;
        let build = |run: u64| {
            let own = [format!("-DRUN={run}"), format!("-DLIMIT={}ull", self.options.limit)];
            let settings = [&own, settings].concat();
            let runtime = self.compile_c(&format!("runtime{run}"), runtime, &settings)?;
            let layout = self.layout(modules, &[Table::Starts, Table::Ends], run + 1);
            let objects = [&[runtime], &objects[..]].concat();
            Image::open(&self.link(&format!("twin{run}"), modules, &objects, &layout)?)
        };
        Ok([build(0)?, build(1)?])
    }

    /// Linker flags that give everything another address for each value of `shift`.
    pub(super) fn layout(&self, modules: &[Module], tables: &[Table], shift: u64) -> Vec<String> {
        let names =
            tables.iter().flat_map(|table| (0..modules.len()).map(|module| table.symbol(module)));
        if self.target == Target::Aarch64 {
            let base = 0x20_0000 + shift * 0x113_0000;
            let layout = [
                "-static".into(),
                "-fuse-ld=lld".into(),
                // The agent makes all code writable at once.
                "-Wl,--no-rosegment".into(),
                "-Wl,--wrap=__register_frame_info,--wrap=__deregister_frame_info".into(),
                format!("-Wl,--image-base={base:#x}"),
            ];
            return names.map(|name| format!("-Wl,--undefined={name}")).chain(layout).collect();
        }
        let stack = WASM_STACK_BYTES + shift * 0x11_3570;
        let layout =
            format!("-Wl,--stack-first,-z,stack-size={stack},--table-base={}", 1 + shift * 37);
        names.map(|name| format!("-Wl,--export={name}")).chain([layout]).collect()
    }

    pub(super) fn link(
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

    pub(super) fn compile_c(&self, name: &str, source: &str, flags: &[String]) -> Result<PathBuf> {
        let path = self.directory.join(name).with_extension("c");
        std::fs::write(&path, source).with_context(|| path.display().to_string())?;
        let mut clang = self.clang();
        clang.args(["-c", "-O1", "-Wall", "-Wextra", "-Werror"]).args(flags);
        compile(&mut clang, &path, path.with_extension("o"))
    }

    pub(super) fn clang(&self) -> Command {
        let mut clang = tool("CLANG", "clang-22");
        clang.args(self.target_flags());
        clang
    }

    /// What tells clang the target.
    pub(super) fn target_flags(&self) -> Vec<OsString> {
        match self.target {
            // Debian files its wasi-libc under the deprecated name of the triple.
            Target::Wasm32 => {
                let flags = ["--target=wasm32-wasi", "-Wno-deprecated", "--sysroot"];
                flags.into_iter().map(OsString::from).chain([wasi_sysroot()]).collect()
            }
            Target::Aarch64 => vec!["--target=aarch64-linux-gnu".into()],
        }
    }

    pub(super) fn llc(&self, module: &Module) -> Command {
        let mut llc = tool("LLC", "llc-22");
        // Without the second, llc aborts on a conversion between a float and a very wide integer.
        llc.args(["-filetype=obj", "-expand-fp-convert-bits=128"]);
        match self.target {
            Target::Wasm32 => llc.arg("-mtriple=wasm32-unknown-wasi"),
            Target::Aarch64 => llc.args(["-mtriple=aarch64-linux-gnu", "-relocation-model=pic"]),
        };
        if module.has_wasm_exceptions || module.has_wasm_setjmp {
            llc.args(["-exception-model=wasm", "-wasm-use-legacy-eh=false"]);
        }
        llc.args(module.has_wasm_exceptions.then_some("-wasm-enable-eh"));
        llc.args(module.has_wasm_setjmp.then_some("-wasm-enable-sjlj"));
        llc
    }

    /// llc, set to change as little as it can.
    pub(super) fn plain_llc(&self, module: &Module) -> Command {
        let mut llc = self.llc(module);
        // GlobalISel has miscompiled optimised functions that have an `invoke`, and wasm's
        // "cleanups" delete each call in a pad that does not name the pad.
        llc.args(["-O0", "-global-isel=false", "-disable-cleanups"]);
        llc
    }

    /// How to start one more run.
    pub(super) fn plan(&self) -> Result<Plan> {
        Ok(Plan::new(&self.options.args, self.snapshot.restore()?))
    }

    /// How to start one of the twin's two runs, which must have different stacks.
    pub(super) fn twin_plan(&self, run: usize) -> Result<Plan> {
        Ok(Plan { stack_shift: run * 304, ..self.plan()? })
    }
}

pub(super) fn read(path: &Path) -> Result<String> {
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

fn wasi_sysroot() -> OsString {
    std::env::var_os("WASI_SYSROOT").unwrap_or_else(|| "/usr".into())
}

/// The compiler: as `VARLOC` says, or beside this program, or on the path.
pub(super) fn varloc() -> OsString {
    let beside = || {
        Some(std::env::current_exe().ok()?.with_file_name("varloc")).filter(|path| path.is_file())
    };
    std::env::var_os("VARLOC")
        .or_else(|| beside().map(Into::into))
        .unwrap_or_else(|| "varloc".into())
}

/// Runs a compiler on a file, and returns the `object` that it has written.
pub(super) fn compile(command: &mut Command, input: &Path, object: PathBuf) -> Result<PathBuf> {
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
