//! Starting qemu, and ending it.

use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Context, Result};

pub const QEMU: &str = "qemu-aarch64";

/// qemu, in a `folder` where the program's files and any core file do no harm.
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new(QEMU);
    // lldb can't read the floating-point registers of qemu's default processor.
    command.current_dir(folder).args(["-cpu", "cortex-a57"]);
    command
}

/// Ends the process on every way out.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        command.spawn().map(Self).with_context(|| format!("can't start {QEMU}"))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if the process is gone already.
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
