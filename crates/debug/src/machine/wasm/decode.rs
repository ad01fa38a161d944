//! Where a wasm function's instructions are, and where they send control.

use anyhow::{Context, Result};
use wasmparser::{BinaryReader, Operator, OperatorsReader};

use crate::image::Image;
use crate::machine::{Flow, IMPORTED, Instruction};

/// The instructions of the function that holds `pc`, in order.
pub(super) fn instructions(image: &Image, pc: u64) -> Result<Vec<Instruction>> {
    let code = image.function_at(pc).with_context(|| format!("no function is at {pc:#x}"))?;
    let file =
        (code.entry + image.code_offset) as usize..(code.range.end + image.code_offset) as usize;
    let mut reader = OperatorsReader::new(BinaryReader::new(&image.bytes[file], code.entry));
    let direct = |index| image.function_with_index(index).map(|callee| callee.entry);

    let call = |index, tail| Flow::Call { direct: Some(direct(index).unwrap_or(IMPORTED)), tail };

    let mut instructions = Vec::new();
    let mut nesting = 0;
    while !reader.eof() {
        let pc = reader.original_position();
        let flow = match reader.read()? {
            Operator::Call { function_index } => call(function_index, false),
            Operator::ReturnCall { function_index } => call(function_index, true),
            Operator::CallIndirect { .. } => Flow::Call { direct: None, tail: false },
            Operator::ReturnCallIndirect { .. } => Flow::Call { direct: None, tail: true },
            Operator::Throw { .. } | Operator::ThrowRef => Flow::Throw,
            Operator::Return => Flow::Return,
            Operator::Br { relative_depth } if relative_depth == nesting => Flow::Return,
            Operator::End if nesting == 0 => Flow::Return,
            Operator::End => {
                nesting -= 1;
                Flow::Within
            }
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::Try { .. }
            | Operator::TryTable { .. } => {
                nesting += 1;
                Flow::Within
            }
            _ => Flow::Within,
        };
        let is_way_in = instructions
            .last()
            .is_none_or(|last: &Instruction| matches!(last.flow, Flow::Call { .. }));
        instructions.push(Instruction { pc, next: reader.original_position(), flow, is_way_in });
    }
    Ok(instructions)
}
