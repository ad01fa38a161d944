//! A simulated wasm engine that is stopped in the probe, for lldb's WebAssembly plugin.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use anyhow::Result;
use wasmparser::{Data, DataKind, Operator, Parser, Payload};
use xtask::{Build, Command};

use super::probe::{REAL, STATES, WORDS_ADDRESS};

/// Where lldb expects the first module.
const MODULE_ADDRESS: u64 = 1 << 62;

/// Runs lldb's commands. Each `continue` stops at the breakpoint, in the next state.
pub fn debug(build: &Build, program: &Path, commands: &[&str]) -> Result<String> {
    let dir = tempfile::tempdir()?;
    let socket = dir.path().join("engine.sock");
    let listener = UnixListener::bind(&socket)?;
    let module = std::fs::read(program)?;
    let mut engine = Engine {
        memory: initial_memory(&module)?,
        module,
        pc: MODULE_ADDRESS,
        breakpoint: 0,
        stops: 0,
    };
    std::thread::spawn(move || engine.serve(&listener.accept()?.0));

    let connect = format!("process connect --plugin wasm unix-connect://{}", socket.display());
    let commands = [connect.as_str()].into_iter().chain(commands.iter().copied());
    let lldb = Command::new("lldb-22").args(["--no-lldbinit", "--batch"]);
    build.step(&lldb.args(commands.flat_map(|command| ["-o", command])))
}

/// The probe's locals, which are also the slots of its operand stack.
pub fn local([a, b]: [u64; 2], index: usize) -> Vec<u8> {
    let value = [a, b, REAL.to_bits(), a, b, WORDS_ADDRESS][index];
    value.to_le_bytes()[..if index < 3 { 8 } else { 4 }].to_vec()
}

fn initial_memory(module: &[u8]) -> Result<Vec<u8>> {
    let mut memory = vec![0; 2 << 20];
    for payload in Parser::new(0).parse_all(module) {
        let Payload::DataSection(segments) = payload? else { continue };
        for segment in segments {
            let Data { kind, data, .. } = segment?;
            if let DataKind::Active { offset_expr, .. } = kind
                && let Operator::I32Const { value } = offset_expr.get_operators_reader().read()?
            {
                memory[value as usize..][..data.len()].copy_from_slice(data);
            }
        }
    }
    Ok(memory)
}

struct Engine {
    module: Vec<u8>,
    memory: Vec<u8>,
    pc: u64,
    breakpoint: u64,
    stops: usize,
}

impl Engine {
    fn serve(&mut self, mut stream: &UnixStream) -> std::io::Result<()> {
        let mut reader = BufReader::new(stream);
        while reader.skip_until(b'$')? != 0 {
            let mut packet = Vec::new();
            reader.read_until(b'#', &mut packet)?;
            reader.read_exact(&mut [0; 2])?;
            let reply = self.reply(String::from_utf8_lossy(&packet).trim_end_matches('#'));
            let sum = reply.bytes().fold(0, u8::wrapping_add);
            stream.write_all(format!("+${reply}#{sum:02x}").as_bytes())?;
        }
        Ok(())
    }

    fn reply(&mut self, packet: &str) -> String {
        let state = STATES[self.stops.saturating_sub(1) % STATES.len()];
        let fields: Vec<_> = packet.split([':', ';', ',']).collect();
        let number = |text| u64::from_str_radix(text, 16).unwrap();
        let pc = hex(&self.pc.to_le_bytes());
        match fields[..] {
            ["qSupported", ..] => "PacketSize=10000;qXfer:libraries:read+".into(),
            ["qHostInfo" | "qProcessInfo"] => {
                format!(
                    "pid:1;triple:{};endian:little;ptrsize:4;",
                    hex(b"wasm32-unknown-unknown-wasm")
                )
            }
            ["qRegisterInfo0"] => {
                "name:pc;bitsize:64;offset:0;encoding:uint;format:hex;set:GPR;generic:pc;".into()
            }
            ["qXfer", "libraries", ..] => format!(
                "l<library-list><library name=\"probe.wasm\">\
                 <section address=\"{MODULE_ADDRESS}\"/></library></library-list>"
            ),
            ["qfThreadInfo"] => "m1".into(),
            ["qsThreadInfo"] => "l".into(),
            ["?"] => format!("T05thread:1;00:{pc};"),
            ["Z0", address, _] => {
                self.breakpoint = number(address);
                "OK".into()
            }
            ["z0", ..] | ["D"] => "OK".into(),
            ["s"] => {
                self.pc += 1;
                self.reply("?") + "reason:trace;"
            }
            ["c"] => {
                (self.pc, self.stops) = (self.breakpoint, self.stops + 1);
                self.reply("?") + "reason:breakpoint;"
            }
            ["k"] => "X09".into(),
            ["p0" | "g" | "qWasmCallStack", ..] => pc,
            ["qWasmLocal" | "qWasmStackValue", _, index] => {
                hex(&local(state, index.parse().unwrap()))
            }
            [address, length] if address.starts_with('m') => {
                let (address, length) = (number(&address[1..]), number(length) as usize);
                let words: Vec<_> = state.iter().flat_map(|word| word.to_le_bytes()).collect();
                self.memory[WORDS_ADDRESS as usize..][..words.len()].copy_from_slice(&words);
                let space = if address >= MODULE_ADDRESS { &self.module } else { &self.memory };
                match space.get(address as u32 as usize..) {
                    Some(rest @ [_, ..]) => hex(&rest[..length.min(rest.len())]),
                    _ => "E01".into(),
                }
            }
            _ if packet.starts_with('H') => "OK".into(),
            _ if packet.starts_with("qRegisterInfo") => "E45".into(),
            _ => String::new(),
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
