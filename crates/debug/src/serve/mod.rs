//! `varloc-debug serve`: runs a module for lldb's WebAssembly plugin.
//!
//! | Module | Job |
//! |---|---|
//! | [`lldb`], [`background`] | start lldb for the server, or the server for an editor's lldb |
//! | [`qemu`] | starts an AArch64 program, which has qemu's stub and needs none of the rest |
//! | [`socket`] | listens, and passes on what a client sends |
//! | [`guest`] | runs the program in an engine, and is asked about it while it is stopped |
//! | [`session`] | takes the [`Event`]s of those two threads through `gdbstub` |
//! | [`stub`] | answers lldb's questions |
//! | [`process`], [`stack`] | the program as lldb sees it: its breakpoints and steps, and its frames |
//! | [`assignment`] | refuses writes that the program might not heed |
//! | [`own_code`] | tells the user's code from the libraries' |
//! | [`callers`], [`recursion`], [`stand_ins`], [`inlining`], [`stepping`], [`entering`], [`disassembly`], [`languages`], [`enums`] | each works round a fault of lldb's |
//! | [`formatters`] | has lldb print Rust's values readably |
//! | [`sections`], [`new_unit`], [`outline`] | change the DWARF that lldb reads |

mod assignment;
mod background;
mod callers;
mod disassembly;
mod entering;
mod enums;
mod formatters;
mod guest;
mod inlining;
mod languages;
mod lldb;
mod new_unit;
mod outline;
mod own_code;
mod process;
mod qemu;
mod recursion;
mod sections;
mod session;
mod socket;
mod stack;
mod stand_ins;
mod stepping;
mod stub;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use self::background::Console;
use self::guest::{Guest, Node, Stop, Wasmtime};
use self::process::{Process, Writes};
use self::session::OnDetach;
use self::socket::{Address, Client, Listener};
use crate::dwarf::{DebugInfo, require_unspoilt};
use crate::image::Image;
use crate::messages::say;
use crate::run::Program;
use crate::world::Input;

const EXAMPLES: &str = "\
Examples:
  varloc-debug serve app.wasm --lldb -o 'b main' -o continue -- input.txt
  varloc-debug serve app.wasm --lldb --dir . --env LANG < input.txt
  varloc-debug serve pkg/lib_bg.wasm --node main.js --lldb
  varloc-debug serve app.wasm --listen 1234
  varloc-debug serve lib.wasm --listen ./lib.sock --invoke gcd -- 12 18";

/// Runs a WebAssembly module or component, or an AArch64 program, for lldb to debug
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    program: Program,
    /// Run this script in node, and debug the module where it loads it. VARLOC_NODE may name node
    #[arg(long, value_name = "SCRIPT", conflicts_with_all = ["invoke", "dirs", "variables"])]
    node: Option<PathBuf>,
    /// PORT on loopback, IP:PORT, or the path of a Unix socket [default: a free port on loopback;
    /// with --lldb or --node, a private socket]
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
    /// Which of lldb's writes to memory are made
    #[arg(long, value_name = "WHICH", default_value = "sound")]
    writes: Writes,
    /// Go on in the background, and write the commands that connect lldb to this file; for editors
    #[arg(long, value_name = "FILE", conflicts_with_all = ["lldb", "listen"])]
    background: Option<PathBuf>,
    /// Be the server that --background starts
    #[arg(long, hide = true, requires = "background")]
    detached: bool,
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
    let Options { program, node, listen, lldb, commands, batch, writes, background, detached } =
        options;
    if qemu::is_for(&program.module) {
        ensure!(node.is_none(), "--node is for a WebAssembly module, not an AArch64 program");
        ensure!(
            lldb && listen.is_none(),
            "an AArch64 program needs --lldb, and takes no --listen; an editor's lldb starts qemu \
             itself, as docs/editors.md shows"
        );
        return qemu::debug(&program, commands, batch);
    }
    if let (Some(script), false) = (&background, detached) {
        return background::launch(script);
    }
    let name = program.module.display().to_string();
    let image = Arc::new(Image::open(&program.module)?);
    require_unspoilt(&image).with_context(|| name.clone())?;
    if image.section(".debug_info").1.is_empty() {
        say!("warning: {name} has no debug info; compile it with -g");
    }

    let info = Arc::new(DebugInfo::load(&image).unwrap_or_else(|error| {
        say!("warning: steps and expressions may go wrong: {error:#}");
        DebugInfo::default()
    }));

    let formatters = formatters::commands(&image.bytes);
    let connect = |listener: &Listener| {
        listener.lldb_command().map(|command| formatters.into_iter().chain([command]))
    };
    let (sender, events) = mpsc::channel();
    let input = if lldb || detached { lldb::program_input() } else { Input::Inherited };
    let guest = start(
        program,
        node.as_deref(),
        Arc::clone(&image),
        Arc::clone(&info),
        input,
        sender.clone(),
    );
    let process = Process::new(image, info, guest.with_context(|| name.clone())?, writes, &events);
    let process = process.with_context(|| name.clone())?;

    if let Some(script) = background {
        let listener = Listener::private(sender)?;
        let script = background::announce(&script, connect(&listener)?)?;
        let client = session::first_client(&events)?;
        drop(script);
        session::serve_once(process, client, &events, Console::open()?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if !lldb {
        let listener = match listen {
            // Any user of this machine can reach a port, and node has no sandbox.
            None if node.is_some() => Listener::private(sender)?,
            _ => Listener::bind(&listen.unwrap_or(Address::ANY_LOOPBACK_PORT), sender)?,
        };
        let option = |command: String| format!(" -o '{}'", command.replace('\'', r"'\''"));
        let options: String = connect(&listener)?.map(option).collect();
        say!("{name} is stopped at its first instruction. To debug it, run:\n");
        say!("    {}{options}\n", lldb::name());
        return session::serve(process, &events, OnDetach::RunOn).map(ExitCode::from).context(name);
    }

    let listener = match listen {
        Some(address) => Listener::bind(&address, sender)?,
        None => Listener::private(sender)?,
    };
    let (done, has_ended) = mpsc::channel();
    std::thread::spawn(move || {
        if let Err(error) = session::serve(process, &events, OnDetach::Kill) {
            say!("error: {name}: {error:#}");
        }
        done.send(()).ok()
    });
    let status = lldb::run(connect(&listener)?.chain(commands), batch)?;
    // The session may have a last word. If lldb never connected, it is still waiting.
    has_ended.recv_timeout(Duration::from_secs(1)).ok();
    Ok(status)
}

/// Starts the program: in node if there is a script for that, or else in wasmtime.
fn start(
    program: Program,
    script: Option<&Path>,
    image: Arc<Image>,
    info: Arc<DebugInfo>,
    input: Input,
    events: mpsc::Sender<Event>,
) -> Result<Box<dyn Guest>> {
    Ok(match script {
        Some(script) => Box::new(Node::start(&program, script, image, input, events)?),
        None => Box::new(Wasmtime::start(program, image, info, input, events)?),
    })
}
