//! The bits of the Advanced SIMD instructions.

use super::fields::{Fields, below};
use crate::aarch64::isa::{Layout, Op, Shape, SimdOp, immediate};

/// The bit `Q`.
const FULL: u32 = 1 << 30;
/// What turns the vector form of an instruction into its scalar form.
const SCALAR: u32 = 0x5000_0000;

pub fn encode(op: Op, fields: Fields<'_>) -> Option<u32> {
    Some(match op {
        Op::Simd { op, shape, immediate, lane } if op.has(shape) => {
            shaped(op, shape) | numbers(op, shape, immediate, lane)? | registers(op, shape, fields)?
        }
        Op::VectorImmediate { bits } => 0x4f00_0400 | immediate::vector(bits)? | fields.float(0)?,
        Op::LoadSplat { shape } if !shape.is_scalar() => {
            0x0d40_c000
                | width(shape)
                | shape.size() << 10
                | fields.base(1)? << 5
                | fields.float(0)?
        }
        Op::LoadLane { shape, lane } if fields.are_tied(0, 1) => {
            0x0d40_0000 | lane_in_memory(shape, lane)? | fields.base(2)? << 5 | fields.float(0)?
        }
        Op::StoreLane { shape, lane } => {
            0x0d00_0000 | lane_in_memory(shape, lane)? | fields.base(1)? << 5 | fields.float(0)?
        }
        _ => return None,
    })
}

fn width(shape: Shape) -> u32 {
    match shape {
        _ if shape.is_scalar() => SCALAR,
        _ if shape.is_full() => FULL,
        _ => 0,
    }
}

/// The bits of the operation, with those that say its shape alone.
fn shaped(op: SimdOp, shape: Shape) -> u32 {
    let (bits, size) = (op.bits() | width(shape), shape.size());
    let is_half = shape.lane_bits() == 16;
    match op.layout() {
        Layout::Unary | Layout::Binary | Layout::ByLane => bits | size << 22,
        // Half precision came later, and has encodings of its own.
        Layout::FloatUnary if is_half => bits | 0x0058_0000,
        Layout::FloatBinary if is_half => bits & !0x0020_c000 | 1 << 22,
        Layout::FloatAcross if is_half => bits & !(1 << 29),
        Layout::FloatByLane if is_half => bits,
        Layout::FloatUnary | Layout::FloatBinary | Layout::FloatAcross => bits | (size % 2) << 22,
        Layout::FloatByLane => bits | size << 22,
        Layout::FloatResize => bits | (size / 2) << 22,
        Layout::Fixed(_) | Layout::ToGeneral => op.bits(),
        _ => bits,
    }
}

/// The fields that hold the immediate and the lane.
fn numbers(op: SimdOp, shape: Shape, immediate: u8, lane: u8) -> Option<u32> {
    let (lane_bits, size) = (shape.lane_bits(), shape.size());
    let lanes = 128 / lane_bits;
    // The lowest bit that is set says the width, and the bits above it the lane.
    let marked = |lane| Some((2 * below(lane, lanes)? + 1) << size << 16);
    // The bits `H`, `L` and `M` count pairs of bytes.
    let by_lane = |size: u32| {
        let pairs = below(lane, 16 >> size)? << size >> 1;
        Some((pairs / 4) << 11 | (pairs % 4) << 20)
    };
    match op.layout() {
        Layout::ShiftLeft => Some((lane_bits + below(immediate, lane_bits)?) << 16),
        Layout::ShiftRight => {
            Some((2 * lane_bits - 1 - below(immediate.checked_sub(1)?, lane_bits)?) << 16)
        }
        Layout::ByLane | Layout::FloatByLane => by_lane(size),
        Layout::ByWord => by_lane(2),
        Layout::Extract => Some(below(immediate, if shape.is_full() { 16 } else { 8 })? << 11),
        Layout::FromLane | Layout::ToGeneral => marked(lane),
        Layout::FromGeneral => marked(immediate),
        Layout::BetweenLanes => Some(marked(immediate)? | below(lane, lanes)? << size << 11),
        Layout::Rotate => Some(below(immediate, 64)? << 10),
        Layout::Sm3Round => Some(below(lane, 4)? << 12),
        _ => (immediate == 0 && lane == 0).then_some(0),
    }
}

