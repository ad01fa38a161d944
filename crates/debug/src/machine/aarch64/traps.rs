//! Breakpoints that are instructions in the program's code.
//!
//! With breakpoints of its own, qemu looks through all of them before each instruction, and drops its
//! translations at each stop. These cost nothing until they are hit. The agent reports a hit, and the
//! program goes on in a copy of the instruction that was replaced.

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::puppet::Process;
use super::remote::{PC, Registers};
use super::stopped::{Link, Paused};
use super::unwind::Unwinder;
use crate::bits;
use crate::image::Image;
use crate::machine::{Ending, Observer, Plan, Poke, Puppet, Then};

const BRK: u32 = 0xd420_0000;
/// The agent's room for copies, and what each takes of it.
const ROOM_BYTES: u64 = 16 << 20;
const COPY_BYTES: u64 = 32;
/// Offsets in Linux's `mcontext_t`.
const REGISTERS: u64 = 8;
const VECTORS: u64 = 304;

/// A program whose registers a signal has saved at `context`.
struct Trapped<'a> {
    process: &'a mut Process,
    context: u64,
}

impl Trapped<'_> {
    fn saved<const BYTES: usize>(&mut self, offset: u64) -> Result<[u8; BYTES]> {
        let mut bytes = [0; BYTES];
        let read = self.process.memory(self.context + offset, &mut bytes);
        read.ok().context("can't read the program's registers")?;
        Ok(bytes)
    }

    fn registers(&mut self) -> Result<Registers> {
        let bytes = self.saved::<{ size_of::<Registers>() }>(REGISTERS)?;
        Ok(std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index])))
    }
}

impl Link for Trapped<'_> {
    const BLOCK: u64 = 2048;

    fn vector(&mut self, number: u16) -> Result<u128> {
        self.saved(VECTORS + 16 * u64::from(number)).map(u128::from_le_bytes)
    }

    fn memory(&mut self, address: u64, length: u64) -> Result<Option<Vec<u8>>> {
        let mut bytes = vec![0; length as usize];
        Ok(self.process.memory(address, &mut bytes).ok().map(|()| bytes))
    }
}

pub(super) fn run<O: Observer>(image: &Image, plan: &Plan, mut observer: O) -> Result<(O, Ending)> {
    let mut unwinder = Unwinder::new(image)?;
    let (mut process, room) = Process::start(image, plan)?;
    ensure!(plan.breakpoints.len() as u64 <= ROOM_BYTES / COPY_BYTES, "too many breakpoints");
    let (mut replaced, mut pokes) = (FxHashMap::default(), Vec::new());
    for (&pc, copy) in plan.breakpoints.iter().zip((room..).step_by(COPY_BYTES as usize)) {
        let word = image.initial_word(pc, 4).context("a breakpoint is outside the code")? as u32;
        let words = displace(image, word, pc, copy).context("the program is too large")?;
        pokes.extend((copy..).step_by(4).zip(words).map(|(address, word)| Poke { address, word }));
        pokes.push(Poke { address: pc, word: BRK });
        replaced.insert(pc, (word, copy));
    }

    process.resume(&pokes)?;
    while let Some(context) = process.wait()? {
        let mut trapped = Trapped { process: &mut process, context };
        let registers = trapped.registers()?;
        let pc = registers[PC];
        let &(word, copy) =
            replaced.get(&pc).with_context(|| format!("the program trapped at {pc:#x}"))?;
        let mut paused = Paused::new(image, &mut trapped, &mut unwinder, registers);
        let then = observer.stopped(&mut paused);
        let Paused { muted, connection, .. } = paused;
        connection?;
        if then? == Then::Kill {
            process.qemu.process.0.kill()?;
            break;
        }
        // A static executable lies below 4 GiB, so the upper half of the pc stays as it is.
        let jump = Poke { address: context + REGISTERS + 8 * PC as u64, word: copy as u32 };
        process.resume(&[if muted { Poke { address: pc, word } } else { jump }])?;
    }
    Ok((observer, process.ending()?))
}

/// Code for the address `copy` that does what `word` does at `pc`, unless they are too far apart.
fn displace(image: &Image, word: u32, pc: u64, copy: u64) -> Option<Vec<u32>> {
    const LDR_X: u32 = 0x5800_0000;
    const LR: u32 = 30;
    let field = |low: u32, width: u32| (word >> low) & bits::mask(width) as u32;
    let offset = |low, width| bits::signed(field(low, width).into(), width) as i64;
    let target = |low, width| pc.wrapping_add_signed(4 * offset(low, width));
    // The instruction with this index in the copy, as a jump.
    let jump = |index: u64, to: u64| {
        let words = to.wrapping_sub(copy + 4 * index).cast_signed() / 4;
        (words.abs() < 1 << 25).then_some(0x1400_0000 | words as u32 & 0x03ff_ffff)
    };
    // The same instruction, aimed two words ahead.
    let aimed = |word: u32, width: u32| word & !((bits::mask(width) as u32) << 5) | 2 << 5;
    let load = |register: u32, value: u64, then: u32| {
        vec![aimed(LDR_X | register, 19), then, value as u32, (value >> 32) as u32]
    };
    let branch =
        |width| Some(vec![aimed(word, width), jump(1, pc + 4)?, jump(2, target(5, width))?]);
    let is = |mask: u32, pattern: u32| word & mask == pattern;

    Some(if is(0xfc00_0000, 0x1400_0000) {
        // b
        vec![jump(0, target(0, 26))?]
    } else if is(0xfc00_0000, 0x9400_0000) {
        // bl
        load(LR, pc + 4, jump(1, target(0, 26))?)
    } else if is(0xffff_fc1f, 0xd63f_0000) {
        // blr, as `mov x16` and `br x16`: any call may destroy that register.
        [vec![0xaa00_03f0 | field(5, 5) << 16], load(LR, pc + 4, 0xd61f_0200)].concat()
    } else if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) {
        // b.cond, cbz, cbnz
        branch(19)?
    } else if is(0x7e00_0000, 0x3600_0000) {
        // tbz, tbnz
        branch(14)?
    } else if is(0x1f00_0000, 0x1000_0000) {
        // adr, adrp
        let distance = offset(5, 19) << 2 | i64::from(field(29, 2));
        let page = 12 * field(31, 1);
        let value = (pc >> page).wrapping_add_signed(distance) << page;
        load(field(0, 5), value, jump(1, pc + 4)?)
    } else if is(0x3b00_0000, 0x1800_0000) {
        // A load of a literal, which is copied too.
        let literal = (0..4).map(|index| image.initial_word(target(5, 19) + 4 * index, 4));
        let literal = literal.map(|word| word.unwrap_or(0) as u32);
        [aimed(word, 19), jump(1, pc + 4)?].into_iter().chain(literal).collect()
    } else {
        vec![word, jump(1, pc + 4)?]
    })
}
