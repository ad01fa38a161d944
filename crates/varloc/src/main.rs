//! The `varloc` command.

mod command;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use command::cc::Mode;

/// The system's allocator takes a tenth of the time of a large compilation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  varloc cc --target=wasm32-wasi -O2 -g x.c -o x.wasm
  make CC=\"varloc cc --target=aarch64-linux-gnu\"
  varloc cargo build --target wasm32-unknown-unknown
  varloc compile x.ll
  varloc explain cc --target=wasm32-wasi -O2 x.c --function main
  varloc report x.wasm

`varloc COMMAND --help` has each command's options, and more examples.";

/// A compiler for people who debug optimised code.
#[derive(Parser)]
#[command(version, bin_name = "varloc", after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compile(command::compile::Arguments),
    /// Compile and link C as clang does, with varloc generating the code.
    Cc(command::cc::Arguments),
    /// Compile and link C++ as clang++ does, with varloc generating the code.
    #[command(name = "c++")]
    Cxx(command::cc::Arguments),
    Cargo(command::cargo::Arguments),
    #[command(name = command::cargo::runner::SUBCOMMAND, hide = true)]
    CargoRunner(command::cargo::runner::Arguments),
    Explain(command::explain::Arguments),
    Report(command::report::Arguments),
    Setup(command::setup::Arguments),
    Completions(command::completions::Arguments),
}

fn main() -> ExitCode {
    let result = run(std::env::args_os().collect());
    command::interrupt::end_if_signalled();
    result.map_or_else(|error| command::announce(&error).0.into(), |()| ExitCode::SUCCESS)
}

fn run(mut words: Vec<OsString>) -> Result<()> {
    let implied = command::cc::implied_arguments(&words);
    let is_command =
        |word: &str| implied.is_some() || word.starts_with('-') || Command::has_subcommand(word);
    if let Some(result) = command::cargo::play_role(&words, is_command) {
        return result;
    }
    if let Some(implied) = implied {
        words.splice(1..1, implied);
    }
    command::explain::put_query_first(&mut words);
    match Arguments::parse_from(words).command {
        Command::Compile(arguments) => command::compile::run(arguments),
        Command::Cc(arguments) => command::cc::run(arguments, Mode::C),
        Command::Cxx(arguments) => command::cc::run(arguments, Mode::Cxx),
        Command::Cargo(arguments) => command::cargo::run(arguments),
        Command::CargoRunner(arguments) => command::cargo::runner::run(arguments),
        Command::Explain(arguments) => command::explain::run(arguments),
        Command::Report(arguments) => command::report::run(arguments),
        Command::Setup(arguments) => command::setup::run(arguments),
        Command::Completions(arguments) => {
            command::completions::run(arguments, Arguments::command())
        }
    }
}
