//! Translates a `!DIExpression` into an [`Expression`], whose every step has an exact width.
//!
//! LLVM writes DWARF operators, but means the IR instructions that it salvaged them from: a constant
//! has the width of what it is combined with, `DW_OP_div` and `DW_OP_mod` are signed, and two
//! `DW_OP_LLVM_convert`s are one cast. Whatever has no such reading is refused, never guessed.

use smallvec::SmallVec;
use varloc_mir::ir::{low_bits, sign_extend};
use varloc_source::{BinaryOp, Comparison, Expression, Fragment, Operation, Yield};

use crate::error::Result;
use crate::model::metadata::{Metadata, Reference, operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Operand(u64),
    Literal {
        value: u64,
        signed: bool,
    },
    Binary(BinaryOp),
    /// The relation if it is signed, and if it is not.
    Compare(Comparison, Comparison),
    Convert {
        bits: u64,
        signed: bool,
    },
    Extract {
        offset: u64,
        bits: u64,
        signed: bool,
    },
    /// With no size, that of a pointer.
    Load {
        bytes: Option<u64>,
    },
    StackValue,
    Unknown,
}

/// A `!DIExpression` as it is written.
#[derive(Clone, Debug, Default)]
pub struct Written {
    steps: SmallVec<[Step; 4]>,
    pub fragment: Option<Fragment>,
}

/// What an expression is applied to, and what it describes.
pub struct Setting<'s> {
    pub operand_bits: &'s [u32],
    pub pointer_bits: u32,
    /// The size of the variable or fragment, if it is known.
    pub size: Option<u64>,
}

impl Written {
    pub fn read(metadata: &dyn Metadata, expression: Reference) -> Result<Self> {
        let (mut written, elements) = (Written::default(), metadata.expression(expression)?);
        let mut rest = &elements[..];
        while let Some((&operator, following)) = rest.split_first() {
            let arguments;
            (arguments, rest) = following.split_at(operator::arity(operator).min(following.len()));
            written.add(operator, arguments);
        }
        Ok(written)
    }

    fn add(&mut self, operator: u64, arguments: &[u64]) {
        let step = match (operator, arguments) {
            (operator::FRAGMENT, &[offset, size]) => match (offset.try_into(), size.try_into()) {
                (Ok(offset), Ok(size)) => return self.fragment = Some(Fragment { offset, size }),
                _ => Step::Unknown,
            },
            (operator::ARGUMENT, &[index]) => Step::Operand(index),
            // It is for hwaddress's reports. A debugger reads the variable whatever its tag is.
            (operator::TAG_OFFSET, _) => return,
            (operator::CONVERT, &[bits, encoding]) => {
                let encoding = encoding.try_into().map(gimli::DwAte);
                let signed =
                    matches!(encoding, Ok(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char));
                Step::Convert { bits, signed }
            }
            (operator::EXTRACT_SIGNED | operator::EXTRACT_UNSIGNED, &[offset, bits]) => {
                Step::Extract { offset, bits, signed: operator == operator::EXTRACT_SIGNED }
            }
            _ => match operator.try_into() {
                Ok(standard) => self.standard_step(gimli::DwOp(standard), arguments),
                Err(_) => Step::Unknown,
            },
        };
        self.steps.push(step);
    }

