//! A set of small numbers that gives them back from either end.

use std::ops::Range;

pub struct WorkList {
    words: Vec<u64>,
    /// The words outside this range are zero.
    used: Range<usize>,
}

impl WorkList {
    /// An empty one, for the numbers below `limit`.
    pub fn new(limit: usize) -> Self {
        WorkList { words: vec![0; limit.div_ceil(64)], used: 0..0 }
    }

    pub fn insert(&mut self, number: usize) {
        let index = number / 64;
        self.words[index] |= 1 << (number % 64);
        self.used = self.used.start.min(index)..self.used.end.max(index + 1);
    }

    pub fn pop_first(&mut self) -> Option<usize> {
        self.used.start = self.used.clone().find(|&index| self.words[index] != 0)?;
        Some(self.take(self.used.start, self.words[self.used.start].trailing_zeros()))
    }

    pub fn pop_last(&mut self) -> Option<usize> {
        let index = self.used.clone().rfind(|&index| self.words[index] != 0)?;
        self.used.end = index + 1;
        Some(self.take(index, self.words[index].ilog2()))
    }

    fn take(&mut self, index: usize, bit: u32) -> usize {
        self.words[index] &= !(1 << bit);
        64 * index + bit as usize
    }
}
