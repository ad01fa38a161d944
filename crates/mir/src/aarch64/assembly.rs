//! The registers that inline assembly names.

use super::isa::{Function, Inst, Register, Registers};
use crate::ir::{Assembly, Operand};
use crate::{Error, Result};

/// The registers among its clobbers. The others, such as `memory` and `cc`, are assumed anyway.
pub fn clobbers(assembly: &Assembly) -> Registers {
    let named = assembly.clobbers.iter().filter_map(|name| Register::named(name));
    named.collect::<Registers>() - Register::SP
}

/// Fails if no allocator could give the operands of `inst` their registers.
pub fn check_satisfiable(function: &Function, inst: &Inst, clobbers: Registers) -> Result<()> {
    let fit = |operands: &[Operand], taken: Registers| {
        let dictated = Registers::of(operands);
        let free = Registers::ALLOCATABLE - Register::BASE - taken - dictated;
        let chosen = operands.iter().filter(|operand| operand.place.is_none());
        let floats = chosen.clone().filter(|x| function.values.ty(x.value).is_float()).count();
        let integers = chosen.count() - floats;
        dictated.count() + floats + integers == operands.len()
            && floats <= (free & Registers::FLOAT).count()
            && integers <= (free - Registers::FLOAT).count()
    };
    if fit(inst.results(), clobbers) && fit(inst.args(), Registers::NONE) {
        return Ok(());
    }
    Err(Error::unsupported("inline assembly whose operands cannot all have their registers"))
}
