//! Batch sessions of real debuggers.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::build::qemu;
use super::{Build, Command, Target, project};

const SESSION_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// A debugger that reads our DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Debugger {
    /// On qemu's stub, or on wasmtime's translation of a module's DWARF.
    Lldb,
    /// On qemu's stub only.
    Gdb,
}

impl Build {
    /// Runs a debugger's commands on a linked program, and returns the transcript.
    ///
    /// The program is stopped before it starts, so a session usually opens with a breakpoint and
    /// `continue`. A command that fails is an error.
    pub fn debug(&self, debugger: Debugger, program: &Path, commands: &[&str]) -> Result<String> {
        match (self.target(), debugger) {
            (Target::Aarch64, _) => self.debug_on_qemu(debugger, program, commands),
            (Target::Wasm32, Debugger::Lldb) => {
                let start = [
                    "settings set plugin.jit-loader.gdb.enable on",
                    // Containers forbid turning it off.
                    "settings set target.disable-aslr false",
                    "process launch --stop-at-entry",
                ];
                let engine = project::varloc_debug()?;
                self.step(
                    &lldb(&start, commands)
                        .arg("--")
                        .arg(engine)
                        .arg("run")
                        .arg(program)
                        .arg("--native-debug"),
                )
            }
            (Target::Wasm32, Debugger::Gdb) => bail!("wasm is debugged with lldb"),
        }
    }

    fn debug_on_qemu(
        &self,
        debugger: Debugger,
        program: &Path,
        commands: &[&str],
    ) -> Result<String> {
        // Given a port, qemu would listen on every interface. A socket's path must be short, which the
        // build's folder may not be.
        let dir = tempfile::tempdir()?;
        let socket = dir.path().join("qemu.sock");
        let stub = qemu().arg("-g").arg(&socket).arg(program).timeout(SESSION_TIMEOUT);
        self.log(format_args!("mkdir -p {}; {stub} & sleep 1", dir.path().display()))?;
        let mut running = stub.spawn()?;
        if running.wait_until(|| socket.exists())?.is_some() {
            bail!("`{stub}` ended before a debugger came\n{}", running.wait()?.stderr);
        }
        let socket = socket.display();
        let session = match debugger {
            Debugger::Lldb => {
                lldb(&[&format!("process connect unix-connect://{socket}")], commands)
            }
            Debugger::Gdb => {
                // gdb stops at an error in a script, but carries on after one in an `-ex`.
                let script = format!("target remote {socket}\n{}\n", commands.join("\n"));
                let script = self.write("session.gdb", script)?;
                Command::new("gdb-multiarch")
                    .args(["-nx", "-batch", "-x"])
                    .arg(script)
                    .timeout(SESSION_TIMEOUT)
            }
        };
        self.step(&session.arg(program))
    }
}

fn lldb(start: &[&str], commands: &[&str]) -> Command {
    let commands = start.iter().chain(commands).flat_map(|command| ["-o", command]);
    Command::new("lldb-22")
        .args(["--no-lldbinit", "--batch"])
        .args(commands)
        .timeout(SESSION_TIMEOUT)
}
