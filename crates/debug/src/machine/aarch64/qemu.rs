//! The process that runs a program.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::image::Image;
use crate::machine::{Death, Ending, Plan};
use crate::qemu::{self, QEMU, Running};
use crate::scratch;

/// The name of the GDB stub's socket, in our own folder.
pub(super) const SOCKET: &str = "stub";

/// How a program is controlled.
pub(super) enum Control {
    None,
    /// Through qemu's GDB stub, at [`SOCKET`].
    Stub,
    /// Through its agent, which gets this channel.
    Agent(UnixStream),
}

pub(super) struct Qemu {
    pub(super) process: Running,
    /// Holds its output. Unless it is given a folder to start in, any core file goes with this too.
    directory: TempDir,
}

impl Qemu {
    /// Starts a program.
    pub(super) fn start(image: &Image, plan: &Plan, control: Control) -> Result<Qemu> {
        let directory = scratch::folder()?;
        let file = |name| directory.path().join(name);
        let create = |name| File::create(file(name)).context("can't keep the program's output");
        let mut command = qemu::command(directory.path());
        command.args(["-seed", "1", "-0", "program"]);
        command.stdin(plan.world.input.open()?).stdout(create("output")?).stderr(create("errors")?);
        plan.world.apply_to_qemu(&mut command)?;
        match control {
            Control::None => &mut command,
            Control::Stub => command.arg("-g").arg(file(SOCKET)),
            Control::Agent(channel) => (command.args(["-B", "0"]))
                .env("VARLOC_AGENT", file("output"))
                .stdout(OwnedFd::from(channel)),
        };
        // The program's path is the first thing on its stack.
        let mut path = OsString::from("/".repeat(plan.stack_shift));
        path.push(std::path::absolute(&image.path)?);
        command.arg(path).args(&plan.arguments);
        Ok(Qemu { process: Running::start(&mut command)?, directory })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Fails if the process has ended.
    pub(super) fn require_alive(&mut self) -> Result<()> {
        let Some(status) = self.process.0.try_wait()? else { return Ok(()) };
        let errors = std::fs::read_to_string(self.file("errors"))?;
        bail!("{QEMU} ended at once ({status}) {}", errors.trim())
    }

    /// Waits for the program's end.
    pub(super) fn ending(&mut self) -> Result<Ending> {
        let status = self.process.0.wait()?;
        let status = status.code().map(|code| code as u8).ok_or_else(|| Death::of(status));
        let [output, errors] = ["output", "errors"].map(|name| std::fs::read(self.file(name)));
        Ok(Ending { status, output: output?, errors: errors? })
    }
}
