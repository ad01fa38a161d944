//! AArch64 in qemu, through its GDB stub on a Unix socket.

mod decode;
mod landing;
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

use self::remote::{Halt, PC, Remote};
use self::stopped::Paused;
use self::unwind::Unwinder;
use super::{Ending, Flow, Instruction, Observer, Plan, Stopped, Then};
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

/// A function that is being stepped.
#[derive(Default)]
struct Traced {
    /// The breakpoints on the ways into its stepped code: its entry, the return addresses and
    /// landing pads of its calls, and what follows its muted instructions.
    ways_in: BTreeSet<u64>,
    muted: BTreeSet<u64>,
}

impl Traced {
    fn catch(&mut self, pc: u64, remote: &mut Remote) -> Result<()> {
        if !self.muted.contains(&pc) && self.ways_in.insert(pc) {
            remote.add_breakpoint(pc)?;
        }
        Ok(())
    }

    fn mute(&mut self, pc: u64, image: &Image, remote: &mut Remote) -> Result<()> {
        let Some(successors) = decode::successors(image, pc) else { return Ok(()) };
        self.muted.insert(pc);
        if self.ways_in.remove(&pc) {
            remote.remove_breakpoint(pc)?;
        }
        successors.into_iter().try_for_each(|next| self.catch(next, remote))
    }
}

/// Steps through traced code, and runs at full speed elsewhere.
fn drive(
    image: &Image,
    plan: &Plan,
    remote: &mut Remote,
    observer: &mut impl Observer,
) -> Result<Then> {
    let mut unwinder = Unwinder::new(image)?;
    let mut traced: BTreeMap<u64, Traced> = BTreeMap::new();
    for &entry in &plan.traced {
        traced.entry(entry).or_default().catch(entry, remote)?;
    }
    for &pc in &plan.breakpoints {
        remote.add_breakpoint(pc)?;
    }

    let mut halt = remote.resume()?;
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
        let code = image.function_at(pc);
        let function = code
            .and_then(|code| traced.get_mut(&code.entry))
            .filter(|function| !function.muted.contains(&pc));
        let wanted = function.is_some() || plan.breakpoints.contains(&pc);
        if wanted {
            let mut paused = Paused::new(image, remote, &mut unwinder, registers);
            let then = observer.stopped(&mut paused);
            let Instruction { next, flow, .. } = paused.instruction();
            let Paused { untraced, muted, connection, .. } = paused;
            connection?;
            if then? == Then::Kill {
                return Ok(Then::Kill);
            }
            match (function, flow) {
                (Some(function), Flow::Within) if muted => function.mute(pc, image, remote)?,
                (Some(function), Flow::Call { tail: false, .. }) => {
                    // A call that never returns may be the function's last instruction.
                    let back = code.is_some_and(|code| code.range.contains(&next)).then_some(next);
                    for way_in in back.into_iter().chain(unwinder.landing_pad(pc)) {
                        function.catch(way_in, remote)?;
                    }
                }
                _ => {}
            }
            for function in untraced.iter().filter_map(|entry| traced.remove(entry)) {
                function.ways_in.into_iter().try_for_each(|pc| remote.remove_breakpoint(pc))?;
            }
        }
        halt = if wanted { remote.step()? } else { remote.resume()? };
    }
}
