//! Drives compilers, linkers, engines and debuggers, for the chores and the tests alike.

mod bindgen;
mod build;
mod cache;
mod command;
pub(crate) mod cxx;
mod debugger;
mod files;
mod hosts;
mod inspect;
mod llvm;
pub(crate) mod package;
pub mod project;
mod rust;
pub mod setjmp;
mod signatures;
mod target;
pub mod zig;

pub use bindgen::Bindgen;
pub use build::Build;
pub(crate) use cache::Entry;
pub use command::{Command, Output, Running};
pub use cxx::WasmEh;
pub use debugger::{Debugger, require_in_order};
pub use files::{files_ending_in, files_under};
pub use hosts::node;
pub use inspect::{code_bytes, debug_sections, target_lines};
pub use llvm::{Llvm, STRICT};
pub use package::Package;
pub use project::fixture;
pub use rust::Rust;
pub use target::{Level, Target};
