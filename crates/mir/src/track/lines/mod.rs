//! The rows of a function's line table.
//!
//! A function that has been through the optimiser has its stops `recorded`. In any other they are
//! `inferred` from the lines of its instructions. Either way, `copies` then finds the stops that a
//! breakpoint would miss.

mod copies;
mod inferred;
mod recorded;

use varloc_emit::Row;

use super::stops::Stops;
use super::{Code, Stoppable};
use crate::ir::{Attribute, Block};

/// Rows, each with its block. They are found in the order of the flow, and then sorted by address.
type Table = Vec<(Block, Row)>;

pub fn rows<Op: Stoppable>(code: &Code<'_, Op>, stops: &Stops) -> Vec<Row> {
    let mut table = match code.function.has(Attribute::HasStatements) {
        true => recorded::table(code, stops),
        false => inferred::table(code),
    };
    table.sort_by_key(|(_, row)| row.offset);
    copies::mark(code, &mut table);
    // Whatever an encoder adds after the last instruction has no line.
    table.into_iter().map(|(_, row)| row).chain([Row::new(code.trace.end(), None)]).collect()
}