    /// The last step of one of DWARF's own operators. It adds any step before that.
    fn standard_step(&mut self, operator: gimli::DwOp, arguments: &[u64]) -> Step {
        use Comparison::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        let mut with = |value, op| {
            self.steps.push(Step::Literal { value, signed: false });
            Step::Binary(op)
        };
        match (operator, arguments) {
            (gimli::DW_OP_stack_value, []) => Step::StackValue,
            (gimli::DW_OP_deref, []) => Step::Load { bytes: None },
            (gimli::DW_OP_deref_size, &[bytes]) => Step::Load { bytes: Some(bytes) },
            (gimli::DW_OP_constu, &[value]) => Step::Literal { value, signed: false },
            (gimli::DW_OP_consts, &[value]) => Step::Literal { value, signed: true },
            (literal, []) if (gimli::DW_OP_lit0..=gimli::DW_OP_lit31).contains(&literal) => {
                Step::Literal { value: (literal.0 - gimli::DW_OP_lit0.0).into(), signed: false }
            }
            (gimli::DW_OP_plus_uconst, &[value]) => with(value, BinaryOp::Add),
            (gimli::DW_OP_not, []) => with(u64::MAX, BinaryOp::Xor),
            (gimli::DW_OP_neg, []) => with(u64::MAX, BinaryOp::Mul),
            (gimli::DW_OP_plus, []) => Step::Binary(BinaryOp::Add),
            (gimli::DW_OP_minus, []) => Step::Binary(BinaryOp::Sub),
            (gimli::DW_OP_mul, []) => Step::Binary(BinaryOp::Mul),
            (gimli::DW_OP_div, []) => Step::Binary(BinaryOp::SDiv),
            (gimli::DW_OP_mod, []) => Step::Binary(BinaryOp::SRem),
            (gimli::DW_OP_and, []) => Step::Binary(BinaryOp::And),
            (gimli::DW_OP_or, []) => Step::Binary(BinaryOp::Or),
            (gimli::DW_OP_xor, []) => Step::Binary(BinaryOp::Xor),
            (gimli::DW_OP_shl, []) => Step::Binary(BinaryOp::Shl),
            (gimli::DW_OP_shr, []) => Step::Binary(BinaryOp::LShr),
            (gimli::DW_OP_shra, []) => Step::Binary(BinaryOp::AShr),
            (gimli::DW_OP_eq, []) => Step::Compare(Eq, Eq),
            (gimli::DW_OP_ne, []) => Step::Compare(Ne, Ne),
            (gimli::DW_OP_lt, []) => Step::Compare(Slt, Ult),
            (gimli::DW_OP_le, []) => Step::Compare(Sle, Ule),
            (gimli::DW_OP_gt, []) => Step::Compare(Sgt, Ugt),
            (gimli::DW_OP_ge, []) => Step::Compare(Sge, Uge),
            _ => Step::Unknown,
        }
    }

    /// Whether the result is operand 0 itself.
    #[inline]
    pub fn is_plain(&self) -> bool {
        let ([Step::Operand(0), steps @ ..] | steps) = &self.steps[..];
        matches!(steps, [] | [Step::StackValue])
    }

    /// The value of an expression that needs no operand.
    pub fn constant(&self) -> Option<u64> {
        let [Step::Literal { value, .. }, Step::StackValue] = self.steps[..] else { return None };
        Some(value)
    }

    /// As the expression of a `#dbg_value`.
    pub fn value(&self, setting: &Setting) -> Option<Expression> {
        let load = Step::Load { bytes: None };
        match &self.steps[..] {
            _ if self.is_plain() => (!setting.operand_bits.is_empty()).then_some(Expression::VALUE),
            // This reads a whole pointer, of which the variable may be only the low end.
            [steps @ .., last, Step::StackValue] if *last == load => {
                let bits = setting.size.filter(|&bits| matches!(bits, 8 | 16 | 32 | 64))?;
                let mut machine = Machine::run(steps, setting)?;
                machine.load(bits as u32).filter(|_| bits <= setting.pointer_bits.into())?;
                machine.finish(Yield::Value)
            }
            [steps @ .., Step::StackValue] | steps @ [.., Step::Extract { .. }] => {
                Machine::run(steps, setting)?.finish(Yield::Value)
            }
            [steps @ .., last] if *last == load => {
                Machine::run(steps, setting)?.finish(Yield::Address)
            }
            // LLVM's passes take this for a value, and its DWARF writer for an address.
            _ => None,
        }
    }

