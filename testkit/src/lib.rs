//! What the end-to-end tests and the chores of `cargo xtask` share.
//!
//! The top level drives compilers, linkers, engines and debuggers. [`differential`], [`abi`],
//! [`golden`], [`intrinsics`] and [`walk`] are checks that the tests run in small sizes, and `cargo xtask` in any.
//!
//! A test makes a [`Build`], which is a target and a folder, and passes files from tool to tool:
//!
//! ```
//! use testkit::{Build, Target};
//!
//! let build = Build::new("toolkit-example", Target::Aarch64)?;
//! let source = build.write("hello.c", "int puts(const char *); int main(void) { puts(\"hello\"); }")?;
//! let ir = build.clang(&source, &["-O2"])?;
//! let object = build.llc(&ir, &["-O2"])?; // or `build.varloc`
//! let program = build.link(&[object], &[])?;
//! build.verify(&program)?;
//! assert_eq!(build.run(&program)?, "hello\n");
//! # anyhow::Ok(())
//! ```
//!
//! This crate is internal: it offers outsiders no API.

pub mod abi;
pub mod differential;
pub mod golden;
pub mod intrinsics;
mod jobs;
pub mod projects;
pub mod shapes;
mod toolkit;
pub mod walk;

pub use jobs::{report, run_all};
pub use toolkit::{
    Bindgen, Build, Command, Debugger, Level, Llvm, Output, Package, Running, Rust, STRICT, Target,
    WasmEh, code_bytes, debug_sections, files_ending_in, files_under, fixture, node, project,
    require_in_order, setjmp, target_lines, zig,
};
