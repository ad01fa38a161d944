//! Debug records, and what their expressions mean in the IR.

use std::cmp::Ordering;
use std::ops::Range;

use super::Module;
use super::text::{Operand, applied, field, unquote};
use crate::bits;

/// A `#dbg_value`, `#dbg_declare` or `#dbg_assign`.
pub struct Record<'a> {
    /// Which of them it is.
    pub kind: RecordKind<'a>,
    /// The operands of its expression.
    pub operands: Vec<Operand<'a>>,
    /// What it says of the variable.
    pub expression: Expression,
    /// Its `!DILocalVariable`.
    pub variable: &'a str,
    location: &'a str,
}

/// The kinds of [`Record`].
pub enum RecordKind<'a> {
    /// The variable now has this value.
    Value,
    /// The variable always lives at this address.
    Declare,
    /// The variable now has this value, and a store with the same `id` puts it in its home.
    Assign {
        /// The `!DIAssignID`.
        id: &'a str,
        /// Where the store goes.
        address: Operand<'a>,
        /// Applied to `address`.
        address_expression: Expression,
    },
}

/// What both the IR and the DWARF know of a variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VariableKey {
    /// Its name.
    pub name: String,
    /// The line that declares it.
    pub line: u64,
    /// The line and column of each inlined call that it is in, outermost first.
    pub inlined_at: Vec<(u64, u64)>,
}

/// A `!DIExpression`.
#[derive(Clone, Debug, Default)]
pub struct Expression {
    /// Without the fragment and `DW_OP_stack_value`.
    pub ops: Vec<Op>,
    /// Whether it ends in `DW_OP_stack_value`.
    pub is_value: bool,
    /// The bits of the variable that it describes, if not all.
    pub fragment: Option<Range<u64>>,
}

/// An operation of an [`Expression`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Pushes an operand.
    Argument(usize),
    /// Pushes a number, which was signed or not in the instruction that it comes from.
    Constant(i128, bool),
    /// To this width and signedness.
    Convert(u32, bool),
    /// Loads from memory.
    Deref,
    /// Flips every bit.
    Not,
    /// The DWARF operator that LLVM writes for an instruction with two operands.
    Binary(gimli::DwOp),
    /// Any other.
    Unknown,
}

const BINARY: [gimli::DwOp; 17] = {
    use gimli::*;
    [
        DW_OP_plus,
        DW_OP_minus,
        DW_OP_mul,
        DW_OP_div,
        DW_OP_mod,
        DW_OP_and,
        DW_OP_or,
        DW_OP_xor,
        DW_OP_shl,
        DW_OP_shr,
        DW_OP_shra,
        DW_OP_eq,
        DW_OP_ne,
        DW_OP_lt,
        DW_OP_le,
        DW_OP_gt,
        DW_OP_ge,
    ]
};

