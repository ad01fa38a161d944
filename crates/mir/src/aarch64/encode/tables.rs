//! Tables of distances, which follow the function's code.
//!
//! An entry says how many instructions before its table the target is.
//!
//! ```text
//! adr  x16, table
//! ldrh w17, [x16, w0, uxtw 1]
//! sub  x16, x16, x17, lsl 2
//! br   x16
//! ```

use super::{Encoder, aim, out_of_reach, word};
use crate::Result;
use crate::aarch64::branches::CONDITIONAL_BITS;
use crate::aarch64::isa::{Access, AluOp, Extend, Inst, Op, Register, Shift, Size};
use crate::ir::{Block, Operand, Provenance};

impl Encoder<'_> {
    /// Jumps through the table that ends `block`.
    pub(super) fn look_up(&mut self, block: Block) -> Option<()> {
        let lookup = self.function.blocks[block].insts.last()?;
        let index = *lookup.args().first().filter(|_| matches!(lookup.op, Op::Table { .. }))?;
        let [table, entry] = [Register::SCRATCH, Register::SECOND_SCRATCH].map(Operand::from);
        let (access, extend) = (Access::Half, Extend::Uxtw);
        let load = Op::LoadIndexed { access, extend, scaled: true, volatile: false };
        let subtract = Op::Shifted { op: AluOp::Sub, size: Size::X, shift: Shift::Left, amount: 2 };
        self.lookups.push((self.offset(), block));
        for (op, result, args) in [
            (Op::Here { distance: 0 }, table, &[][..]),
            (load, entry, &[table, index]),
            (subtract, table, &[table, entry]),
        ] {
            self.push(word::encode(&Inst::new(op, &[result], args, Provenance::default()))?);
        }
        self.push(word::INDIRECT_JUMP | u32::from(Register::SCRATCH.number()) << 5);
        Some(())
    }

    pub(super) fn add_tables(&mut self) -> Result<()> {
        self.lookups.sort_unstable_by_key(|&(offset, block)| (self.starts[block], offset));
        let code = &mut self.output.code;
        for lookups in self.lookups.chunk_by(|a, b| a.1 == b.1) {
            let start = code.len() as u32;
            self.output.data_offset.get_or_insert(start);
            lookups
                .iter()
                .try_for_each(|&(offset, _)| aim(code, offset, start, CONDITIONAL_BITS))?;
            for target in self.function.blocks[lookups[0].1].successors().skip(1) {
                let distance = (start - self.starts[self.flow.destination(target)]) / 4;
                code.extend(u16::try_from(distance).map_err(|_| out_of_reach())?.to_le_bytes());
            }
            code.resize(code.len().next_multiple_of(4), 0);
        }
        Ok(())
    }
}
