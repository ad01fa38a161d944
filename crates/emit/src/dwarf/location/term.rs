//! A location as a tree, with its constants folded.

use varloc_source::{BinaryOp, Comparison, Operation};

use super::GENERAL_REGISTERS;
use crate::{Address, Base, Location, Operand, Origin};

/// The longest expression that is described. It bounds all recursion over terms.
const MAX_OPERATIONS: usize = 128;

/// An integer of an exact width.
#[derive(Debug)]
pub(super) struct Term {
    pub(super) kind: Kind,
    pub(super) bits: u32,
}

#[derive(Debug)]
pub(super) enum Kind {
    /// Never [`Origin::Memory`], which is a load. A constant has no bits above its width.
    Leaf(Origin),
    Binary(BinaryOp, Box<[Term; 2]>),
    Compare(Comparison, Box<[Term; 2]>),
    ZeroExtend(Box<Term>),
    SignExtend(Box<Term>),
    Truncate(Box<Term>),
    Load(Box<Term>),
}

impl Term {
    /// None if the expression is ill-formed, too long, or sure to have no value.
    pub(super) fn new(location: &Location) -> Option<Term> {
        let operand = |index: u8| Term::of_operand(*location.operands.get(usize::from(index))?);
        if location.expression.is_plain() {
            return operand(0);
        }
        let operations = location.expression.operations();
        (operations.len() <= MAX_OPERATIONS).then_some(())?;
        let mut stack: Vec<Term> = Vec::new();
        for operation in operations {
            let term = match *operation {
                Operation::Operand(index) => operand(index)?,
                Operation::Constant { bits, value } => Term::of_operand(Operand {
                    origin: Origin::Constant(value.into()),
                    bits: bits.into(),
                })?,
                Operation::Binary(op) => Term::binary(op, pop_pair(&mut stack)?)?,
                Operation::Compare(relation) => Term::compare(relation, pop_pair(&mut stack)?),
                Operation::ZeroExtend(bits) => stack.pop()?.extended(bits.into(), false)?,
                Operation::SignExtend(bits) => stack.pop()?.extended(bits.into(), true)?,
                Operation::Truncate(bits) => stack.pop()?.truncated(bits.into())?,
                Operation::Load(bits @ 1..) => {
                    Term { kind: Kind::Load(stack.pop()?.into()), bits: bits.into() }
                }
                _ => return None,
            };
            stack.push(term);
        }
        stack.pop().filter(|_| stack.is_empty())
    }

    /// The low `bits` of `value`.
    pub(super) fn of_constant(value: u128, bits: u32) -> Term {
        let mask = u128::MAX.checked_shl(bits).map_or(u128::MAX, |high| !high);
        Term { kind: Kind::Leaf(Origin::Constant(value & mask)), bits }
    }

    pub(super) fn constant(&self) -> Option<u128> {
        match self.kind {
            Kind::Leaf(Origin::Constant(value)) => Some(value),
            _ => None,
        }
    }

    /// The value of a constant, read as signed.
    pub(super) fn signed_constant(&self) -> Option<i128> {
        let spare = u128::BITS.checked_sub(self.bits)?;
        Some((self.constant()? << spare) as i128 >> spare)
    }

    pub(super) fn without_zero_extension(self) -> Term {
        match self.kind {
            Kind::ZeroExtend(inner) => inner.without_zero_extension(),
            _ => self,
        }
    }

    /// The width of the widest step, leaving out the addresses of loads.
    pub(super) fn widest(&self) -> u32 {
        self.bits.max(match &self.kind {
            Kind::Leaf(_) | Kind::Load(_) => 0,
            Kind::Binary(_, pair) | Kind::Compare(_, pair) => {
                pair[0].widest().max(pair[1].widest())
            }
            Kind::ZeroExtend(inner) | Kind::SignExtend(inner) | Kind::Truncate(inner) => {
                inner.widest()
            }
        })
    }