fn registers(op: SimdOp, shape: Shape, fields: Fields<'_>) -> Option<u32> {
    let (layout, tied) = (op.layout(), usize::from(op.is_tied(shape)));
    let mut word = fields.either(0, layout != Layout::ToGeneral)?;
    for (index, shift) in (tied..op.arguments(shape)).zip([5, 16, 10]) {
        word |= fields.either(1 + index, layout != Layout::FromGeneral)? << shift;
    }
    // The number of a 16-bit lane takes the top bit of `Rm`.
    let lacks_top = matches!(layout, Layout::ByLane | Layout::FloatByLane) && shape.size() == 1;
    (fields.are_tied(0, tied) && !(lacks_top && word & 1 << 20 != 0)).then_some(word)
}

/// The width and the lane of an `ld1` or an `st1`.
fn lane_in_memory(shape: Shape, lane: u8) -> Option<u32> {
    let byte = below(lane, 128 / shape.lane_bits())? << shape.size();
    let opcode = [0, 0x4000, 0x8000, 0x8400][shape.size() as usize];
    Some(opcode | (byte / 8) << 30 | (byte % 8) << 10)
}

#[cfg(test)]
mod tests {
    use super::super::tests::{Cases, inst, llvm_mc, registers};
    use super::super::word;
    use super::*;
    use crate::aarch64::isa::Register;
    use crate::ir::{Keyword, Operand};

    /// The immediate and the lane to try, each if the layout has it.
    fn numbers_for(op: SimdOp, shape: Shape) -> (Option<u8>, Option<u8>) {
        let last = (128 / shape.lane_bits()) as u8 - 1;
        match op.layout() {
            Layout::ShiftLeft | Layout::ShiftRight | Layout::Extract | Layout::Rotate => {
                (Some(5), None)
            }
            Layout::ByLane | Layout::FloatByLane | Layout::FromLane | Layout::ToGeneral => {
                (None, Some(last / 2 + 1))
            }
            Layout::ByWord | Layout::Sm3Round => (None, Some(2)),
            Layout::FromGeneral if op.is_tied(shape) => (Some(last), None),
            Layout::BetweenLanes => (Some(last), Some(last - 1)),
            _ => (None, None),
        }
    }

    /// An instruction with a register of its own for each operand, and the numbers of those.
    fn example(op: SimdOp, shape: Shape) -> (u32, Vec<u8>) {
        let (immediate, lane) = numbers_for(op, shape);
        let tied = usize::from(op.is_tied(shape));
        let numbers = &[29, 18, 11, 7][..=op.arguments(shape) - tied];
        let operand = |index: usize| match (op.layout(), index) {
            (Layout::ToGeneral, 0) | (Layout::FromGeneral, 1) => Register::general(numbers[index]),
            _ => Register::float(numbers[index]),
        };
        let indices = (0..tied).chain(0..numbers.len());
        let operands: Vec<Operand> = indices.map(|index| operand(index).into()).collect();
        let op = Op::Simd { op, shape, immediate: immediate.unwrap_or(0), lane: lane.unwrap_or(0) };
        (word::encode(&inst(op, &operands)).unwrap(), numbers.into())
    }

    fn disassemble(words: impl Iterator<Item = u32>) -> Vec<String> {
        let line = |word: u32| word.to_le_bytes().map(|byte| format!("{byte} ")).concat() + "\n";
        llvm_mc("--disassemble -M no-aliases", words.map(line).collect())
    }

