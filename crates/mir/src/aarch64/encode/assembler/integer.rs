//! Moves and integer arithmetic.

use super::operand::{Term, View, condition};
use super::{Attempt, Refusal, checked, encode};
use crate::aarch64::isa::{
    Access, AluOp, BinaryOp, BitfieldOp, ConvertOp, Extend, MoveOp, MultiplyOp, Op, Precision,
    Register, SelectOp, Shift, Size, UnaryOp,
};
use crate::ir::{Type, low_bits, sign_extend};
use crate::text::Field;

pub fn assemble(name: &str, terms: &[Term<'_>]) -> Attempt {
    // An alias that leaves out an operand has the zero register there.
    let with_zero = |index: usize| {
        let bits = terms.first().and_then(Term::size).map_or(64, Size::bits);
        let mut terms = terms.to_vec();
        terms.insert(
            index.min(terms.len()),
            Term::Register(View { register: Register::ZERO, bits }),
        );
        terms
    };
    let multiply = |subtract| move |size| Op::Multiply { op: MultiplyOp::Plain, size, subtract };
    checked(match name {
        "mov" => copy(terms),
        "fmov" => float_copy(terms),
        "cmp" => alu(AluOp::SubSetFlags, &with_zero(0)),
        "cmn" => alu(AluOp::AddSetFlags, &with_zero(0)),
        "tst" => alu(AluOp::AndSetFlags, &with_zero(0)),
        "neg" => alu(AluOp::Sub, &with_zero(1)),
        "mvn" => alu(AluOp::OrNot, &with_zero(1)),
        "mul" => uniform(multiply(false), &with_zero(3)),
        "madd" | "msub" => uniform(multiply(name == "msub"), terms),
        "uxtb" | "uxth" | "uxtw" | "sxtb" | "sxth" | "sxtw" => extend(name, terms),
        "cset" => set(terms),
        _ => match name {
            _ if let Some(op) = AluOp::named(name) => alu(op, terms),
            _ if let Some(op) = MoveOp::named(name) => move_wide(op, terms),
            _ if let Some(op) = SelectOp::named(name) => select(op, terms),
            _ if let Some(how) = Shift::named(name) => shift(how, terms),
            _ if let Some(op) = BinaryOp::named(name) => {
                uniform(|size| Op::Binary { op, size }, terms)
            }
            _ if let Some(op) = UnaryOp::named(name) => {
                uniform(|size| Op::Unary { op, size }, terms)
            }
            _ => return Err(Refusal::Unknown),
        },
    })
}

/// An operation on registers that all have one size.
fn uniform(op: impl FnOnce(Size) -> Op, terms: &[Term<'_>]) -> Option<u32> {
    let size = terms.first()?.size()?;
    let registers: Vec<_> = terms.iter().map(|term| term.sized(size)).collect::<Option<_>>()?;
    let op = op(size);
    (op.arity() == (Some(1), Some(registers.len() - 1))).then(|| encode(op, &registers))?
}

fn names_stack(terms: &[Term<'_>]) -> bool {
    terms.iter().any(|term| matches!(term, Term::Register(view) if view.register == Register::SP))
}

/// The bits of a number that a register of `size` holds, signed or not.
fn bits_of(number: i64, size: Size) -> Option<u64> {
    let bits = low_bits(number as u64, size.bits());
    (bits == number as u64 || sign_extend(bits, size.bits()) == number).then_some(bits)
}

fn copy(terms: &[Term<'_>]) -> Option<u32> {
    let size = terms.first()?.size()?;
    match terms {
        &[ref to, Term::Number(number)] => constant(to.sized(size)?, size, bits_of(number, size)?),
        _ if names_stack(terms) => {
            uniform(|size| Op::Immediate { op: AluOp::Add, size, value: 0 }, terms)
        }
        _ => uniform(|size| Op::Copy { access: Access::of(size.ty()) }, terms),
    }
}

fn constant(to: Register, size: Size, bits: u64) -> Option<u32> {
    let in_one_chunk = |op, bits: u64| {
        let shift = (bits.trailing_zeros() % 64 / 16 * 16) as u8;
        encode(Op::MoveWide { op, size, chunk: (bits >> shift).try_into().ok()?, shift }, &[to])
    };
    in_one_chunk(MoveOp::Zero, bits)
        .or_else(|| in_one_chunk(MoveOp::Not, low_bits(!bits, size.bits())))
        .or_else(|| {
            encode(Op::Immediate { op: AluOp::Or, size, value: bits }, &[to, Register::ZERO])
        })
}

fn move_wide(op: MoveOp, terms: &[Term<'_>]) -> Option<u32> {
    let [to, chunk, rest @ ..] = terms else { return None };
    let (size, (Shift::Left, shift)) = (to.size()?, optional_shift(rest)?) else { return None };
    let chunk = chunk.below(1 << 16)? as u16;
    encode(Op::MoveWide { op, size, chunk, shift }, &[to.sized(size)?; 2])
}

fn float_copy(terms: &[Term<'_>]) -> Option<u32> {
    let &[Term::Register(to), Term::Register(from)] = terms else { return None };
    let ty =
        [Type::F32, Type::F64].into_iter().find(|ty| [to.bits, from.bits] == [ty.bits(); 2])?;
    let convert = |op| Op::Convert { op, size: Size::of(ty), precision: Precision::of(ty) };
    let op = match (to.register.is_float(), from.register.is_float()) {
        (true, true) => Op::Copy { access: Access::of(ty) },
        (true, false) => convert(ConvertOp::FromBits),
        (false, _) => convert(ConvertOp::ToBits),
    };
    encode(op, &[to.register, from.register])
}

fn optional_shift(terms: &[Term<'_>]) -> Option<(Shift, u8)> {
    match terms {
        [] => Some((Shift::Left, 0)),
        [Term::Modifier(name, amount)] => Some((Shift::named(name)?, (*amount).try_into().ok()?)),
        _ => None,
    }
}

fn alu(op: AluOp, terms: &[Term<'_>]) -> Option<u32> {
    let (operands, rest) = terms.split_at_checked(3)?;
    let (size, (shift, amount)) = (operands[0].size()?, optional_shift(rest)?);
    match (&operands[2], shift, amount) {
        (&Term::Number(number), Shift::Left, 0) if op.is_logical() => {
            let value = bits_of(number, size)?;
            uniform(|size| Op::Immediate { op, size, value }, &operands[..2])
        }
        (&Term::Number(number), Shift::Left, 0 | 12) if !op.is_logical() => {
            let op = if number < 0 { op.opposite()? } else { op };
            let value = number.unsigned_abs().checked_mul(1 << amount)?;
            uniform(|size| Op::Immediate { op, size, value }, &operands[..2])
        }
        (_, Shift::Left, _) if names_stack(operands) => {
            let extend = if size == Size::X { Extend::Uxtx } else { Extend::Uxtw };
            uniform(|size| Op::Extended { op, size, extend, amount }, operands)
        }
        _ => uniform(|size| Op::Shifted { op, size, shift, amount }, operands),
    }
}

fn shift(how: Shift, terms: &[Term<'_>]) -> Option<u32> {
    let [to, from, amount] = terms else { return None };
    let Some(amount) = amount.below(to.size()?.bits()) else {
        return uniform(|size| Op::Binary { op: how.by_register(), size }, terms);
    };
    // A rotation extracts from two copies of its operand.
    let operands = [to, from, from].map(Term::clone);
    let count = if how == Shift::Rotate { 3 } else { 2 };
    uniform(|size| Op::shift(size, how, amount as u8), &operands[..count])
}

fn extend(name: &str, terms: &[Term<'_>]) -> Option<u32> {
    let [to, from] = terms else { return None };
    let op = if name.starts_with('s') { BitfieldOp::Signed } else { BitfieldOp::Unsigned };
    let (size, top) = (to.size()?, Extend::named(name)?.bits() as u8 - 1);
    encode(Op::Bitfield { op, size, rotation: 0, top }, &[to.sized(size)?, from.sized(Size::W)?])
}

fn select(op: SelectOp, terms: &[Term<'_>]) -> Option<u32> {
    let (last, registers) = terms.split_last()?;
    let condition = condition(&last.keyword()?)?;
    uniform(|size| Op::Select { op, size, condition }, registers)
}

fn set(terms: &[Term<'_>]) -> Option<u32> {
    let [to, test] = terms else { return None };
    let (size, condition) = (to.size()?, condition(&test.keyword()?)?.inverse());
    let op = Op::Select { op: SelectOp::Increment, size, condition };
    encode(op, &[to.sized(size)?, Register::ZERO, Register::ZERO])
}
