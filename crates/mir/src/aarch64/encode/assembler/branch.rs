//! Branches, and the address of a label.

use varloc_emit::Aarch64Field;

use super::operand::{Term, condition};
use super::{Assembler, Attempt, Refusal, checked, encode};
use crate::aarch64::branches::JUMP_BITS;
use crate::aarch64::encode::{JUMP, word};
use crate::aarch64::isa::{Op, Register, Size, immediate};

/// The bit that makes a jump a call.
const LINKS: u32 = 1 << 31;
const RETURN: u32 = 0xd65f_0000;

impl Assembler<'_> {
    pub(super) fn branch(&mut self, name: &str, terms: &[Term<'_>]) -> Attempt {
        let through = |word: u32| match terms {
            [target] => Some(word | target.field(Size::X)? << 5),
            _ => None,
        };
        checked(match name {
            "b" => self.jump(JUMP, Aarch64Field::Jump, terms),
            "bl" => self.jump(JUMP | LINKS, Aarch64Field::Call, terms),
            "br" => through(word::INDIRECT_JUMP),
            "blr" => through(word::INDIRECT_CALL),
            "ret" if terms.is_empty() => Some(RETURN | u32::from(Register::LR.number()) << 5),
            "ret" => through(RETURN),
            "cbz" | "cbnz" => self.test_zero(name == "cbnz", terms),
            "adr" => self.address(terms),
            _ => {
                let suffix = name.strip_prefix("b.").or(name.strip_prefix('b'));
                let condition = suffix.and_then(condition).ok_or(Refusal::Unknown)?;
                self.target(terms)
                    .and_then(|distance| encode(Op::SkipIf { condition, distance }, &[]))
            }
        })
    }

    fn target(&self, terms: &[Term<'_>]) -> Option<i32> {
        if let [Term::Name(label)] = terms { self.distance(label) } else { None }
    }

    fn jump(&mut self, word: u32, field: Aarch64Field, terms: &[Term<'_>]) -> Option<u32> {
        match (self.target(terms), terms) {
            (Some(distance), _) => Some(word | immediate::signed(distance.into(), JUMP_BITS)?),
            (None, [Term::Name(symbol)]) => self.refer(field, symbol).map(|()| word),
            _ => None,
        }
    }

    fn test_zero(&self, is_inverted: bool, terms: &[Term<'_>]) -> Option<u32> {
        let (tested, label) = terms.split_first()?;
        let (size, distance) = (tested.size()?, self.target(label)?);
        let if_not_zero = encode(Op::RetryIf { distance }, &[tested.sized(size)?])?;
        Some(if_not_zero ^ u32::from(!is_inverted) << 24 | (size as u32) << 31)
    }

    fn address(&self, terms: &[Term<'_>]) -> Option<u32> {
        let (to, label) = terms.split_first()?;
        encode(Op::Here { distance: self.target(label)? }, &[to.sized(Size::X)?])
    }
}
