//! The process that runs a program.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::image::Image;
use crate::machine::{Ending, Plan};

const QEMU: &str = "qemu-aarch64";
/// The name of the GDB stub's socket, in the folder that qemu runs in.
pub(super) const SOCKET: &str = "stub";

/// Ends the process on every way out.
pub(super) struct Qemu {
    pub(super) process: Child,
    /// If the program crashes, its core file goes with this.
    directory: TempDir,
}

impl Qemu {
    /// Starts a program, with more `options` for qemu.
    pub(super) fn start(
        image: &Image,
        plan: &Plan,
        options: &[&str],
        input: Stdio,
    ) -> Result<Qemu> {
        let directory = tempfile::tempdir()?;
        let create = |name| File::create(directory.path().join(name));
        let mut command = Command::new(QEMU);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(["-cpu", "cortex-a57", "-seed", "1", "-0", "program", "-U", "PATH"]);
        for (name, value) in &plan.environment {
            command.args(["-E", &format!("{name}={value}")]);
        }
        command.args(options).arg(std::path::absolute(&image.path)?).args(&plan.arguments);
        command.stdin(input).stdout(create("output")?).stderr(create("errors")?);
        command.current_dir(directory.path());
        let process = command.spawn().with_context(|| format!("can't start {QEMU}"))?;
        Ok(Qemu { process, directory })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Fails if the process has ended.
    pub(super) fn require_alive(&mut self) -> Result<()> {
        let Some(status) = self.process.try_wait()? else { return Ok(()) };
        let errors = std::fs::read_to_string(self.file("errors"))?;
        bail!("{QEMU} ended at once ({status}) {}", errors.trim())
    }

    /// Waits for the program's end.
    pub(super) fn ending(&mut self) -> Result<Ending> {
        let status = self.process.wait()?;
        let status = status.code().map(|code| code as u8).ok_or_else(|| status.to_string());
        let [output, errors] = ["output", "errors"].map(|name| std::fs::read(self.file(name)));
        Ok(Ending { status, output: output?, errors: errors? })
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        // Both fail only if the process is gone already.
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
