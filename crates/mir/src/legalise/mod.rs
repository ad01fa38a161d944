//! The passes that bring generic MIR down to what both targets can select.
//!
//! Each target lists them, in this order, with its own in between.

mod alignment;
mod combine;
mod dead_code;
mod derive;
mod floats;
mod flow;
mod half;
mod huge;
mod integers;
mod memory;
mod operations;
mod parameters;
mod quad;
mod switches;
pub mod vectors;

pub(crate) use integers::{legal_signature, registers};

use crate::generic::Op;
use crate::ir::Opcode;
use crate::pass::Pass;

pub const SIMPLIFY_FLOW: Pass<Op> = Pass { name: "simplify-flow", run: flow::run };
pub const MERGE_PARAMETERS: Pass<Op> = Pass { name: "merge-parameters", run: parameters::run };
pub const EXPAND_OPERATIONS: Pass<Op> = Pass { name: "expand-operations", run: operations::run };
pub const LOWER_SWITCHES: Pass<Op> = Pass { name: "lower-switches", run: switches::run };
pub const EXPAND_MEMORY: Pass<Op> = Pass { name: "expand-memory", run: memory::run };
pub const ALIGN_ACCESSES: Pass<Op> = Pass { name: "align-accesses", run: alignment::run };
pub const LEGALISE_INTEGERS: Pass<Op> = Pass { name: "legalise-integers", run: integers::run };
pub const COMBINE: Pass<Op> = Pass { name: "combine", run: combine::run };
pub const DERIVE: Pass<Op> = Pass { name: "derive", run: derive::run };

/// This one serves any instruction set, for as long as the function is in SSA form.
pub const fn remove_dead_code<Op: Opcode>() -> Pass<Op> {
    Pass { name: "remove-dead-code", run: dead_code::run }
}
