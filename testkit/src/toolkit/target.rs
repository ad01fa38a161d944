//! The targets and optimisation levels that everything is tested at.

use std::fmt;

use clap::ValueEnum;

/// A machine that varloc writes code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Target {
    /// WebAssembly with WASI, run by `varloc-debug`.
    Wasm32,
    /// AArch64 Linux, run by qemu.
    Aarch64,
}

impl Target {
    /// Every target.
    pub const ALL: [Self; 2] = [Self::Wasm32, Self::Aarch64];

    /// The arguments that make clang compile and link for this target.
    pub fn clang_args(self) -> &'static [&'static str] {
        match self {
            // Debian files its wasi-libc under the deprecated name of the triple.
            Self::Wasm32 => &["--target=wasm32-wasi", "--sysroot=/usr", "-Wno-deprecated"],
            Self::Aarch64 => &["--target=aarch64-linux-gnu"],
        }
    }

    /// Zig's name for this target.
    pub fn zig_triple(self) -> &'static str {
        match self {
            Self::Wasm32 => "wasm32-wasi",
            Self::Aarch64 => "aarch64-linux-gnu",
        }
    }

    /// The symbol by which the C library calls a `main` that takes arguments.
    pub fn main_symbol(self) -> &'static str {
        match self {
            Self::Wasm32 => "__main_argc_argv",
            Self::Aarch64 => "main",
        }
    }

    /// rustc's name for this target. On wasm its standard library has no input or output.
    pub fn rust_triple(self) -> &'static str {
        match self {
            Self::Wasm32 => "wasm32-unknown-unknown",
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Wasm32 => "wasm32",
            Self::Aarch64 => "aarch64",
        })
    }
}

/// An optimisation level that clang and varloc both have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Level {
    /// Compiled as fast as possible.
    O0,
    /// Optimised.
    O2,
    /// Optimised, with variables kept alive.
    Og,
}

impl Level {
    /// Every level.
    pub const ALL: [Self; 3] = [Self::O0, Self::O2, Self::Og];
    /// The levels that are tested unless others are asked for.
    pub const TESTED: [Self; 2] = [Self::O0, Self::O2];
    /// The levels at which varloc's optimiser runs.
    pub const OPTIMISED: [Self; 2] = [Self::Og, Self::O2];

    /// The command-line flag, such as `-O2`.
    pub fn flag(self) -> &'static str {
        match self {
            Self::O0 => "-O0",
            Self::O2 => "-O2",
            Self::Og => "-Og",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.flag()[1..])
    }
}
