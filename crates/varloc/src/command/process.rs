//! Runs other programs, never through a shell, and passes on how they ended.

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail};

/// The exit status of a failure that has been reported already, by us or by another program.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
pub struct Reported(pub u8);

/// Runs a program that reports its own errors.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_start(command))?;
    check(command, status)
}

/// Leaves the rest to another program. On Unix it takes this one's place, and so gets its signals.
pub fn hand_over(command: &mut Command) -> Result<()> {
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

/// Where the path has a program of this name.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|folder| folder.join(&file)).find(|path| path.is_file())
}
