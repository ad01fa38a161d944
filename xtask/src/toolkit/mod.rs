//! Drives compilers, linkers, engines and debuggers, for the chores and the tests alike.

mod build;
mod command;
mod debugger;
mod inspect;
pub mod project;
mod target;

pub use build::Build;
pub use command::{Command, Output};
pub use debugger::Debugger;
pub use inspect::code_bytes;
pub use project::fixture;
pub use target::{Level, Target};
