//! AArch64 in qemu: through its GDB stub on a Unix socket, or through the agent.

mod decode;
mod landing;
mod puppet;
mod qemu;
mod remote;
mod stopped;
mod traps;
mod unwind;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};

pub(super) use self::decode::calls;
use self::puppet::Process;
use self::qemu::{Control, Qemu, SOCKET};
use self::remote::{Halt, PC, Remote};
use self::stopped::Paused;
use self::unwind::Unwinder;
use super::{Ending, Flow, Instruction, Observer, Plan, Puppet, Stopped, Then};
use crate::image::Image;

pub(super) fn run<O: Observer>(image: &Image, plan: &Plan, mut observer: O) -> Result<(O, Ending)> {
    if plan.has_agent {
        return traps::run(image, plan, observer);
    }
    let debugging = plan.has_stops() || plan.patience.is_some();
    let mut qemu = Qemu::start(image, plan, if debugging { Control::Stub } else { Control::None })?;
    if debugging {
        let socket = connect(&mut qemu)?;
        socket.set_read_timeout(plan.patience)?;
        let mut remote = Remote::new(socket)?;
        if drive(image, plan, &mut remote, &mut observer)? == Then::Kill {
            qemu.process.0.kill()?;
        }
    }
    Ok((observer, qemu.ending()?))
}

pub(super) fn puppet(image: &Image, plan: &Plan) -> Result<Box<dyn Puppet>> {
    let (mut process, _) = Process::start(image, plan)?;
    process.resume(&[])?;
    Ok(Box::new(process))
}

fn connect(qemu: &mut Qemu) -> Result<UnixStream> {
    loop {
        match UnixStream::connect(qemu.file(SOCKET)) {
            Ok(stream) => return Ok(stream),
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                return Err(error).context("can't connect to qemu; name a shorter TMPDIR");
            }
            Err(_) => qemu.require_alive()?,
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
