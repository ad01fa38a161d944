//! The `varloc` command.

mod command;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use command::Misuse;

/// A compiler back end for people who debug optimised code.
#[derive(Parser)]
#[command(version, after_help = "`varloc compile --help` has the options, and examples.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compile(command::compile::Arguments),
}

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Compile(arguments) => command::compile::run(arguments),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // If standard error is closed, the exit status still tells.
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
}
