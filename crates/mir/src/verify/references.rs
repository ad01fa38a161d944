//! wasm's references, and the globals and tables that hold them.

use crate::Result;
use crate::generic::Op;
use crate::ir::{Definition, Module, Symbol, Type};

/// Whether the operation deals with those.
pub fn is_concerned(op: Op, args: &[Type], results: &[Type]) -> bool {
    match op {
        Op::GetGlobal { .. }
        | Op::SetGlobal { .. }
        | Op::TableAccess { .. }
        | Op::TableCopy { .. } => true,
        Op::NullReference | Op::IsNull => true,
        Op::Call { .. } | Op::Return | Op::Keep => false,
        _ => args.iter().chain(results).any(|ty| ty.is_reference()),
    }
}

/// Checks an operation that [does](is_concerned). `truth` is the type of a comparison's result.
pub fn verify(module: &Module, op: Op, args: &[Type], results: &[Type], truth: Type) -> Result<()> {
    let global = |symbol: Symbol| match module.symbols[symbol].definition {
        Definition::Global(variable) => Some(variable.ty),
        _ => None,
    };
    let element = |symbol: Symbol| match module.symbols[symbol].definition {
        Definition::Table(variable) => Some(variable.ty),
        _ => None,
    };
    let fits = match (op, args, results) {
        (Op::GetGlobal { global: symbol }, [], &[ty])
        | (Op::SetGlobal { global: symbol }, &[ty], []) => global(symbol) == Some(ty),
        (Op::TableAccess { access, table }, ..) => element(table).is_some_and(|element| {
            let (wanted, result) = access.types(element);
            wanted == args && result.as_slice() == results
        }),
        (Op::TableCopy { to, from }, [Type::I32, Type::I32, Type::I32], []) => {
            element(to).is_some() && element(to) == element(from)
        }
        (Op::NullReference, [], [ty]) | (Op::IsNull, [ty], [Type::I32]) => ty.is_reference(),
        (Op::Select, &[condition, a, b], &[c]) => condition == truth && a == b && b == c,
        _ => false,
    };
    require!(fits, "its operands do not fit it, or its symbol is of another kind");
    Ok(())
}
