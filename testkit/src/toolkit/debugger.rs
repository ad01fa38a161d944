//! Batch sessions of real debuggers.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{Build, Command, Output, Target, project, signatures};

const LLDB: &str = "lldb-22";
const SESSION_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// A debugger that reads our DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Debugger {
    /// On qemu's stub, or on `varloc-debug serve`.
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
        self.explain(self.try_debug(debugger, program, commands)?.success())
    }

    /// Like [`Build::debug`], but a command that fails only ends the session.
    pub fn try_debug(
        &self,
        debugger: Debugger,
        program: &Path,
        commands: &[&str],
    ) -> Result<Output> {
        match (self.target(), debugger) {
            (Target::Aarch64, _) => self.debug_on_qemu(debugger, program, commands),
            (Target::Wasm32, Debugger::Lldb) => self.try_step(&self.serve(program, commands)?),
            (Target::Wasm32, Debugger::Gdb) => bail!("wasm is debugged with lldb"),
        }
    }

    /// Like [`Build::debug`] for a module, with lldb on wasmtime's own process and its translation of
    /// the DWARF.
    pub fn debug_natively(&self, module: &Path, commands: &[&str]) -> Result<String> {
        let start = [
            "settings set plugin.jit-loader.gdb.enable on",
            // Containers forbid turning it off.
            "settings set target.disable-aslr false",
            "process launch --stop-at-entry",
        ];
        let engine = lldb(&start, commands).arg("--").arg(project::varloc_debug()?);
        self.step(&engine.arg("run").arg(module).arg("--native-debug"))
    }

    /// The command with which [`Build::debug`] serves a module to lldb. It can take more arguments.
    pub fn serve(&self, module: &Path, commands: &[&str]) -> Result<Command> {
        let commands = commands.iter().flat_map(|command| ["-o", command]);
        let serve = Command::varloc_debug("serve")?.arg(module);
        let serve = self.with_own_lldb(serve)?;
        Ok(serve.args(["--lldb", "--batch"]).args(commands).timeout(SESSION_TIMEOUT))
    }

    /// Gives any lldb that `command` starts the settings of neither the user nor Debian, whose own name a
    /// server on the internet.
    pub fn with_own_lldb(&self, command: Command) -> Result<Command> {
        self.write(".lldbinit", "settings clear plugin.symbol-locator.debuginfod.server-urls")?;
        Ok(command.env("HOME", self.dir()).env("VARLOC_LLDB", LLDB))
    }

    fn debug_on_qemu(
        &self,
        debugger: Debugger,
        program: &Path,
        commands: &[&str],
    ) -> Result<Output> {
        // Given a port, qemu would listen on every interface. A socket's path must be short, which the
        // build's folder may not be.
        let dir = tempfile::tempdir()?;
        let socket = dir.path().join("qemu.sock");
        // The registers of SVE are not those that gdb is told of.
        let without_sve = self.is_on_newest_processor.then_some(["-cpu", "max,sve=off"]);
        let stub = self
            .qemu()
            .args(without_sve.into_iter().flatten())
            .arg("-g")
            .arg(&socket)
            .arg(program)
            .timeout(SESSION_TIMEOUT);
        self.log(format_args!("mkdir -p {}; {stub} & sleep 1", dir.path().display()))?;
        let mut running = stub.spawn()?;
        if running.wait_until(|| socket.exists())?.is_some() {
            bail!("`{stub}` ended before a debugger came\n{}", running.wait()?.stderr);
        }
        let session = match debugger {
            Debugger::Lldb => {
                lldb(&[&format!("process connect unix-connect://{}", socket.display())], commands)
            }
            Debugger::Gdb => {
                // gdb stops at an error in a script, but carries on after one in an `-ex`.
                let connect = self.connect_gdb(&socket)?;
                let script = format!("{connect}\n{}\n", commands.join("\n"));
                let script = self.write("session.gdb", script)?;
                Command::new("gdb-multiarch")
                    .args(["-nx", "-batch", "-x"])
                    .arg(script)
                    .timeout(SESSION_TIMEOUT)
            }
        };
        self.try_step(&session.arg(program))
    }

    /// The commands that connect gdb to qemu's `stub`.
    fn connect_gdb(&self, stub: &Path) -> Result<String> {
        if !self.is_on_newest_processor {
            return Ok(format!("target remote {}", stub.display()));
        }
        let socket = stub.with_file_name("relay.sock");
        signatures::relay(&socket, stub)?;
        let description = self.write("target.xml", signatures::target_description())?;
        Ok(format!(
            "set tdesc filename {}\ntarget remote {}",
            description.display(),
            socket.display()
        ))
    }
}

/// Requires that a transcript has each of these texts, after the one before.
pub fn require_in_order(transcript: &str, texts: &[&str]) -> Result<()> {
    let mut rest = transcript;
    for text in texts {
        (_, rest) =
            rest.split_once(text).with_context(|| format!("no `{text}` in\n{transcript}"))?;
    }
    Ok(())
}

fn lldb(start: &[&str], commands: &[&str]) -> Command {
    let commands = start.iter().chain(commands).flat_map(|command| ["-o", command]);
    Command::new(LLDB).args(["--no-lldbinit", "--batch"]).args(commands).timeout(SESSION_TIMEOUT)
}
