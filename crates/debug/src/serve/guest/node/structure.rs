//! How instructions shape a function.

use wasmparser::Operator;

/// Whether it starts a block.
pub fn opens(operator: &Operator<'_>) -> bool {
    matches!(
        operator,
        Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::Try { .. }
            | Operator::TryTable { .. }
    )
}

/// Whether it ends one arm of a block, and starts the next.
pub fn divides(operator: &Operator<'_>) -> bool {
    matches!(operator, Operator::Else | Operator::Catch { .. } | Operator::CatchAll)
}

/// Whether it ends a block or the function.
pub fn closes(operator: &Operator<'_>) -> bool {
    matches!(operator, Operator::End | Operator::Delegate { .. })
}

/// Whether the rest of its arm can't be reached.
pub fn leaves(operator: &Operator<'_>) -> bool {
    matches!(
        operator,
        Operator::Unreachable
            | Operator::Br { .. }
            | Operator::BrTable { .. }
            | Operator::Return
            | Operator::ReturnCall { .. }
            | Operator::ReturnCallIndirect { .. }
            | Operator::ReturnCallRef { .. }
            | Operator::Throw { .. }
            | Operator::ThrowRef
            | Operator::Rethrow { .. }
    )
}