    /// As the expression of a `#dbg_declare` or of a global, whose operand is an address.
    pub fn address(&self, setting: &Setting) -> Option<Expression> {
        match &self.steps[..] {
            [] => (setting.operand_bits == [setting.pointer_bits]).then_some(Expression::ADDRESS),
            [steps @ .., Step::StackValue] => Machine::run(steps, setting)?.finish(Yield::Value),
            steps if steps.iter().any(|step| matches!(step, Step::Extract { .. })) => None,
            steps => Machine::run(steps, setting)?.finish(Yield::Address),
        }
    }

    /// What the expression adds to its operand, if that is all it does.
    pub fn displacement(&self) -> Option<i64> {
        self.steps.chunks(2).try_fold(0i64, |sum, pair| match *pair {
            [Step::Literal { value, .. }, Step::Binary(BinaryOp::Add)] => {
                sum.checked_add(value as i64)
            }
            [Step::Literal { value, .. }, Step::Binary(BinaryOp::Sub)] => {
                sum.checked_sub(value as i64)
            }
            _ => None,
        })
    }
}

/// An entry of the stack.
#[derive(Clone, Copy)]
enum Entry {
    Sized(u32),
    /// A constant, at this index of the operations, that has not met a width yet.
    Literal {
        index: usize,
        value: u64,
        signed: bool,
    },
}

/// Runs the steps on widths, writing down the operations.
struct Machine<'s> {
    setting: &'s Setting<'s>,
    stack: SmallVec<[Entry; 4]>,
    operations: SmallVec<[Operation; 12]>,
}

impl<'s> Machine<'s> {
    fn run(mut steps: &[Step], setting: &'s Setting<'s>) -> Option<Self> {
        let mut machine = Machine { setting, stack: SmallVec::new(), operations: SmallVec::new() };
        let names_operands = steps.iter().any(|step| matches!(step, Step::Operand(_)));
        if !names_operands && !setting.operand_bits.is_empty() {
            machine.step(Step::Operand(0))?;
        }
        while let [first, rest @ ..] = steps {
            steps = match (*first, rest) {
                (
                    Step::Convert { bits: from, signed },
                    &[Step::Convert { bits, signed: also }, ..],
                ) if signed == also => {
                    machine.cast(from, bits, signed)?;
                    &rest[1..]
                }
                _ => machine.step(*first).map(|()| rest)?,
            };
        }
        Some(machine)
    }

    fn step(&mut self, step: Step) -> Option<()> {
        match step {
            Step::Operand(index) => {
                let index = u8::try_from(index).ok()?;
                let bits = *self.setting.operand_bits.get(usize::from(index))?;
                self.push(Operation::Operand(index), width(bits.into())?);
            }
            Step::Literal { value, signed } => {
                self.stack.push(Entry::Literal { index: self.operations.len(), value, signed });
                self.operations.push(Operation::Constant { bits: 64, value });
            }
            Step::Binary(op) => self.binary(op)?,
            Step::Compare(if_signed, if_unsigned) => {
                let (right, _) = self.pop_two(|value, bits| {
                    low_bits(value, bits) == value || sign_extend(value, bits) as u64 == value
                })?;
                // Only the spelling of a constant tells which comparison was salvaged.
                let relation = match right {
                    Entry::Literal { signed: true, .. } => if_signed,
                    Entry::Literal { signed: false, .. } => if_unsigned,
                    Entry::Sized(_) => (if_signed == if_unsigned).then_some(if_signed)?,
                };
                self.push(Operation::Compare(relation), 1);
            }
            // Loop strength reduction writes a cast as one conversion.
            Step::Convert { bits, signed } => self.resize(width(bits)?, signed)?,
            Step::Extract { offset, bits, signed } => {
                let Entry::Sized(whole) = *self.stack.last()? else { return None };
                (offset.checked_add(bits)? <= whole.into()).then_some(())?;
                self.step(Step::Literal { value: offset, signed: false })?;
                self.binary(BinaryOp::LShr)?;
                self.cast(bits, self.setting.size?.max(bits), signed)?;
            }
            Step::Load { bytes: None } => self.load(self.setting.pointer_bits)?,
            Step::Load { bytes: Some(bytes) } => {
                self.load(width(bytes.checked_mul(8)?)?)?;
                let room = self.setting.size.unwrap_or(0).max(self.setting.pointer_bits.into());
                self.resize(width(room)?, false)?;
            }
            Step::StackValue | Step::Unknown => return None,
        }
        Some(())
    }

