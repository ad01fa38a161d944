//! An AArch64 program under lldb, which connects to qemu's own stub through a private Unix socket.

use std::fs::{self, File};
use std::io::Read;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use object::{Architecture, Object};

use super::{formatters, lldb};
use crate::messages::say;
use crate::qemu::{self, QEMU, Running};
use crate::run::Program;
use crate::scratch;
use crate::world::Input;

/// Where Debian has the libraries of dynamically linked programs.
const SYSROOT: &str = "/usr/aarch64-linux-gnu";

/// Whether this is an ELF file. One that can't be read is reported elsewhere.
pub fn is_for(path: &Path) -> bool {
    let mut magic = [0; 4];
    // A pipe would lose what is read here.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == object::elf::ELFMAG
}

/// Stops the program at its first instruction, and gives lldb's status once it quits.
pub fn debug(program: &Program, commands: Vec<String>, batch: bool) -> Result<ExitCode> {
    let name = program.module.display();
    ensure!(program.invoke.is_none(), "{name}: --invoke is only for a WebAssembly module");
    let bytes = fs::read(&program.module).with_context(|| name.to_string())?;
    let file = object::File::parse(&*bytes).with_context(|| name.to_string())?;
    ensure!(file.architecture() == Architecture::Aarch64, "{name}: not an AArch64 program");
    if file.section_by_name(".debug_info").is_none() {
        say!("warning: {name} has no debug info; compile it with -g");
    }

    let sysroot = PathBuf::from(env::var_os("QEMU_LD_PREFIX").unwrap_or_else(|| SYSROOT.into()));
    let private = scratch::folder()?;
    let socket = private.path().join("socket");
    let _qemu = start(program, &sysroot, private.path(), &socket)?;

    // Left to choose a plugin, lldb gives up on a Rust program without a word.
    let url = lldb::quoted(format!("unix-connect://{}", socket.display()).as_ref())?;
    let connect = format!("process connect --plugin gdb-remote {url}");
    let first = formatters::commands(&bytes).into_iter().chain([connect]);
    let mut lldb = lldb::command(first.chain(commands), batch);
    // With both of these, lldb finds the shared libraries.
    let (root, libraries) = (lldb::quoted(&sysroot)?, lldb::quoted(&sysroot.join("lib"))?);
    lldb.args(["-O", &format!("platform select remote-linux --sysroot {root}")]);
    lldb.args(["-O", &format!("settings append target.exec-search-paths {libraries}")]);
    // lldb puts the name in a command of its own.
    lldb::quoted(&program.module)?;
    lldb::wait(lldb.arg("--").arg(&program.module))
}

/// Returns once qemu waits for a debugger on `socket`.
fn start(program: &Program, sysroot: &Path, folder: &Path, socket: &Path) -> Result<Running> {
    let world = program.world.resolve()?;
    let mut command = qemu::command(folder);
    command.arg("-L").arg(path::absolute(sysroot)?);
    world.apply_to_qemu(command.arg("-g").arg(path::absolute(socket)?))?;
    command.arg(path::absolute(&program.module)?).args(&program.args);
    command.stdin(match world.input {
        Input::Inherited => lldb::program_input().open()?,
        input => input.open()?,
    });
    let mut qemu = Running::start(&mut command)?;
    while !socket.exists() {
        if let Some(status) = qemu.0.try_wait()? {
            bail!("{QEMU} ended at once ({status})");
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(qemu)
}
