//! The `varloc-debug` command: runs finished programs and reads their DWARF.

mod machine;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Runs finished programs and reads their DWARF.
#[derive(Parser)]
#[command(name = "varloc-debug", version)]
enum Command {
    Run(run::Options),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(options) => run::run(&options),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
