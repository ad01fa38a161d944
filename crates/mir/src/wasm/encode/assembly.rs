//! Leaves room for inline assembly.

use super::Encoder;
use crate::Result;
use crate::ir::{Assembly, AssemblyId};
use crate::output::Statement;
use crate::wasm::Inst;

const NOP: u8 = 0x01;

impl Encoder<'_> {
    /// Leaves `nop`s where the assembler will put a statement's code.
    pub(super) fn make_room(&mut self, inst: &Inst, id: AssemblyId) -> Result<()> {
        let assembly = &self.function.assemblies[id];
        let (offset, size) =
            (self.bytes.len(), assembly.measured.unwrap_or_else(|| guess(assembly)));
        let spell = |local: usize, _: &str| {
            Ok(local.saturating_add(self.ordinary_locals as usize).to_string())
        };
        let room = (offset as u32, size);
        let statement =
            Statement::new(self.function, (inst, id), self.statements.len(), room, spell)?;
        self.statements.push(statement);
        self.bytes.resize(offset + size as usize, NOP);
        Ok(())
    }
}

/// An instruction is mostly one byte, with one more for a number or five for a symbol. A wrong guess
/// costs another run of the assembler.
fn guess(assembly: &Assembly) -> u32 {
    let size = |statement: &String| {
        let mut words = statement.split_whitespace();
        match (words.next(), words.next()) {
            (Some(name), _) if name.starts_with('.') => 0,
            (_, None) => 1,
            (_, Some(operand))
                if operand.starts_with(|it: char| it == '_' || it.is_alphabetic()) =>
            {
                6
            }
            _ => 2,
        }
    };
    Assembly::statements(&assembly.template).iter().map(size).sum()
}
