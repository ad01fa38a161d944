//! The subcommands. These modules belong to the command, not to the library.

pub mod compile;
mod files;

/// Bad usage that clap cannot see. Like clap's own errors, it gives exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);
