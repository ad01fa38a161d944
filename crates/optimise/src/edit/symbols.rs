//! What becomes of the records that name a symbol which goes.

use varloc_mir::generic::Function;
use varloc_mir::ir::{Record, Symbol, Values};

use crate::analysis::symbols_in;

/// The symbols whose addresses a record names.
pub fn named_by(values: &Values, record: &Record) -> impl Iterator<Item = Symbol> {
    record.operands().iter().flat_map(|&operand| symbols_in(values, operand))
}

/// Takes its value from each record that names a symbol which `is_lost`.
pub fn forget_symbols(function: &mut Function, is_lost: impl Fn(Symbol) -> bool) {
    let Function { blocks, values, .. } = function;
    for record in blocks.values_mut().flat_map(|block| &mut block.records) {
        if named_by(values, record).any(&is_lost)
            && let Some(assignment) = record.assignment_mut()
        {
            assignment.description = None;
        }
    }
}
