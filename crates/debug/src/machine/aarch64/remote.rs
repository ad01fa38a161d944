//! The client's side of the GDB remote protocol, as far as qemu's stub needs it.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail, ensure};

use super::stopped::Link;
use crate::machine::ENDLESS;

/// x0 to x30, sp and pc: the order of both the `g` packet and DWARF.
pub(super) type Registers = [u64; 33];
pub(super) const PC: usize = 32;

/// The stub's number for v0.
const FIRST_VECTOR: u16 = 34;
const SIGTRAP: u8 = 5;

/// Why the program is no longer running.
pub(super) enum Halt {
    /// It took a step or reached a breakpoint.
    Trapped,
    /// It is about to receive a signal.
    Signalled(u8),
    /// It has ended.
    Ended,
}

pub(super) struct Remote {
    socket: BufReader<UnixStream>,
    reply: Vec<u8>,
}

impl Remote {
    pub(super) fn new(socket: UnixStream) -> Result<Remote> {
        let mut remote = Remote { socket: BufReader::new(socket), reply: Vec::new() };
        // The stub hides the vector registers from a client that hasn't read this.
        remote.request("qXfer:features:read:target.xml:0,ffb")?;
        Ok(remote)
    }

    /// Each packet carries the acknowledgement of the reply before it, which saves a system call.
    fn request(&mut self, command: &str) -> Result<&[u8]> {
        let checksum = command.bytes().fold(0, u8::wrapping_add);
        let packet = format!("+${command}#{checksum:02x}");
        let mut exchange = || {
            self.socket.get_mut().write_all(packet.as_bytes())?;
            self.socket.skip_until(b'$')?;
            self.reply.clear();
            self.socket.read_until(b'#', &mut self.reply)?;
            self.socket.read_exact(&mut [0; 2])
        };
        match exchange() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                bail!("the program is in {ENDLESS}")
            }
            result => result.context("lost the connection to qemu")?,
        }
        self.reply.pop();
        Ok(&self.reply)
    }

    /// `None` if the stub reports an error.
    fn request_bytes(&mut self, command: &str) -> Result<Option<Vec<u8>>> {
        let reply = self.request(command)?;
        Ok(if reply.is_empty() || reply[0] == b'E' { None } else { from_hex(reply) })
    }

    /// Runs one instruction.
    pub(super) fn step(&mut self) -> Result<Halt> {
        self.halt("s")
    }

    /// Runs on to a breakpoint.
    pub(super) fn resume(&mut self) -> Result<Halt> {
        self.halt("c")
    }

    /// Lets the program have the signal that it stopped for.
    pub(super) fn deliver(&mut self, signal: u8) -> Result<Halt> {
        self.halt(&format!("C{signal:02x}"))
    }

    fn halt(&mut self, command: &str) -> Result<Halt> {
        let reply = self.request(command)?;
        match (reply.first(), reply.get(1..3).and_then(from_hex).as_deref()) {
            (Some(b'T' | b'S'), Some(&[SIGTRAP])) => Ok(Halt::Trapped),
            (Some(b'T' | b'S'), Some(&[signal])) => Ok(Halt::Signalled(signal)),
            (Some(b'W' | b'X'), _) => Ok(Halt::Ended),
            _ => bail!("qemu sent the stop reply `{}`", String::from_utf8_lossy(reply)),
        }
    }

    pub(super) fn add_breakpoint(&mut self, pc: u64) -> Result<()> {
        self.change_breakpoint("Z0", pc)
    }

    pub(super) fn remove_breakpoint(&mut self, pc: u64) -> Result<()> {
        self.change_breakpoint("z0", pc)
    }

    fn change_breakpoint(&mut self, packet: &str, pc: u64) -> Result<()> {
        let command = format!("{packet},{pc:x},4");
        ensure!(self.request(&command)? == b"OK", "qemu refused a breakpoint at {pc:#x}");
        Ok(())
    }

    pub(super) fn registers(&mut self) -> Result<Registers> {
        let bytes = self.request_bytes("g")?.unwrap_or_default();
        let words = bytes.as_chunks().0.first_chunk().context("qemu sent too few registers")?;
        Ok(words.map(u64::from_le_bytes))
    }
}

impl Link for Remote {
    const BLOCK: u64 = 512;

    fn vector(&mut self, number: u16) -> Result<u128> {
        let bytes = self.request_bytes(&format!("p{:x}", FIRST_VECTOR + number))?;
        Ok(crate::bits::from_bytes(&bytes.context("qemu has no vector registers")?))
    }

    fn memory(&mut self, address: u64, length: u64) -> Result<Option<Vec<u8>>> {
        self.request_bytes(&format!("m{address:x},{length:x}"))
    }
}

fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    text.as_chunks().0.iter().map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?)).collect()
}
