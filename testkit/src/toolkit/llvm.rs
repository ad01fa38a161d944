//! LLVM's compilers, set up in the same way for every test.

use std::fmt;

use super::{Command, Target};

/// The flags for C that we wrote ourselves.
pub const STRICT: &[&str] = &["-Wall", "-Wextra", "-Werror"];

/// A release of LLVM. Each reads some IR that the other can't.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Llvm {
    /// Typed pointers and `llvm.dbg.value` calls.
    V14 = 14,
    /// The release that the tests use unless they ask for another.
    V22 = 22,
}

impl Llvm {
    /// One of its programs, such as `opt`.
    pub fn tool(self, name: &str) -> Command {
        Command::new(format!("{name}-{self}"))
    }

    /// clang, set to compile and link for a target.
    pub fn clang(self, target: Target) -> Command {
        self.tool("clang").args(target.clang_args())
    }

    /// clang, set to write IR text with debug info.
    pub(crate) fn clang_to_ir(self, target: Target) -> Command {
        self.clang(target).args(["-g", "-S", "-emit-llvm"])
    }

    /// clang, set to write bitcode with debug info.
    pub fn clang_to_bitcode(self, target: Target) -> Command {
        self.clang(target).args(["-g", "-c", "-emit-llvm"])
    }

    /// clang, set to write the bitcode that an optimiser starts from, with debug info.
    pub fn clang_to_unoptimised_bitcode(self, target: Target) -> Command {
        self.clang_to_bitcode(target).args(["-O2", "-Xclang", "-disable-llvm-passes"])
    }

    /// llc, set to write the kind of object that varloc does.
    pub(crate) fn llc(self, target: Target) -> Command {
        // Without this, llc aborts on a conversion between a float and an integer of over 128 bits.
        let wide = (self == Self::V22).then_some("-expand-fp-convert-bits=128");
        let llc = self.tool("llc").arg("-filetype=obj").args(wide);
        match target {
            Target::Wasm32 => llc,
            Target::Aarch64 => llc.args(["-relocation-model=pic", "-emit-call-site-info"]),
        }
    }
}

impl fmt::Display for Llvm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (*self as u32).fmt(f)
    }
}
