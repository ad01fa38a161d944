//! `varloc-debug serve`: runs a module for lldb's WebAssembly plugin.
//!
//! | Module | Job |
//! |---|---|
//! | [`socket`] | listens, and passes on what a client sends |
//! | [`guest`] | runs the program in an engine, and is asked about it while it is stopped |
//! | [`session`] | takes the [`Event`]s of those two threads through `gdbstub` |
//! | [`stub`] | answers lldb's questions |
//! | [`process`] | the program as lldb sees it: its stack, breakpoints and steps |
//! | [`callers`], [`recursion`], [`inlining`], [`stepping`], [`disassembly`], [`languages`], [`enums`] | each works round a fault of lldb's |
//! | [`formatters`] | has lldb print Rust's values readably |
//! | [`sections`], [`new_unit`] | change the DWARF that lldb reads |

mod callers;
mod disassembly;
mod enums;
mod formatters;
mod guest;
mod inlining;
mod languages;
mod new_unit;
mod process;
mod recursion;
mod sections;
mod session;
mod socket;
mod stepping;
mod stub;

use std::env;
use std::io::ErrorKind;
use std::process::{Command, ExitCode};
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, bail, ensure};

use self::guest::{Stop, Wasmtime};
use self::process::Process;
use self::session::OnDetach;
use self::socket::{Address, Client, Listener};
use crate::image::{Image, Target};
use crate::run::Program;

/// An unversioned lldb is often too old to have the plugin.
const LLDB_NAMES: [&str; 2] = ["lldb-22", "lldb"];

const EXAMPLES: &str = "\
Examples:
  varloc-debug serve app.wasm --lldb -o 'b main' -o continue -- input.txt
  varloc-debug serve app.wasm --listen 1234
  varloc-debug serve lib.wasm --listen ./lib.sock --invoke gcd -- 12 18";

/// Runs a WASI or bare WebAssembly module for lldb to debug
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    program: Program,
    /// PORT on loopback, IP:PORT, or the path of a Unix socket [default: a free port on loopback]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Address>,
    /// Start lldb in this terminal, and connect it. VARLOC_LLDB may name it
    #[arg(long)]
    lldb: bool,
    /// Have lldb run this command once it has connected; may be repeated
    #[arg(short = 'o', long = "one-line", value_name = "COMMAND", requires = "lldb")]
    commands: Vec<String>,
    /// Have lldb quit after the last command
    #[arg(long, requires = "lldb")]
    batch: bool,
}

/// What the other threads tell the one that serves.
enum Event {
    Connected(Client),
    Received(Vec<u8>),
    Disconnected,
    Stopped(Stop),
    /// The exit status, or what killed the program.
    Ended(Result<u8>),
}

/// Runs the command.
pub fn serve(options: Options) -> Result<ExitCode> {
    let Options { program, listen, lldb, commands, batch } = options;
    let name = program.module.display().to_string();
    let image = Arc::new(Image::open(&program.module)?);
    ensure!(
        image.target == Target::Wasm32,
        "{name} is not a WebAssembly module; debug it with `qemu-aarch64 -g`"
    );
    if image.section(".debug_info").1.is_empty() {
        eprintln!("warning: {name} has no debug info; compile it with -g");
    }

    let formatters = formatters::commands(&image);
    let (sender, events) = mpsc::channel();
    // The terminal's input belongs to lldb, if it shares ours.
    let guest = Wasmtime::start(program, Arc::clone(&image), !lldb, sender.clone());
    let process = Process::new(image, Box::new(guest.with_context(|| name.clone())?), &events);
    let process = process.with_context(|| name.clone())?;

    if !lldb {
        let listener = Listener::bind(&listen.unwrap_or(Address::ANY_LOOPBACK_PORT), sender)?;
        let option = |command: String| format!(" -o '{}'", command.replace('\'', r"'\''"));
        let options: String =
            formatters.into_iter().chain([listener.lldb_command()]).map(option).collect();
        eprintln!("{name} is stopped at its first instruction. To debug it, run:\n");
        eprintln!("    {}{options}\n", lldb_name());
        return session::serve(process, &events, OnDetach::RunOn).map(ExitCode::from).context(name);
    }

    // Any user of this machine can reach a port, but not this folder.
    let private = tempfile::tempdir()?;
    let address = listen.unwrap_or_else(|| Address::Unix(private.path().join("socket")));
    let listener = Listener::bind(&address, sender)?;
    std::thread::spawn(move || {
        if let Err(error) = session::serve(process, &events, OnDetach::Kill) {
            eprintln!("error: {name}: {error:#}");
        }
    });
    run_lldb(formatters.into_iter().chain([listener.lldb_command()]).chain(commands), batch)
}

fn lldb_name() -> String {
    let is_installed = |name: &&str| which::which(name).is_ok();
    env::var("VARLOC_LLDB")
        .unwrap_or_else(|_| LLDB_NAMES.into_iter().find(is_installed).unwrap_or("lldb").to_owned())
}

/// Waits for lldb to quit, and returns its status.
fn run_lldb(commands: impl Iterator<Item = String>, batch: bool) -> Result<ExitCode> {
    // The terminal sends Ctrl-C to both of us, but it is meant for lldb.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
    let name = lldb_name();
    let mut lldb = Command::new(&name);
    lldb.args(batch.then_some("--batch"));
    for command in commands {
        lldb.args(["-o", &command]);
    }
    let status = match lldb.status() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("can't find {name}; install lldb 22 or later, or name it in VARLOC_LLDB")
        }
        status => status.with_context(|| format!("can't start {name}"))?,
    };
    let code = status.code().with_context(|| format!("{name} ended with {status}"))?;
    Ok(ExitCode::from(code as u8))
}
