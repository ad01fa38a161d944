//! Which stretches of code unwind to which pads.
//!
//! Only calls throw, and assembly that says so, which counts as one. So each stretch reaches back to the call before, and neighbours can merge.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use varloc_emit::Landing;

use crate::ir::Block;

#[derive(Default)]
pub struct Landings {
    /// The code from the end of the last call but one to the end of the last.
    latest: Range<u32>,
    /// Each with its pad and its action.
    stretches: Vec<(Range<u32>, Block, u32)>,
}

impl Landings {
    pub fn add_call(&mut self, end: u32) {
        self.latest = self.latest.end..end;
    }

    /// Gives the last call a pad.
    pub fn unwind_to(&mut self, pad: Block, action: u32) {
        match self.stretches.last_mut() {
            Some(last) if (last.0.end, last.1, last.2) == (self.latest.start, pad, action) => {
                last.0.end = self.latest.end;
            }
            _ => self.stretches.push((self.latest.clone(), pad, action)),
        }
    }

    pub fn resolve(self, starts: &SecondaryMap<Block, u32>) -> Vec<Landing> {
        let stretches = self.stretches.into_iter();
        stretches.map(|(code, pad, action)| Landing::new(code, starts[pad], action)).collect()
    }
}
