//! AArch64 in qemu, through its GDB stub on a Unix socket.

mod remote;
mod stopped;
mod unwind;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use self::remote::{Halt, Remote};
use self::stopped::{PC, Paused};
use self::unwind::Unwinder;
use super::{Ending, Flow, Observer, Plan, Stopped, Then};
use crate::image::Image;

const QEMU: &str = "qemu-aarch64";

/// Ends the process on every way out.
struct Qemu(Child);

impl Drop for Qemu {
    fn drop(&mut self) {
        // Both fail only if the process is gone already.
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub(super) fn run<O: Observer>(image: &Image, plan: &Plan, mut observer: O) -> Result<(O, Ending)> {
    let directory = tempfile::tempdir()?;
    let [socket, output, errors] = ["stub", "output", "errors"].map(|f| directory.path().join(f));
    let debugging = plan.has_stops() || plan.patience.is_some();

    let mut command = Command::new(QEMU);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.args(["-cpu", "cortex-a57", "-seed", "1", "-0", "program", "-U", "PATH"]);
    for (name, value) in &plan.environment {
        command.args(["-E", &format!("{name}={value}")]);
    }
    if debugging {
        command.arg("-g").arg(&socket);
    }
    command.arg(std::path::absolute(&image.path)?).args(&plan.arguments);
    command.stdin(Stdio::null()).stdout(File::create(&output)?).stderr(File::create(&errors)?);
    // If the program crashes, its core file goes with the directory.
    command.current_dir(directory.path());
    let mut qemu = Qemu(command.spawn().with_context(|| format!("can't start {QEMU}"))?);

    if debugging {
        let socket = connect(&socket, &mut qemu, &errors)?;
        socket.set_read_timeout(plan.patience)?;
        let mut remote = Remote::new(socket)?;
        if drive(image, plan, &mut remote, &mut observer)? == Then::Kill {
            qemu.0.kill()?;
        }
    }
    let status = qemu.0.wait()?;
    let status = status.code().map(|code| code as u8).ok_or_else(|| status.to_string());
    Ok((
        observer,
        Ending { status, output: std::fs::read(output)?, errors: std::fs::read(errors)? },
    ))
}

fn connect(socket: &Path, qemu: &mut Qemu, errors: &Path) -> Result<UnixStream> {
    loop {
        if let Ok(stream) = UnixStream::connect(socket) {
            return Ok(stream);
        }
        if let Some(status) = qemu.0.try_wait()? {
            bail!("{QEMU} ended at once ({status}) {}", std::fs::read_to_string(errors)?.trim());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Steps through traced functions, and runs at full speed between them.
fn drive(
    image: &Image,
    plan: &Plan,
    remote: &mut Remote,
    observer: &mut impl Observer,
) -> Result<Then> {
    let mut unwinder = Unwinder::new(image)?;
    // The ways into each traced function: its entry, and the return addresses of its calls.
    let mut traced: BTreeMap<u64, BTreeSet<u64>> =
        plan.traced.iter().map(|&entry| (entry, BTreeSet::from([entry]))).collect();
    for &pc in plan.traced.iter().chain(&plan.breakpoints) {
        remote.set_breakpoint(pc, true)?;
    }

    let mut halt = remote.resume(false)?;
    loop {
        match halt {
            Halt::Trapped => {}
            Halt::Ended => return Ok(Then::Resume),
            Halt::Signalled(signal) => {
                halt = remote.deliver(signal)?;
                continue;
            }
        }
        let registers = remote.registers()?;
        let pc = registers[PC];
        let entry = image.function_at(pc).map_or(pc, |code| code.entry);
        let wanted = traced.contains_key(&entry) || plan.breakpoints.contains(&pc);
        if wanted {
            let mut paused = Paused::new(image, remote, &mut unwinder, registers);
            let then = observer.stopped(&mut paused);
            let instruction = paused.instruction();
            let Paused { untraced, connection, .. } = paused;
            connection?;
            if then? == Then::Kill {
                return Ok(Then::Kill);
            }
            for pc in untraced.iter().filter_map(|entry| traced.remove(entry)).flatten() {
                remote.set_breakpoint(pc, false)?;
            }
            if let Flow::Call { tail: false, .. } = instruction.flow
                && image.function_at(instruction.next).is_some_and(|code| code.entry == entry)
                && traced.get_mut(&entry).is_some_and(|ways| ways.insert(instruction.next))
            {
                remote.set_breakpoint(instruction.next, true)?;
            }
        }
        halt = remote.resume(wanted)?;
    }
}
