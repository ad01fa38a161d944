//! A DWARF location as a programmer would write it: `in x19`, `at frame + 8`, `= local 2 - 1`.

use gimli::{AArch64, Operation, Register};
use varloc_binary::Slice;

use crate::terminal::label;
use crate::variables::Expression;

/// The most characters in an expression. A longer one loses its middle.
const WIDTH: usize = 72;

pub(super) fn location(expression: Expression<'_>) -> String {
    let operations = match expression {
        Expression::Constant(Some(value)) => return format!("= {}", number(value)),
        Expression::Constant(None) => return "= a constant".into(),
        Expression::Operations(..) => expression.operations().unwrap_or_default(),
    };
    let pieces =
        operations.split_inclusive(|operation| matches!(operation, Operation::Piece { .. }));
    let piece = |piece: &[Operation<Slice<'_>>]| match piece {
        [Operation::Piece { .. }] => "missing".into(),
        [source @ .., Operation::Piece { .. }] | source => {
            whole(source, expression).unwrap_or_else(|| "= an expression".into())
        }
    };
    match operations.last() {
        Some(Operation::Piece { .. }) => {
            format!("{{{}}}", pieces.map(piece).collect::<Vec<_>>().join(", "))
        }
        _ => piece(&operations),
    }
}

fn whole(operations: &[Operation<Slice<'_>>], expression: Expression<'_>) -> Option<String> {
    use Operation::*;
    let (word, operations) = match operations {
        [Register { .. }] => ("in", operations),
        [WasmLocal { .. } | WasmStack { .. } | WasmGlobal { .. }, StackValue] => {
            ("in", &operations[..1])
        }
        [value @ .., StackValue] => ("=", value),
        address => ("at", address),
    };
    Some(format!("{word} {}", evaluate(operations, expression)?.text))
}

/// An entry of DWARF's stack.
#[derive(Clone)]
struct Term {
    text: String,
    is_compound: bool,
}

impl Term {
    fn simple(text: impl Into<String>) -> Self {
        Term { text: text.into(), is_compound: false }
    }

    fn binary(self, operator: &str, right: Term) -> Self {
        let bracket =
            |term: Term| if term.is_compound { format!("({})", term.text) } else { term.text };
        let text = format!("{} {operator} {}", bracket(self), bracket(right));
        Term { text: label(&text, WIDTH), is_compound: true }
    }

    fn plus(self, offset: i128) -> Self {
        match offset {
            0 => self,
            _ => {
                self.binary(if offset < 0 { "-" } else { "+" }, Term::simple(number(offset.abs())))
            }
        }
    }
}

/// `within` is the expression that `operations` are part of.
fn evaluate(operations: &[Operation<Slice<'_>>], within: Expression<'_>) -> Option<Term> {
    use Operation::*;
    let mut stack = Vec::<Term>::new();
    for operation in operations {
        let term = match *operation {
            Register { register } => register_name(register),
            RegisterOffset { register, offset, .. } => register_name(register).plus(offset.into()),
            FrameOffset { offset } => Term::simple("frame").plus(offset.into()),
            WasmLocal { index } => Term::simple(format!("local {index}")),
            WasmGlobal { index } => Term::simple(format!("global {index}")),
            WasmStack { index } => Term::simple(format!("stack {index}")),
            UnsignedConstant { value } => Term::simple(number(value.into())),
            SignedConstant { value } => Term::simple(number(value.into())),
            Address { .. } => Term::simple("&global"),
            EntryValue { expression } => {
                let Expression::Operations(_, encoding) = within else { return None };
                let inner = Expression::Operations(expression, encoding).operations().ok()?;
                Term::simple(format!("entry({})", evaluate(&inner, within)?.text))
            }
            PlusConstant { value } => stack.pop()?.plus(value.into()),
            Deref { .. } => Term::simple(format!("[{}]", stack.pop()?.text)),
            Convert { .. } => match stack.pop()? {
                term if !term.is_compound && term.text.starts_with("cast(") => term,
                term => Term::simple(format!("cast({})", term.text)),
            },
            Pick { index } => stack.iter().nth_back(index.into())?.clone(),
            Swap => stack.remove(stack.len().checked_sub(2)?),
            Drop => {
                stack.pop()?;
                continue;
            }
            _ => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                left.binary(operator(operation)?, right)
            }
        };
        stack.push(term);
    }
    stack.pop()
}

fn operator(operation: &Operation<Slice<'_>>) -> Option<&'static str> {
    use Operation::*;
    Some(match operation {
        Plus => "+",
        Minus => "-",
        Mul => "*",
        Div => "/",
        Mod => "%",
        And => "&",
        Or => "|",
        Xor => "^",
        Shl => "<<",
        Shr => ">>",
        Shra => ">>s",
        Eq => "==",
        Ne => "!=",
        Lt => "<",
        Le => "<=",
        Gt => ">",
        Ge => ">=",
        _ => return None,
    })
}

fn register_name(register: Register) -> Term {
    Term::simple(AArch64::register_name(register).unwrap_or("?").to_lowercase())
}

/// Large numbers are mostly masks, or the bits of something signed or floating.
fn number(value: i128) -> String {
    if value < 0xffff { value.to_string() } else { format!("{value:#x}") }
}
