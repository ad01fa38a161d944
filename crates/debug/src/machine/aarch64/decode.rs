//! Where an AArch64 instruction sends control.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, Operand};

use super::remote::{PC, Registers};
use crate::image::{Code, Image};
use crate::machine::{DirectCall, Flow, Instruction};

/// The instruction at `pc`, unless there is none or the disassembler does not know it.
fn decode(image: &Image, pc: u64) -> Option<a64::Instruction> {
    let word = image.initial_word(pc, 4)?.to_le_bytes();
    InstDecoder::default().decode(&mut U8Reader::new(&word)).ok()
}

/// The address in a direct branch at `pc`.
fn target(branch: &a64::Instruction, pc: u64) -> Option<u64> {
    branch.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(offset) => Some(pc.wrapping_add_signed(offset)),
        _ => None,
    })
}

/// The instruction that runs next.
pub(super) fn instruction(image: &Image, registers: &Registers) -> Instruction {
    let pc = registers[PC];
    let is_entry = image.function_at(pc).is_some_and(|code| code.entry == pc);
    let is_way_in =
        is_entry || matches!(flow(image, pc - 4, registers), Flow::Call { tail: false, .. });
    Instruction { pc, next: pc + 4, flow: flow(image, pc, registers), is_way_in }
}

/// A function's direct calls that return to it.
pub(in crate::machine) fn calls(image: &Image, function: &Code) -> Vec<DirectCall> {
    let call = |pc| {
        let call = decode(image, pc).filter(|it| it.opcode == Opcode::BL)?;
        Some(DirectCall { code: pc..pc + 4, callee: target(&call, pc)? })
    };
    function.range.clone().step_by(4).filter_map(call).collect()
}

/// A jump out of the function is a tail call.
fn flow(image: &Image, pc: u64, registers: &Registers) -> Flow {
    let Some(instruction) = decode(image, pc) else { return Flow::Within };
    let direct = target(&instruction, pc);
    let jump = |to: u64| match image.function_at(pc) {
        Some(code) if !code.range.contains(&to) => Flow::Call { direct, tail: true },
        _ => Flow::Within,
    };
    match (instruction.opcode, instruction.operands[0], direct) {
        (Opcode::B, _, Some(to)) => jump(to),
        (Opcode::BR, Operand::Register(_, number), _) => jump(registers[usize::from(number)]),
        (Opcode::BL | Opcode::BLR, ..) => Flow::Call { direct, tail: false },
        (Opcode::RET, ..) => Flow::Return,
        _ => Flow::Within,
    }
}

/// The instructions that may follow one that neither calls nor returns, unless that depends on a
/// register.
pub(super) fn successors(image: &Image, pc: u64) -> Option<Vec<u64>> {
    use Opcode::{B, BCcc, BR, BRAA, BRAAZ, BRAB, BRABZ, Bcc, CBNZ, CBZ, TBNZ, TBZ};
    let instruction = decode(image, pc)?;
    Some(match instruction.opcode {
        B => vec![target(&instruction, pc)?],
        Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => vec![pc + 4, target(&instruction, pc)?],
        BR | BRAA | BRAAZ | BRAB | BRABZ => return None,
        _ => vec![pc + 4],
    })
}
