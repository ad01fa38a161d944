//! The constants that follow the function's code, each of them once.

use super::fields::Fields;
use super::{Encoder, aim};
use crate::Result;
use crate::aarch64::branches::CONDITIONAL_BITS;
use crate::aarch64::isa::{Access, Inst};
use crate::ir::Literal;

/// An instruction that still lacks the distance to its constant.
pub struct LiteralLoad {
    offset: u32,
    access: Access,
    bits: u128,
}

impl Encoder<'_> {
    pub(super) fn load_literal(&mut self, inst: &Inst, access: Access, id: Literal) -> Option<()> {
        let class = match access {
            Access::D => 0x5c00_0000,
            Access::Q => 0x9c00_0000,
            _ => return None,
        };
        let bits = self.function.literals[id];
        self.literals.push(LiteralLoad { offset: self.offset(), access, bits });
        self.push(class | Fields::of(inst).float(0)?);
        Some(())
    }

    pub(super) fn add_literals(&mut self) -> Result<()> {
        // The widest come first, so that only they need padding.
        let key = |load: &LiteralLoad| (std::cmp::Reverse(load.access.bytes()), load.bits);
        self.literals.sort_by_key(key);
        let output = &mut self.output;
        for loads in self.literals.chunk_by(|a, b| key(a) == key(b)) {
            let (size, bits) = (loads[0].access.bytes(), loads[0].bits);
            output.data_offset.get_or_insert(output.code.len() as u32);
            output.alignment = output.alignment.max(size);
            let start = (output.code.len() as u32).next_multiple_of(size);
            output.code.resize(start as usize, 0);
            output.code.extend(&bits.to_le_bytes()[..size as usize]);
            for load in loads {
                aim(&mut output.code, load.offset, start, CONDITIONAL_BITS)?;
            }
        }
        Ok(())
    }
}
