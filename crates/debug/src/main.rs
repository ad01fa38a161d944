//! The `varloc-debug` command: runs finished programs and reads their DWARF.
//!
//! | Module | Job |
//! |---|---|
//! | [`run`], [`watch`], [`check`], [`serve`] | the commands |
//! | [`image`] | reads a linked wasm module or ELF executable |
//! | [`world`] | the folders, environment and input that it is given |
//! | [`machine`] | runs it, in wasmtime or under qemu, and shows its frames at each stop |
//! | [`dwarf`] | reads its variables from a stopped machine, as a debugger does |
//! | [`backtrace`] | says where it died |
//! | [`ir`] | reads LLVM IR, just enough to rewrite it |
//! | [`source`] | finds out from unoptimised IR what the source has at each statement |
//! | [`twin`] | finds out from optimised IR what its records say the variables held |
//!
//! Nothing here shares code with the compiler, which `check` only ever starts as a program.

mod backtrace;
mod bits;
mod check;
mod dwarf;
mod image;
mod ir;
mod machine;
mod messages;
mod qemu;
mod run;
mod scratch;
mod serve;
mod source;
mod twin;
mod watch;
mod world;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use self::messages::say;

const EXAMPLES: &str = "\
Examples:
  varloc-debug run app.wasm
  varloc-debug serve app.wasm --lldb

`varloc-debug COMMAND --help` has each command's options, and more examples.";

/// Runs finished programs and reads their DWARF.
#[derive(Parser)]
#[command(name = "varloc-debug", version, after_help = EXAMPLES)]
enum Command {
    Run(run::Options),
    Check(check::Options),
    Watch(watch::Options),
    Serve(serve::Options),
    /// Prints the script with which a shell completes these commands and their options
    Completions {
        shell: Shell,
    },
}

fn print_completions(shell: Shell) -> Result<ExitCode> {
    // The generator would panic if it could not write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "varloc-debug", &mut script);
    // For bash, it spells a program's name in two ways if that has a dash.
    let script = String::from_utf8(script)?.replace("varloc__subcmd__debug", "varloc__debug");
    io::stdout().write_all(script.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(options) => run::run(&options),
        Command::Check(options) => check::check(&options),
        Command::Watch(options) => watch::watch(options),
        Command::Serve(options) => serve::serve(options),
        Command::Completions { shell } => print_completions(shell),
    };
    result.unwrap_or_else(|error| {
        // Whoever reads our output, such as `head`, may have seen enough.
        let cause = error.root_cause().downcast_ref::<io::Error>();
        if cause.is_none_or(|cause| cause.kind() != io::ErrorKind::BrokenPipe) {
            say!("error: {error:#}");
        }
        ExitCode::FAILURE
    })
}
