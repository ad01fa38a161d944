//! Runs other programs, never through a shell, and passes on how they ended.

use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use shared_child::SharedChild;

use super::interrupt;

/// The exit status of a failure that has been reported already, by us or by another program.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
pub struct Reported(pub u8);

/// Runs a program that reports its own errors.
pub fn run(command: &mut Command) -> Result<()> {
    let status = status(command).with_context(|| cannot_start(command))?;
    check(command, status)
}

/// As [`Command::status`]. A signal that ends varloc ends the program first.
pub fn status(command: &mut Command) -> io::Result<ExitStatus> {
    wait(&*start(command)?)
}

/// As [`status_and_errors`], for a program whose standard output is of no interest.
pub fn status_and_messages(command: &mut Command) -> io::Result<(ExitStatus, Vec<u8>)> {
    status_and_errors(command.stdout(Stdio::null()))
}

/// As [`status`], and gives what the program wrote on standard error.
pub fn status_and_errors(command: &mut Command) -> io::Result<(ExitStatus, Vec<u8>)> {
    let child = start(command.stderr(Stdio::piped()))?;
    let mut messages = Vec::new();
    child.take_stderr().expect("it is piped").read_to_end(&mut messages)?;
    Ok((wait(&child)?, messages))
}

fn start(command: &mut Command) -> io::Result<Arc<SharedChild>> {
    let mut leftovers = interrupt::hold_off();
    let child = Arc::new(SharedChild::spawn(command)?);
    leftovers.child = Some(Arc::clone(&child));
    Ok(child)
}

fn wait(child: &SharedChild) -> io::Result<ExitStatus> {
    let status = child.wait();
    // Ctrl-C reaches the child too, and its failure is then not one to report.
    interrupt::end_if_signalled();
    status
}

/// Leaves the rest to another program. On Unix it takes this one's place, and so gets its signals.
pub fn hand_over(command: &mut Command) -> Result<()> {
    interrupt::end_if_signalled();
    cfg_select! {
        unix => Err(std::os::unix::process::CommandExt::exec(command))
            .with_context(|| cannot_start(command)),
        _ => run(command),
    }
}

pub fn check(command: &Command, status: ExitStatus) -> Result<()> {
    match status.code() {
        Some(0) => Ok(()),
        Some(code) => bail!(Reported(u8::try_from(code).unwrap_or(1))),
        None => bail!("{} was stopped by {status}", command.get_program().display()),
    }
}

pub fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}
