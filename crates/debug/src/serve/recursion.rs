//! Makes lldb tell the activations of a recursive function apart.
//!
//! lldb 22 knows a wasm frame only by its function. Asked for a variable of any activation, it reads
//! the innermost one's, and `next` and `finish` stop in whichever activation comes by first.
//!
//! So each activation is shown in a copy of the module, which to lldb has functions of its own. The
//! outermost is in copy 0, the next in copy 1, and so on round [`COPIES`]. That doesn't change while
//! the activation lives, as stepping needs. Any that are too far out to have a copy to themselves are
//! in the [`CROWD`], and get [stand-ins](super::stand_ins).

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::guest::HOST;
use crate::image::Image;

/// How many activations of one function can be stepped in. lldb loads each copy that it needs, in full.
const COPIES: u64 = 8;
/// The copy for all other activations.
pub const CROWD: u64 = COPIES;
/// Where that copy is. It takes turns, so that lldb can load a new one before it drops the old.
pub const CROWDS: Range<u64> = CROWD..CROWD + 2;

/// Where lldb finds modules. Linear memory starts at 0.
const MODULES: u64 = 1 << 62;
/// The distance between copies.
pub const MAX_MODULE_BYTES: u64 = 1 << 28;

/// A code address, in one copy of the module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub pc: u64,
    pub copy: u64,
}

impl Position {
    /// The position at one of lldb's addresses, if a function or the crowd is there.
    pub fn at(image: &Image, address: u64) -> Option<Position> {
        let (copy, offset) = file_offset(address)?;
        if CROWDS.contains(&copy) {
            return Some(Position { pc: 0, copy: CROWD });
        }
        let pc = offset.checked_sub(image.code_offset)?;
        let is_code = pc == HOST || image.function_at(pc).is_some();
        (copy < COPIES && is_code).then_some(Position { pc, copy })
    }

    /// Where the variables of a frame with this number are looked up: in a caller, within the call.
    pub fn lookup_address(self, frame: usize) -> u64 {
        self.pc - u64::from(frame > 0)
    }

    /// lldb's address for it, unless it is in the crowd.
    pub fn address(self, image: &Image) -> u64 {
        copy_address(self.copy) + image.code_offset + self.pc
    }
}

/// Where lldb finds a copy's file.
pub fn copy_address(copy: u64) -> u64 {
    MODULES + copy * MAX_MODULE_BYTES
}

/// The copy at one of lldb's addresses and the offset in it, unless the address is in linear memory.
pub fn file_offset(address: u64) -> Option<(u64, u64)> {
    let offset = address.checked_sub(MODULES)?;
    Some((offset / MAX_MODULE_BYTES, offset % MAX_MODULE_BYTES))
}

/// Puts each frame of a stack, innermost first, in its copy.
pub fn place(image: &Image, stack: &[u64]) -> Vec<Position> {
    let function = |pc| image.function_at(pc).map(|function| function.entry);
    let mut activations = FxHashMap::<_, u64>::default();
    let mut count_older = |&pc| {
        let count = activations.entry(function(pc)).or_default();
        std::mem::replace(count, *count + 1)
    };
    let older: Vec<u64> = stack.iter().rev().map(&mut count_older).collect();
    let position = |(&pc, older): (&u64, u64)| {
        let is_near = activations[&function(pc)] - older <= COPIES;
        Position { pc, copy: if is_near { older % COPIES } else { CROWD } }
    };
    stack.iter().zip(older.into_iter().rev()).map(position).collect()
}