impl<'a> Record<'a> {
    /// `None` for any other line.
    pub fn parse(line: &'a str) -> Option<Record<'a>> {
        let (name, items) = applied(line.strip_prefix("#dbg_")?)?;
        let kind = match (name, &items[..]) {
            ("value", [_, _, _, _]) => RecordKind::Value,
            ("declare", [_, _, _, _]) => RecordKind::Declare,
            ("assign", [_, _, _, id, address, expression, _]) => RecordKind::Assign {
                id,
                address: Operand::parse(address).unwrap_or(Operand { ty: "ptr", value: "poison" }),
                address_expression: Expression::parse(expression)?,
            },
            _ => return None,
        };
        let operands = match applied(items[0]) {
            Some(("!DIArgList", operands)) => operands,
            _ => vec![items[0]],
        };
        Some(Record {
            kind,
            operands: operands.into_iter().filter_map(Operand::parse).collect(),
            expression: Expression::parse(items[2])?,
            variable: items[1],
            location: items[items.len() - 1],
        })
    }

    /// Whether it says that the value is lost.
    pub fn is_kill(&self) -> bool {
        let nothing = self.operands.is_empty() && self.expression.ops.is_empty();
        nothing || self.operands.iter().any(Operand::is_undefined)
    }

    /// The names of the variable's node and of its inlined call's, which identify it in the IR.
    pub fn identity(&self, module: &Module<'a>) -> (&'a str, Option<&'a str>) {
        (self.variable, module.node(self.location).and_then(|node| field(&node, "inlinedAt")))
    }

    /// How to find the variable in the DWARF.
    pub fn key(&self, module: &Module<'a>) -> VariableKey {
        let number =
            |node: &[&str], name| field(node, name).and_then(|n| n.parse().ok()).unwrap_or(0);
        let mut inlined_at = Vec::new();
        let mut call = self.identity(module).1;
        while let Some(node) = call.and_then(|name| module.node(name)) {
            inlined_at.insert(0, (number(&node, "line"), number(&node, "column")));
            call = field(&node, "inlinedAt");
        }
        let node = module.node(self.variable).unwrap_or_default();
        let name = field(&node, "name").map(unquote).unwrap_or_default();
        VariableKey { name, line: number(&node, "line"), inlined_at }
    }
}

/// An integer as the instruction that was salvaged had it.
#[derive(Clone, Copy)]
struct Integer {
    bits: u128,
    /// `None` for a constant, which has the width of whatever it meets.
    width: Option<u32>,
    /// Known for a constant and for the source of a conversion.
    signed: Option<bool>,
}

impl Expression {
    fn parse(text: &str) -> Option<Expression> {
        let mut expression = Expression::default();
        let mut items = applied(text)?.1.into_iter();
        while let Some(name) = items.next() {
            let mut number = || items.next()?.parse::<u64>().ok();
            let op = match name.trim_start_matches("DW_OP_") {
                "stack_value" => {
                    expression.is_value = true;
                    continue;
                }
                "LLVM_fragment" => {
                    let start = number()?;
                    expression.fragment = Some(start..start.saturating_add(number()?));
                    continue;
                }
                "plus_uconst" => {
                    expression.ops.push(Op::Constant(number()?.into(), false));
                    Op::Binary(gimli::DW_OP_plus)
                }
                "LLVM_arg" => Op::Argument(number()? as usize),
                "constu" => Op::Constant(number()?.into(), false),
                "consts" => Op::Constant(number()?.cast_signed().into(), true),
                "lit0" => Op::Constant(0, false),
                "LLVM_convert" => Op::Convert(number()? as u32, items.next()? == "DW_ATE_signed"),
                "deref" => Op::Deref,
                "not" => Op::Not,
                _ => BINARY
                    .into_iter()
                    .find(|op| op.static_string() == Some(name))
                    .map_or(Op::Unknown, Op::Binary),
            };
            expression.ops.push(op);
        }
        Some(expression)
    }

    /// The constant that these operations add to their operand, if that is all they do.
    pub fn offset(ops: &[Op]) -> Option<i64> {
        ops.chunks(2).try_fold(0i64, |sum, pair| match *pair {
            [Op::Constant(n, _), Op::Binary(gimli::DW_OP_plus)] => Some(sum.wrapping_add(n as i64)),
            [Op::Constant(n, _), Op::Binary(gimli::DW_OP_minus)] => {
                Some(sum.wrapping_sub(n as i64))
            }
            _ => None,
        })
    }

    /// The value and width that the salvaged instructions would have computed from operands of
    /// these values and widths. `None` if it is poison, or if the expression no longer says.
    pub fn evaluate(&self, operands: &[(u128, u32)]) -> Option<(u128, u32)> {
        let operand = |index: usize| {
            let &(bits, width) = operands.get(index)?;
            Some(Integer { bits: bits & bits::mask(width), width: Some(width), signed: None })
        };
        let mut stack = Vec::new();
        if !self.ops.iter().any(|op| matches!(op, Op::Argument(_))) {
            stack.extend(operand(0));
        }
        for &op in &self.ops {
            let pushed = match op {
                Op::Argument(index) => operand(index)?,
                Op::Constant(value, signed) => {
                    Integer { bits: value.cast_unsigned(), width: None, signed: Some(signed) }
                }
                Op::Convert(width @ 1..=128, signed) => {
                    let bits = stack.pop()?.at_width(width)?;
                    Integer { bits, width: Some(width), signed: Some(signed) }
                }
                Op::Not => {
                    let ones = Integer { bits: u128::MAX, width: None, signed: None };
                    stack.pop()?.binary(gimli::DW_OP_xor, ones)?
                }
                Op::Binary(code) => {
                    let right = stack.pop()?;
                    stack.pop()?.binary(code, right)?
                }
                Op::Convert(..) | Op::Deref | Op::Unknown => return None,
            };
            stack.push(pushed);
        }
        let result = stack.pop()?;
        let width = result.width.unwrap_or(64);
        Some((result.at_width(width)?, width))
    }
}

impl Integer {
    /// `None` if that needs a signedness which nothing gives.
    fn at_width(self, width: u32) -> Option<u128> {
        let from = self.width.unwrap_or(128);
        let extended = bits::signed(self.bits, from).cast_unsigned();
        let sign_matters = width > from && extended != self.bits;
        Some(if sign_matters && self.signed? { extended } else { self.bits } & bits::mask(width))
    }

