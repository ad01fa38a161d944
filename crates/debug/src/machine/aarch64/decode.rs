//! Where an AArch64 instruction sends control.

use super::remote::{PC, Registers};
use crate::bits;
use crate::image::Image;
use crate::machine::{Flow, Instruction};

fn word(image: &Image, pc: u64) -> u32 {
    image.initial_word(pc, 4).unwrap_or(0) as u32
}

/// The target of a branch whose offset is the low `width` bits of `field`.
fn relative(pc: u64, field: u32, width: u32) -> u64 {
    pc.wrapping_add_signed(bits::signed(field.into(), width) as i64 * 4)
}

/// The instruction that runs next.
pub(super) fn instruction(image: &Image, registers: &Registers) -> Instruction {
    let pc = registers[PC];
    let is_entry = image.function_at(pc).is_some_and(|code| code.entry == pc);
    let is_way_in =
        is_entry || matches!(flow(image, pc - 4, registers), Flow::Call { tail: false, .. });
    Instruction { pc, next: pc + 4, flow: flow(image, pc, registers), is_way_in }
}

/// Decodes `b`, `bl`, `br`, `blr` and `ret`. A jump out of the function is a tail call.
fn flow(image: &Image, pc: u64, registers: &Registers) -> Flow {
    let word = word(image, pc);
    let relative = relative(pc, word, 26);
    let jump = |target: u64, direct| match image.function_at(pc) {
        Some(code) if !code.range.contains(&target) => Flow::Call { direct, tail: true },
        _ => Flow::Within,
    };
    match (word >> 26, word & !(31 << 5)) {
        (0b00_0101, _) => jump(relative, Some(relative)),
        (0b10_0101, _) => Flow::Call { direct: Some(relative), tail: false },
        (_, 0xd61f_0000) => jump(registers[(word >> 5 & 31) as usize], None),
        (_, 0xd63f_0000) => Flow::Call { direct: None, tail: false },
        (_, 0xd65f_0000) => Flow::Return,
        _ => Flow::Within,
    }
}

/// The instructions that may follow one that neither calls nor returns. `None` for `br`.
pub(super) fn successors(image: &Image, pc: u64) -> Option<Vec<u64>> {
    let word = word(image, pc);
    Some(match word >> 24 {
        // b
        0x14..=0x17 => vec![relative(pc, word, 26)],
        // b.cond, cbz and cbnz
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => vec![pc + 4, relative(pc, word >> 5, 19)],
        // tbz and tbnz
        0x36 | 0x37 | 0xb6 | 0xb7 => vec![pc + 4, relative(pc, word >> 5, 14)],
        0xd6 | 0xd7 => return None,
        _ => vec![pc + 4],
    })
}
