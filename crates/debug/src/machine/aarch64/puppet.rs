//! A program in qemu that is linked with the agent.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail};

use super::qemu::{Control, Qemu};
use crate::image::Image;
use crate::machine::{ENDLESS, Ending, Plan, Poke, Puppet, Unmapped};

pub(super) struct Process {
    pub(super) qemu: Qemu,
    channel: UnixStream,
    /// qemu's own memory, in which the program's has the same addresses.
    memory: File,
}

impl Process {
    /// Runs a program until its agent has started. Returns the agent's room for instructions too.
    pub(super) fn start(image: &Image, plan: &Plan) -> Result<(Process, u64)> {
        let (channel, theirs) = UnixStream::pair()?;
        channel.set_read_timeout(plan.patience)?;
        let qemu = Qemu::start(image, plan, Control::Agent(theirs))?;
        let path = format!("/proc/{}/mem", qemu.process.0.id());
        let memory = File::open(&path).with_context(|| format!("can't read qemu's {path}"))?;
        let mut process = Process { qemu, channel, memory };
        match process.wait()? {
            Some(room) => Ok((process, room)),
            None => bail!("{} wasn't built by `check`, or died at once", image.path.display()),
        }
    }
}

impl Puppet for Process {
    fn resume(&mut self, pokes: &[Poke]) -> Result<()> {
        let words = pokes.iter().flat_map(|poke| [poke.address, poke.word.into()]).chain([0, 0]);
        let message: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        self.channel.write_all(&message).context("lost the connection to the program")
    }

    fn wait(&mut self) -> Result<Option<u64>> {
        let mut subject = [0; 8];
        match self.channel.read_exact(&mut subject).map_err(|error| (error.kind(), error)) {
            Ok(()) if subject == [0; 8] => bail!("the program must have one thread"),
            Ok(()) => Ok(Some(u64::from_le_bytes(subject))),
            Err((ErrorKind::UnexpectedEof, _)) => Ok(None),
            Err((ErrorKind::WouldBlock, _)) => bail!("the program is in {ENDLESS}"),
            Err((_, error)) => Err(error).context("lost the connection to the program"),
        }
    }

    fn memory(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), Unmapped> {
        self.memory.read_exact_at(buffer, address).or(Err(Unmapped))
    }

    fn ending(&mut self) -> Result<Ending> {
        self.qemu.ending()
    }
}