    /// LLVM writes `div` and `mod` only for `sdiv` and `srem`.
    fn binary(self, code: gimli::DwOp, right: Integer) -> Option<Integer> {
        let width = self.width.max(right.width).unwrap_or(64);
        let (a, b) = (self.at_width(width)?, right.at_width(width)?);
        let (signed_a, signed_b) = (bits::signed(a, width), bits::signed(b, width));
        let count = || (b < width.into()).then_some(b as u32);
        let compare = |holds: fn(Ordering) -> bool| {
            let (as_signed, as_unsigned) = (holds(signed_a.cmp(&signed_b)), holds(a.cmp(&b)));
            // Only the operator that pushed a constant still tells which comparison this was.
            let signed = right.signed.filter(|_| right.width.is_none());
            let holds = if as_signed == as_unsigned || signed? { as_signed } else { as_unsigned };
            Some(Integer { bits: holds.into(), width: Some(1), signed: None })
        };
        let bits = match code {
            gimli::DW_OP_plus => a.wrapping_add(b),
            gimli::DW_OP_minus => a.wrapping_sub(b),
            gimli::DW_OP_mul => a.wrapping_mul(b),
            gimli::DW_OP_div => signed_a.checked_div(signed_b)?.cast_unsigned(),
            gimli::DW_OP_mod => signed_a.checked_rem(signed_b)?.cast_unsigned(),
            gimli::DW_OP_and => a & b,
            gimli::DW_OP_or => a | b,
            gimli::DW_OP_xor => a ^ b,
            gimli::DW_OP_shl => a << count()?,
            gimli::DW_OP_shr => a >> count()?,
            gimli::DW_OP_shra => (signed_a >> count()?).cast_unsigned(),
            gimli::DW_OP_eq => return compare(Ordering::is_eq),
            gimli::DW_OP_ne => return compare(Ordering::is_ne),
            gimli::DW_OP_lt => return compare(Ordering::is_lt),
            gimli::DW_OP_le => return compare(Ordering::is_le),
            gimli::DW_OP_gt => return compare(Ordering::is_gt),
            _ => return compare(Ordering::is_ge),
        };
        Some(Integer { bits: bits & bits::mask(width), width: Some(width), signed: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUS_20: (u128, u32) = (0xffff_ffec, 32);

    fn evaluate(ops: &str, operands: &[(u128, u32)]) -> Option<(u128, u32)> {
        Expression::parse(&format!("!DIExpression({ops})")).unwrap().evaluate(operands)
    }

    #[test]
    fn arithmetic_is_at_the_width_of_the_operand() {
        assert_eq!(evaluate("DW_OP_constu, 2, DW_OP_shra", &[MINUS_20]), Some((0xffff_fffb, 32)));
        assert_eq!(evaluate("DW_OP_plus_uconst, 21", &[MINUS_20]), Some((1, 32)));
        let minus_100 = "DW_OP_constu, 18446744073709551516, DW_OP_eq";
        assert_eq!(evaluate(minus_100, &[(156, 8)]), Some((1, 1)));
        assert_eq!(evaluate("DW_OP_constu, 32, DW_OP_shl", &[MINUS_20]), None);
    }

    #[test]
    fn a_conversion_extends_as_its_source_says() {
        let extend =
            |sign| format!("DW_OP_LLVM_convert, 32, {sign}, DW_OP_LLVM_convert, 64, {sign}");
        assert_eq!(
            evaluate(&extend("DW_ATE_signed"), &[MINUS_20]),
            Some((0xffff_ffff_ffff_ffec, 64))
        );
        assert_eq!(evaluate(&extend("DW_ATE_unsigned"), &[MINUS_20]), Some((0xffff_ffec, 64)));
    }

    #[test]
    fn a_comparison_is_unknown_only_where_its_lost_signedness_matters() {
        let less = "DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_lt";
        assert_eq!(evaluate(less, &[MINUS_20, (3, 32)]), None);
        assert_eq!(evaluate(less, &[(2, 32), (3, 32)]), Some((1, 1)));
        assert_eq!(evaluate("DW_OP_consts, 3, DW_OP_lt", &[MINUS_20]), Some((1, 1)));
        assert_eq!(evaluate("DW_OP_constu, 3, DW_OP_lt", &[MINUS_20]), Some((0, 1)));
    }
}
