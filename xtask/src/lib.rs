//! The project's chores (`cargo xtask --help`), and the toolkit of its end-to-end tests.
//!
//! A test makes a [`Build`], which is a target and a folder, and passes files from tool to tool:
//!
//! ```
//! use xtask::{Build, Target};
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
pub mod bench;
pub mod ci;
pub mod differential;
pub mod fuzz;
pub mod golden;
pub mod install;
mod jobs;
pub mod package;
pub mod scale;
mod toolkit;
pub mod walk;

pub use jobs::report;
pub use toolkit::{
    Build, Command, Debugger, Level, Output, Running, Rust, STRICT, Target, WasmEh, code_bytes,
    debug_sections, files_ending_in, files_under, fixture, project, require_in_order, target_lines,
    zig,
};
