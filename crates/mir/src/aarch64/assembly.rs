//! What the passes know of inline assembly: the registers that it names, and its size.

use super::isa::{Register, Registers};
use crate::ir::Assembly;
use crate::{Error, Result};

/// The registers among its clobbers. The others, such as `memory` and `cc`, are assumed anyway.
pub fn clobbers(assembly: &Assembly) -> Registers {
    let named = assembly.clobbers.iter().filter_map(|name| Register::named(name));
    named.collect::<Registers>() - Register::SP
}

/// What the text calls `register`, in the view that `modifier` asks for.
pub fn view(register: Register, modifier: &str) -> Result<String> {
    let view = match (modifier, register.is_float()) {
        ("", false) => "x",
        ("", true) => "v",
        ("w" | "x", false) | ("b" | "h" | "s" | "d" | "q" | "z", true) => modifier,
        _ => {
            let message = format!("the modifier `{modifier}` on this operand of inline assembly");
            return Err(Error::unsupported(message));
        }
    };
    Ok(match register {
        Register::SP => if view == "w" { "wsp" } else { "sp" }.into(),
        Register::ZERO => format!("{view}zr"),
        _ => format!("{view}{}", register.number()),
    })
}

/// The bytes of its code. Until the assembler has measured them, this is a guess. A wrong one costs
/// another run of the assembler.
pub fn size(assembly: &Assembly) -> u32 {
    assembly.measured.unwrap_or_else(|| {
        let (mut words, mut is_elsewhere) = (0, false);
        for statement in Assembly::statements(&assembly.template) {
            match Assembly::split_labels(&statement).1.split_whitespace().next() {
                Some(".pushsection" | ".section" | ".subsection") => is_elsewhere = true,
                Some(".popsection" | ".previous") => is_elsewhere = false,
                Some(name)
                    if !name.starts_with('.') || matches!(name, ".inst" | ".long" | ".word") =>
                {
                    words += u32::from(!is_elsewhere);
                }
                _ => {}
            }
        }
        4 * words
    })
}

/// The room that it takes, in instructions. Data may leave a part of the last one to padding.
pub fn words(assembly: &Assembly) -> usize {
    size(assembly).div_ceil(4) as usize
}
