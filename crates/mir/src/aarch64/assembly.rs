//! The registers that inline assembly names.

use super::isa::{Register, Registers};
use crate::ir::Assembly;

/// The registers among its clobbers. The others, such as `memory` and `cc`, are assumed anyway.
pub fn clobbers(assembly: &Assembly) -> Registers {
    let named = assembly.clobbers.iter().filter_map(|name| Register::named(name));
    named.collect::<Registers>() - Register::SP
}
