//! An AArch64 program at a stop. Each question to qemu is slow, so answers are kept.

use std::rc::Rc;

use anyhow::Result;
use gimli::RegisterRule;
use rustc_hash::FxHashMap;

use super::decode;
use super::remote::{PC, Registers};
use super::unwind::{Rules, Unwinder};
use crate::bits;
use crate::image::Image;
use crate::machine::{Frame, Instruction, Place, Stopped, Unmapped, Word};

const LR: u16 = 30;
const SP: u16 = 31;
const VECTORS: std::ops::Range<u16> = 64..96;

/// A way to ask a stopped program for what its general registers don't tell.
pub(super) trait Link {
    /// Memory is fetched in aligned blocks of this size, which never straddle a page.
    const BLOCK: u64;

    fn vector(&mut self, number: u16) -> Result<u128>;
    /// `None` if the memory is unmapped.
    fn memory(&mut self, address: u64, length: u64) -> Result<Option<Vec<u8>>>;
}

/// A frame whose caller has been found.
struct Unwound {
    rules: Rc<Rules>,
    frame_address: u64,
}

pub(super) struct Paused<'a, 'image, L> {
    image: &'a Image,
    remote: &'a mut L,
    unwinder: &'a mut Unwinder<'image>,
    registers: Registers,
    instruction: Instruction,
    vectors: FxHashMap<u16, u128>,
    blocks: FxHashMap<u64, Option<Vec<u8>>>,
    unwound: Vec<Unwound>,
    /// The entries of the functions that the observer has finished with.
    pub(super) untraced: Vec<u64>,
    /// Whether it has finished with this instruction.
    pub(super) muted: bool,
    /// A broken connection, which must not pass for an unreadable variable.
    pub(super) connection: Result<()>,
}

impl<'a, 'image, L: Link> Paused<'a, 'image, L> {
    pub(super) fn new(
        image: &'a Image,
        remote: &'a mut L,
        unwinder: &'a mut Unwinder<'image>,
        registers: Registers,
    ) -> Self {
        Paused {
            image,
            remote,
            unwinder,
            registers,
            instruction: decode::instruction(image, &registers),
            vectors: FxHashMap::default(),
            blocks: FxHashMap::default(),
            unwound: Vec::new(),
            untraced: Vec::new(),
            muted: false,
            connection: Ok(()),
        }
    }

    fn ask<T>(&mut self, question: impl FnOnce(&mut L) -> Result<T>) -> Option<T> {
        question(self.remote).map_err(|error| self.connection = Err(error)).ok()
    }

    fn unwind(&mut self, frame: usize) -> Option<&Unwound> {
        while self.unwound.len() <= frame {
            let next = self.unwound.len();
            let Frame { pc, depth } = self.frame(next)?;
            let rules = self.unwinder.rules(if next == 0 { pc } else { pc - 1 })?;
            let (register, offset) = rules.frame_address;
            let frame_address = (self.register(next, register)? as u64).wrapping_add_signed(offset);
            // Only the innermost frame can be empty; anything else would make the stack a loop.
            if next > 0 && frame_address <= !depth {
                return None;
            }
            self.unwound.push(Unwound { rules, frame_address });
        }
        Some(&self.unwound[frame])
    }

    fn register(&mut self, frame: usize, mut number: u16) -> Option<u128> {
        for callee in (0..frame).rev() {
            let Unwound { rules, frame_address } = self.unwind(callee)?;
            let frame_address = *frame_address;
            match rules.saved.iter().find(|(saved, _)| *saved == number).map(|(_, rule)| rule) {
                None if number == SP => return Some(frame_address.into()),
                None | Some(RegisterRule::SameValue) => {}
                Some(RegisterRule::Register(other)) => number = other.0,
                Some(&RegisterRule::Offset(offset)) => {
                    let mut bytes = [0; 8];
                    self.memory(frame_address.wrapping_add_signed(offset), &mut bytes).ok()?;
                    return Some(bits::from_bytes(&bytes));
                }
                Some(_) => return None,
            }
        }
        if number <= SP {
            return Some(self.registers[usize::from(number)].into());
        }
        if VECTORS.contains(&number) && !self.vectors.contains_key(&number) {
            let value = self.ask(|remote| remote.vector(number - VECTORS.start))?;
            self.vectors.insert(number, value);
        }
        self.vectors.get(&number).copied()
    }
}

impl<L: Link> Stopped for Paused<'_, '_, L> {
    fn thread_variables(&mut self) -> Option<u64> {
        let mut address = [0; 8];
        self.memory(self.image.data_symbol("__varloc_landmark_address")?, &mut address).ok()?;
        u64::from_le_bytes(address).checked_sub(self.image.data_symbol("__varloc_landmark")?)
    }

    fn instruction(&mut self) -> Instruction {
        self.instruction
    }

    fn frame(&mut self, frame: usize) -> Option<Frame> {
        let pc = if frame == 0 { self.registers[PC] } else { self.register(frame, LR)? as u64 };
        let depth = !(self.register(frame, SP)? as u64);
        (pc != 0).then_some(Frame { pc, depth })
    }

    fn read(&mut self, frame: usize, place: Place) -> Option<Word> {
        let Place::Register(number) = place else { return None };
        let width = if VECTORS.contains(&number) { 128 } else { 64 };
        Some(Word { bits: self.register(frame, number)?, width })
    }

    fn canonical_frame_address(&mut self, frame: usize) -> Option<u64> {
        Some(self.unwind(frame)?.frame_address)
    }

    fn memory(&mut self, mut address: u64, mut buffer: &mut [u8]) -> Result<(), Unmapped> {
        while !buffer.is_empty() {
            let start = address - address % L::BLOCK;
            if !self.blocks.contains_key(&start) {
                let block = self.ask(|remote| remote.memory(start, L::BLOCK)).ok_or(Unmapped)?;
                self.blocks.insert(start, block);
            }
            let block = self.blocks[&start].as_ref().ok_or(Unmapped)?;
            let block = block.get((address - start) as usize..).ok_or(Unmapped)?;
            let (filled, rest) = buffer.split_at_mut(block.len().min(buffer.len()));
            filled.copy_from_slice(&block[..filled.len()]);
            (address, buffer) = (start.checked_add(L::BLOCK).ok_or(Unmapped)?, rest);
        }
        Ok(())
    }

    fn untrace(&mut self, entry: u64) -> Result<()> {
        self.untraced.push(entry);
        Ok(())
    }

    fn mute(&mut self) -> Result<()> {
        self.muted = true;
        Ok(())
    }
}
