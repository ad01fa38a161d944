//! The subcommands. These modules belong to the command, not to the library.

mod archive;
mod assembler;
mod backend;
pub mod cargo;
pub mod cc;
mod clang;
pub mod compile;
pub mod completions;
pub mod explain;
mod files;
pub mod interrupt;
mod process;
pub mod report;
pub mod setup;
mod threads;

use std::fmt::Display;
use std::io::{self, Write};

use process::Reported;

/// Bad usage that clap cannot see. Like clap's own errors, it gives exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

/// Prints an error, unless that has been done, and gives its exit status.
pub fn announce(error: &anyhow::Error) -> Reported {
    // An error that a signal has caused is not worth a word.
    interrupt::end_if_signalled();
    if let Some(&Reported(status)) = error.downcast_ref() {
        return Reported(status);
    }
    say(format_args!("error: {error:#}"));
    Reported(if error.is::<Misuse>() { 2 } else { 1 })
}

/// Prints a line on standard error in one piece, so that it stays whole in a parallel build. If
/// standard error is closed, the exit status still tells.
fn say(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
