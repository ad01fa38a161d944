//! `serve --background`, with which an editor's lldb starts its own server.
//!
//! lldb waits for a shell command to end. So the command starts a copy of itself, waits until that
//! has written the commands that connect to it, and ends. lldb's `shell` can't redirect output, nor can
//! lldb run what a command prints, so they go through a file.
//!
//! The copy has no terminal. Its standard output and error are one nameless file, which it reads
//! back and sends to lldb as a [`Console`].

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempPath};

use super::socket::Client;
use crate::scratch;

/// The first line of the commands. No other file is replaced.
const HEADER: &str = "# Connects lldb to varloc-debug.\n";

/// Starts the copy, and returns once lldb can run the commands in `script`.
pub fn launch(script: &Path) -> Result<ExitCode> {
    if script.exists() {
        let is_ours = script.is_file() && fs::read(script)?.starts_with(HEADER.as_bytes());
        ensure!(is_ours, "{} exists; give --background a new file", script.display());
        fs::remove_file(script).with_context(|| format!("can't replace {}", script.display()))?;
    }
    let mut output = tempfile::tempfile_in(scratch::folder()?)?;
    let mut server = Command::new(env::current_exe()?);
    server.args(["serve", "--detached"]).args(env::args_os().skip(2));
    server.stdout(output.try_clone()?).stderr(output.try_clone()?).process_group(0);
    let mut server = server.spawn().context("can't start the server")?;
    while !script.exists() {
        if let Some(status) = server.try_wait()? {
            output.rewind()?;
            let has_said_why = io::copy(&mut output, &mut io::stderr())? > 0;
            ensure!(has_said_why, "the server ended ({status}); is the disk full?");
            return Ok(ExitCode::FAILURE);
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes the commands, all at once. Their file goes when the result is dropped.
pub fn announce(script: &Path, commands: impl Iterator<Item = String>) -> Result<TempPath> {
    let text: String = commands.map(|command| command + "\n").collect();
    let write = || {
        let script = std::path::absolute(script)?;
        let mut draft = NamedTempFile::new_in(script.parent().unwrap_or(&script))?;
        write!(draft, "{HEADER}{text}")?;
        draft.persist(&script)?;
        TempPath::try_from_path(script)
    };
    write().with_context(|| format!("can't write {}", script.display()))
}

/// What the copy and its program print.
pub struct Console {
    file: File,
    /// How much of that lldb has been sent.
    sent: u64,
}

impl Console {
    /// How long what is printed may wait.
    pub const DELAY: Duration = Duration::from_millis(50);

    pub fn open() -> Result<Console> {
        Ok(Console { file: io::stdout().as_fd().try_clone_to_owned()?.into(), sent: 0 })
    }

    /// Sends what has been printed by now.
    pub fn forward(&mut self, client: &mut Client) -> io::Result<()> {
        let (mut buffer, end) = ([0; 4096], self.file.metadata()?.len());
        while self.sent < end
            && let length @ 1.. = self.file.read_at(&mut buffer, self.sent)?
        {
            client.print(&buffer[..length])?;
            self.sent += length as u64;
        }
        Ok(())
    }
}
