//! Makes lldb's `next` step over calls.
//!
//! lldb 22 can't tell that a wasm frame is younger than another, so `next` ends if a single step
//! enters a function. It takes single steps to leave a breakpoint, and whenever fewer than three
//! instructions are left of a line, as in `f(x);`. Otherwise it runs to a breakpoint of its own.
//!
//! A linker leaves a call's operand padded to five bytes. In the copy of the module that lldb reads,
//! we spend that padding on `nop`s. The first takes the step off a breakpoint, and the others make
//! the line long enough:
//!
//! ```text
//! 10 87 80 80 80 00   call 7     ->     01 10 07 01 01 01   nop; call 7; nop; nop; nop
//! ```
//!
//! So lldb may know one instruction by several addresses. That is also true of a function's first,
//! since lldb may set a breakpoint on the declarations of locals before it.

use std::ops::RangeInclusive;

use anyhow::Result;
use gimli::leb128;

use super::disassembly::NOP;
use crate::image::Image;
use crate::machine::wasm::code::Calls;

/// The calls that lldb sees with a `nop` before them, in order of address.
pub struct Respelt(Vec<u64>);

impl Respelt {
    /// Rewrites the calls in a copy of the module's file.
    pub fn new(module: &mut [u8], image: &Image, calls: &Calls) -> Result<Respelt> {
        let mut respelt = Vec::new();
        for call in calls.iter() {
            let start = (image.code_offset + call.start) as usize;
            let bytes = &mut module[start..][..(call.end - call.start) as usize];
            let mut operands = gimli::EndianSlice::new(&bytes[1..], gimli::LittleEndian);
            let mut short = vec![NOP, bytes[0]];
            while !operands.is_empty() {
                leb128::write::unsigned(&mut short, leb128::read::unsigned(&mut operands)?)?;
            }
            if short.len() <= bytes.len() {
                short.resize(bytes.len(), NOP);
                bytes.copy_from_slice(&short);
                respelt.push(call.start);
            }
        }
        Ok(Respelt(respelt))
    }

    /// The instruction that lldb means by an address.
    pub fn instruction(&self, image: &Image, address: u64) -> u64 {
        match image.function_at(address) {
            Some(function) if address <= function.entry => function.entry,
            _ if self.contains(address.wrapping_sub(1)) => address - 1,
            _ => address,
        }
    }

    /// The addresses that lldb may stop at before an instruction has run.
    pub fn addresses(&self, image: &Image, pc: u64) -> RangeInclusive<u64> {
        let function = image.function_at(pc).filter(|function| function.entry == pc);
        function.map_or(pc, |function| function.range.start)..=pc + u64::from(self.contains(pc))
    }

    fn contains(&self, pc: u64) -> bool {
        self.0.binary_search(&pc).is_ok()
    }
}
