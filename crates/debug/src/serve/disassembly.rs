//! Makes a module's code safe for lldb's disassembler.
//!
//! To step a line, lldb 22 disassembles it, and runs to its first branch or else to its end. It loses
//! the program at any way out that it doesn't know for a branch. It also copies each instruction to
//! a buffer of 16 bytes, and crashes if that overflows. So in the copy of the module that lldb reads:
//!
//! | This | Becomes |
//! |---|---|
//! | a function's last `end`, a tail call, `else` | `return` |
//! | `if` | `br_if 0` |
//! | `br_table` | `br 0` |
//! | any other long instruction | `nop`s |
//! | the declarations of locals, which lldb takes for instructions | an empty list |
//!
//! `nop`s fill the bytes that are left.

use anyhow::Result;
use wasmparser::Operator;

use crate::image::Image;
use crate::machine::wasm::code::operators;

const MAX_INSTRUCTION_BYTES: u64 = 16;

pub const NOP: u8 = 0x01;
const BR: u8 = 0x0c;
const BR_IF: u8 = 0x0d;
const RETURN: u8 = 0x0f;

/// Rewrites the code in a copy of the module's file.
pub fn adapt(module: &mut [u8], image: &Image) -> Result<()> {
    let mut replace = |start: u64, end: u64, new: &[u8]| {
        let old = &mut module[(image.code_offset + start) as usize..][..(end - start) as usize];
        old.fill(NOP);
        old[..new.len()].copy_from_slice(new);
    };
    for function in image.functions() {
        replace(function.range.start, function.entry, &[0]);
        let mut operators = operators(image, function.entry..function.range.end);
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            let end = operators.original_position();
            match operator {
                Operator::End if operators.eof() => replace(start, end, &[RETURN]),
                Operator::ReturnCall { .. }
                | Operator::ReturnCallIndirect { .. }
                | Operator::Else => replace(start, end, &[RETURN]),
                Operator::If { .. } => replace(start, end, &[BR_IF, 0]),
                Operator::BrTable { .. } => replace(start, end, &[BR, 0]),
                _ if end - start > MAX_INSTRUCTION_BYTES => replace(start, end, &[]),
                _ => {}
            }
        }
    }
    Ok(())
}