    fn push(&mut self, operation: Operation, bits: u32) {
        self.operations.push(operation);
        self.stack.push(Entry::Sized(bits));
    }

    /// Pops an entry and gives its width, which for a literal becomes `bits`.
    fn pop(&mut self, bits: u32) -> Option<u32> {
        match self.stack.pop()? {
            Entry::Sized(own) => Some(own),
            Entry::Literal { index, value, .. } => {
                let value = low_bits(value, bits);
                self.operations[index] = Operation::Constant { bits: bits as u8, value };
                Some(bits)
            }
        }
    }

    /// Pops two entries of one width, at which each literal must `fit`. Gives the upper entry.
    fn pop_two(&mut self, fits: impl Fn(u64, u32) -> bool) -> Option<(Entry, u32)> {
        let &[left, right] = self.stack.last_chunk()?;
        let ((Entry::Sized(bits), _) | (_, Entry::Sized(bits))) = (left, right) else {
            return None;
        };
        let is_sound = [left, right].iter().all(|entry| match *entry {
            Entry::Sized(own) => own == bits,
            Entry::Literal { value, .. } => fits(value, bits),
        });
        self.pop(bits).and(self.pop(bits)).filter(|_| is_sound).map(|bits| (right, bits))
    }

    fn binary(&mut self, op: BinaryOp) -> Option<()> {
        let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr);
        let is_division = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let (right, bits) =
            self.pop_two(|value, bits| !is_division || sign_extend(value, bits) as u64 == value)?;
        if let Entry::Literal { value, .. } = right
            && ((is_shift && value >= bits.into()) || (is_division && value == 0))
        {
            return None;
        }
        self.push(Operation::Binary(op), bits);
        Some(())
    }

    fn resize(&mut self, to: u32, signed: bool) -> Option<()> {
        let from = self.pop(to)?;
        match from.cmp(&to) {
            std::cmp::Ordering::Equal => self.stack.push(Entry::Sized(to)),
            std::cmp::Ordering::Greater => self.push(Operation::Truncate(to as u8), to),
            _ if signed => self.push(Operation::SignExtend(to as u8), to),
            _ => self.push(Operation::ZeroExtend(to as u8), to),
        }
        Some(())
    }

    /// LLVM may have put a wider value in the place of one of `from` bits, but not a narrower one.
    fn cast(&mut self, from: u64, to: u64, signed: bool) -> Option<()> {
        let from = width(from)?;
        if matches!(*self.stack.last()?, Entry::Sized(own) if own < from) {
            return None;
        }
        self.resize(from, signed)?;
        self.resize(width(to)?, signed)
    }

    fn load(&mut self, bits: u32) -> Option<()> {
        let pointer = self.setting.pointer_bits;
        (self.pop(pointer)? == pointer).then(|| self.push(Operation::Load(bits as u8), bits))
    }

    /// A value that is narrower than its variable leaves the upper bits in doubt, unless it is a
    /// truth value.
    fn finish(mut self, yields: Yield) -> Option<Expression> {
        let is_sound = match (yields, self.setting.size) {
            (Yield::Address, _) => {
                self.pop(self.setting.pointer_bits)? == self.setting.pointer_bits
            }
            (Yield::Value, size) => {
                let bits = self.pop(size.and_then(width).unwrap_or(64))?;
                bits == 1 || size.is_none_or(|size| size <= bits.into())
            }
        };
        (is_sound && self.stack.is_empty()).then(|| Expression::new(&self.operations, yields))
    }
}

/// A width that an expression can compute at.
fn width(bits: u64) -> Option<u32> {
    (1..=64).contains(&bits).then_some(bits as u32)
}
