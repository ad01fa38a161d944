//! What C++ needs beyond C: on wasm, a runtime that throws and an engine for each encoding.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

use super::{Command, Entry, Llvm, Target, zig};

/// How a wasm module encodes exception handling. No engine here runs both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum)]
pub enum WasmEh {
    /// `try_table`, which wasmtime runs.
    #[default]
    Exnref,
    /// `try`, `catch` and `delegate`, which node runs.
    Legacy,
}

/// Runs the WASI module that is named by its first argument.
const NODE_WASI: &str = "const args = process.argv.slice(1), \
    wasi = new (require('wasi').WASI)({ version: 'preview1', args, returnOnExit: true }), \
    code = new WebAssembly.Module(require('fs').readFileSync(args[0])); \
    process.exitCode = \
    wasi.start(new WebAssembly.Instance(code, { wasi_snapshot_preview1: wasi.wasiImport }))";

/// The parts of LLVM's runtime that Debian's libc++abi leaves out on wasm, under Zig's `lib`.
const RUNTIME_SOURCES: [(&str, &str); 5] = [
    ("libcxxabi/src/cxa_exception.cpp", "-std=c++23"),
    ("libcxxabi/src/cxa_exception_storage.cpp", "-std=c++23"),
    ("libcxxabi/src/cxa_personality.cpp", "-std=c++23"),
    ("libcxxabi/src/fallback_malloc.cpp", "-std=c++23"),
    ("libunwind/src/Unwind-wasm.c", "-std=c23"),
];
const RUNTIME_HEADERS: [&str; 3] = ["libcxxabi/include", "libcxx/src", "libunwind/include"];
const RUNTIME_DEFINES: [&str; 5] = [
    "-DNDEBUG",
    "-D_LIBCPP_BUILDING_LIBRARY",
    "-D_LIBCXXABI_BUILDING_LIBRARY",
    "-D_LIBCXXABI_HAS_NO_THREADS",
    "-D_LIBUNWIND_HIDE_SYMBOLS",
];

/// Defines the tag that C++ throws, to which compiled code only refers.
const TAG: &str = ".tagtype __cpp_exception i32\n.globl __cpp_exception\n__cpp_exception:\n";

impl WasmEh {
    /// The encodings that make a difference on a target.
    pub fn all_for(target: Target) -> &'static [Self] {
        match target {
            Target::Wasm32 => &[Self::Exnref, Self::Legacy],
            Target::Aarch64 => &[Self::Exnref],
        }
    }

    /// The arguments that make varloc write this encoding.
    pub(crate) fn varloc_args(self) -> &'static [&'static str] {
        match self {
            Self::Exnref => &[],
            Self::Legacy => &["--wasm-eh", "legacy"],
        }
    }

    /// The arguments that make llc write this encoding. Without them it drops every handler.
    pub(crate) fn llc_args(self, target: Target) -> Vec<&'static str> {
        match target {
            Target::Wasm32 => vec!["-exception-model=wasm", "-wasm-enable-eh", self.llvm_option()],
            Target::Aarch64 => Vec::new(),
        }
    }

    /// The arguments that make clang, or `varloc cc`, write this encoding for a source file.
    pub(crate) fn clang_args(self, source: &Path, target: Target) -> Vec<&'static str> {
        let throws = is_source(source) && target == Target::Wasm32;
        if throws { vec!["-mllvm", self.llvm_option()] } else { Vec::new() }
    }

    /// The option of LLVM's that chooses this encoding.
    pub fn llvm_option(self) -> &'static str {
        match self {
            Self::Exnref => "-wasm-use-legacy-eh=false",
            Self::Legacy => "-wasm-use-legacy-eh=true",
        }
    }

    /// The command that runs a WASI module in this encoding. The program's arguments may follow.
    pub(super) fn engine(self, module: &Path) -> Result<Command> {
        Ok(match self {
            Self::Exnref => Command::varloc_debug("run")?.arg(module).arg("--"),
            Self::Legacy => {
                Command::new("node").args(["--no-warnings", "-e", NODE_WASI]).arg(module)
            }
        })
    }

    /// The objects that let a wasm program throw. They are built once, into the cache.
    pub fn runtime(self) -> Result<Vec<PathBuf>> {
        let lib = zig::dir()?.join("lib");
        let clang = (Llvm::V22.clang(Target::Wasm32)).args([
            "-c",
            "-fwasm-exceptions",
            "-mllvm",
            self.llvm_option(),
        ]);
        let compile = (clang.clone().arg("-O2").args(RUNTIME_DEFINES))
            .args(RUNTIME_HEADERS.map(|dir| format!("-I{}", lib.join(dir).display())));
        let entry = Entry::new("cxx-runtime", (compile.to_string(), TAG))?;
        let tag = entry.file("tag.s", |path| Ok(std::fs::write(path, TAG)?))?;
        let mut objects = vec![entry.output_of("tag.o", || Ok(clang.arg("-w").arg(tag)))?];
        for (source, standard) in RUNTIME_SOURCES {
            let command = compile.clone().arg(standard).arg(lib.join(source));
            objects.push(entry.output_of(&(source.replace('/', "-") + ".o"), || Ok(command))?);
        }
        Ok(objects)
    }
}

impl fmt::Display for WasmEh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Whether clang takes a source file for C++.
pub(crate) fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "cpp")
}

/// What clang needs to be told, beyond the target, to compile a source file.
pub(crate) fn clang_args(source: &Path, target: Target) -> &'static [&'static str] {
    match (is_source(source), target) {
        (false, _) => &[],
        (true, Target::Wasm32) => &["-std=c++20", "-fwasm-exceptions"],
        (true, Target::Aarch64) => &["-std=c++20"],
    }
}
