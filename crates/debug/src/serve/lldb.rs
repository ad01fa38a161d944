//! Starts lldb in this terminal.

use std::env;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::world::Input;

/// An unversioned lldb is often too old to have the plugin.
const NAMES: [&str; 2] = ["lldb-22", "lldb"];

/// The command that is lldb.
pub fn name() -> String {
    let is_installed = |name: &&str| which::which(name).is_ok();
    env::var("VARLOC_LLDB")
        .unwrap_or_else(|_| NAMES.into_iter().find(is_installed).unwrap_or("lldb").to_owned())
}

/// What a program reads while the terminal is the debugger's: our input, if that is a file or a pipe.
pub fn program_input() -> Input {
    let kind = || File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata();
    let is_device = kind().map_or(true, |input| input.file_type().is_char_device());
    if is_device { Input::Empty } else { Input::Inherited }
}

/// What lldb reads. If nobody is watching its output, it gets nothing, and so quits after its commands.
fn own_input() -> Stdio {
    let is_watched = io::stdout().is_terminal() || io::stderr().is_terminal();
    match program_input() {
        Input::Empty => Stdio::inherit(),
        _ if is_watched => File::open("/dev/tty").map_or_else(|_| Stdio::null(), Stdio::from),
        _ => Stdio::null(),
    }
}

/// Runs lldb with these first commands, and returns its status.
pub fn run(commands: impl Iterator<Item = String>, batch: bool) -> Result<ExitCode> {
    wait(&mut command(commands, batch))
}

/// lldb with these first commands. It can take more arguments.
pub fn command(commands: impl Iterator<Item = String>, batch: bool) -> Command {
    let mut lldb = Command::new(name());
    lldb.stdin(own_input()).args(batch.then_some("--batch"));
    for command in commands {
        lldb.args(["-o", &command]);
    }
    lldb
}

/// Starts lldb, waits for it to quit, and returns its status.
pub fn wait(lldb: &mut Command) -> Result<ExitCode> {
    // The terminal sends Ctrl-C to both of us, but it is meant for lldb.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
    let name = name();
    let status = match lldb.status() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("can't find {name}; install lldb 22 or later, or name it in VARLOC_LLDB")
        }
        status => status.with_context(|| format!("can't start {name}"))?,
    };
    let code = status.code().with_context(|| format!("{name} ended with {status}"))?;
    Ok(ExitCode::from(code as u8))
}

/// A path as one argument of a command.
pub fn quoted(path: &Path) -> Result<String> {
    let text = path.to_string_lossy();
    let is_special = |c: char| c.is_control() || "\"\\`".contains(c);
    ensure!(!text.contains(is_special), "lldb would misread the path {text:?}");
    Ok(format!("\"{text}\""))
}
