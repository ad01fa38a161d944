//! Bounds the copies of what records share.
//!
//! Text repeats each name and each list of parameters, so its size bounds the memory that they take.
//! Bitcode writes them once.

use crate::error::{Fault, Result};
use crate::limits;

/// How many more bytes may be copied.
pub struct Allowance(usize);

impl Allowance {
    pub fn new(file: &[u8]) -> Self {
        Allowance(
            file.len()
                .saturating_mul(limits::EXPANSION)
                .saturating_add(limits::SPARE_EXPANDED_BYTES),
        )
    }

    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        let remaining = self.0.checked_sub(bytes);
        self.0 = remaining.ok_or_else(|| Fault::limit(0, "the names that this bitcode repeats"))?;
        Ok(())
    }
}