    #[test]
    fn every_row_in_every_shape() {
        let all = SimdOp::ALL.iter().flat_map(|&op| Shape::ALL.iter().map(move |&it| (op, it)));
        let forms: Vec<_> = all.filter(|&(op, shape)| op.has(shape)).collect();
        let decoded = disassemble(forms.iter().map(|&(op, shape)| example(op, shape).0));
        assert_eq!(decoded.len(), forms.len());
        for ((op, shape), line) in forms.into_iter().zip(decoded) {
            let (mnemonic, operands) = line.split_once('\t').unwrap();
            let (name, suffix) = op.word().split_once('-').unwrap_or((op.word(), ""));
            let is_upper = shape.is_full() && mnemonic.strip_suffix('2') == Some(name);
            // LLVM prints the aliases of these, whatever it is told.
            let is_alias =
                mnemonic == "mvn" && op == SimdOp::Not || mnemonic == "mov" && name == "dup";
            assert!(mnemonic == name || is_upper || is_alias, "{op:?} {shape:?} is `{line}`");

            let numbers = registers(&line).into_iter().map(|it| Register::of(it).unwrap().number());
            assert_eq!(numbers.collect::<Vec<_>>(), example(op, shape).1, "`{line}`");

            let lane = Shape::scalar(shape.lane_bits()).word();
            let mut expected = vec![match op.layout() {
                Layout::ToGeneral | Layout::BetweenLanes => format!(".{lane}["),
                Layout::FromGeneral if op.is_tied(shape) => format!(".{lane}["),
                _ if shape.is_scalar() && operands.contains(&format!("{lane}29")) => lane.into(),
                _ if shape.is_scalar() => format!("{lane}18"),
                _ => format!(".{}", shape.word()),
            }];
            let (immediate, lane) = numbers_for(op, shape);
            expected.extend(lane.map(|lane| format!("[{lane}]")));
            expected.extend(
                immediate.map(|it| format!("{}{it}", if name == "ins" { '[' } else { '#' })),
            );
            expected.extend(suffix.strip_prefix('r').map(|degrees| format!("#{degrees}")));
            expected.extend((suffix == "zero").then(|| "#0".into()));
            for part in expected {
                assert!(operands.contains(&part), "{op:?} {shape:?} is `{line}`, without `{part}`");
            }
        }
    }

    #[test]
    fn lanes_in_memory_and_immediates() {
        let mut cases = Cases::default();
        for &shape in Shape::ALL {
            let word = shape.word();
            if !shape.is_scalar() {
                cases.add(Op::LoadSplat { shape }, &format!("ld1r {{v21.{word}}}, [sp]"));
                continue;
            }
            for lane in 0..(128 / shape.lane_bits()) as u8 {
                let operands = format!("{{v21.{word}}}[{lane}], [x3]");
                cases.add(Op::StoreLane { shape, lane }, &format!("st1 {operands}"));
                let load = Op::LoadLane { shape, lane };
                cases.add_with(load, &registers("_ v21 v21 x3"), &format!("ld1 {operands}"));
            }
        }
        let twice = |word: u32| u64::from(word) * 0x1_0000_0001;
        for (bits, assembly) in [
            (0xff00_00ff_ffff_0000, "movi v9.2d, #0xff0000ffffff0000"),
            (twice(0xa7a7_a7a7), "movi v9.16b, #0xa7"),
            (twice(0x00a7_00a7), "movi v9.8h, #0xa7"),
            (twice(0x58ff_58ff), "mvni v9.8h, #0xa7, lsl #8"),
            (twice(0x0000_00a7), "movi v9.4s, #0xa7"),
            (twice(0xffff_58ff), "mvni v9.4s, #0xa7, lsl #8"),
            (twice(0x00a7_0000), "movi v9.4s, #0xa7, lsl #16"),
            (twice(0xa700_0000), "movi v9.4s, #0xa7, lsl #24"),
            (twice(0x0000_a7ff), "movi v9.4s, #0xa7, msl #8"),
            (twice(0xff58_0000), "mvni v9.4s, #0xa7, msl #16"),
            (twice(1.25f32.to_bits()), "fmov v9.4s, #1.25"),
            ((-0.375f64).to_bits(), "fmov v9.2d, #-0.375"),
        ] {
            cases.add(Op::VectorImmediate { bits }, assembly);
        }
        cases.check();
        for bits in [1, twice(0x0101), twice(0x00a7_00a8), twice(0x00a7_00ff), twice(0x1_fffe)] {
            assert_eq!(immediate::vector(bits), None, "{bits:#x}");
        }
    }
}