    fn of_operand(Operand { origin, bits }: Operand) -> Option<Term> {
        (bits != 0).then(|| match origin {
            Origin::Constant(value) => Term::of_constant(value, bits),
            Origin::Memory(base, offset) => {
                // A bare address has whatever width the target's addresses have.
                let address = Term { kind: Kind::Leaf(Origin::Address(base, offset)), bits: 64 };
                Term { kind: Kind::Load(address.into()), bits }
            }
            _ => Term { kind: Kind::Leaf(origin), bits },
        })
    }

    fn binary(op: BinaryOp, [left, right]: [Term; 2]) -> Option<Term> {
        let bits = left.bits;
        if let Some((a, b)) = left.constant().zip(right.constant()) {
            return Some(Term::of_constant(op.apply(bits, a as u64, b as u64)?.into(), bits));
        }
        Some(match (op, left.signed_constant(), right.signed_constant()) {
            (BinaryOp::Add, Some(step), _) => right.plus(step as i64),
            (BinaryOp::Add, _, Some(step)) => left.plus(step as i64),
            (BinaryOp::Sub, _, Some(step)) => left.plus((step as i64).wrapping_neg()),
            (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr, _, Some(count))
                if !(0..bits.into()).contains(&count) =>
            {
                return None;
            }
            _ => Term { kind: Kind::Binary(op, [left, right].into()), bits },
        })
    }

    /// Adds a constant, within a leaf if it has an offset of its own.
    fn plus(self, step: i64) -> Term {
        let bits = self.bits;
        let origin = match self.kind {
            _ if step == 0 => return self,
            Kind::Leaf(Origin::Register(number)) if GENERAL_REGISTERS.contains(&number) => {
                Origin::Address(Base::Register(number), step)
            }
            Kind::Leaf(Origin::Address(base, offset)) => {
                Origin::Address(base, offset.wrapping_add(step))
            }
            Kind::Leaf(Origin::Symbol(Address { symbol, addend })) => {
                Origin::Symbol(Address { symbol, addend: addend.wrapping_add(step) })
            }
            _ => {
                let pair = [self, Term::of_constant(step as u128, bits)];
                return Term { kind: Kind::Binary(BinaryOp::Add, pair.into()), bits };
            }
        };
        Term { kind: Kind::Leaf(origin), bits }
    }

    fn compare(relation: Comparison, pair: [Term; 2]) -> Term {
        match pair[0].constant().zip(pair[1].constant()) {
            Some((a, b)) => {
                Term::of_constant(relation.holds(pair[0].bits, a as u64, b as u64).into(), 1)
            }
            None => Term { kind: Kind::Compare(relation, pair.into()), bits: 1 },
        }
    }

    fn extended(self, bits: u32, is_signed: bool) -> Option<Term> {
        (self.bits..=u128::BITS).contains(&bits).then_some(())?;
        Some(match self.constant() {
            _ if bits == self.bits => self,
            Some(_) if is_signed => Term::of_constant(self.signed_constant()? as u128, bits),
            Some(value) => Term::of_constant(value, bits),
            None if is_signed => Term { kind: Kind::SignExtend(self.into()), bits },
            None => Term { kind: Kind::ZeroExtend(self.into()), bits },
        })
    }

    fn truncated(self, bits: u32) -> Option<Term> {
        (1..=self.bits).contains(&bits).then_some(())?;
        Some(match self.kind {
            Kind::Leaf(Origin::Constant(value)) => Term::of_constant(value, bits),
            Kind::Leaf(_) | Kind::Load(_) => Term { bits, ..self },
            _ if bits == self.bits => self,
            _ => Term { kind: Kind::Truncate(self.into()), bits },
        })
    }
}

fn pop_pair(stack: &mut Vec<Term>) -> Option<[Term; 2]> {
    let (right, left) = (stack.pop()?, stack.pop()?);
    (left.bits == right.bits && left.bits <= 64).then_some([left, right])
}
