//! Inline assembly in finished code, which only has room for it.

use cranelift_entity::EntityRef;
use varloc_source::SiteId;

use crate::ir::{AssemblyId, Function, Inst, Placeholder, Symbol};
use crate::{Error, Result};

/// One statement of inline assembly, ready for the assembler.
#[derive(Clone, Debug)]
pub struct Statement {
    pub function: Symbol,
    pub assembly: AssemblyId,
    /// Where it starts in the function's code.
    pub offset: u32,
    /// The size in bytes that the code around it counts on.
    pub size: u32,
    pub text: String,
    /// Whether the text has more than comments.
    pub has_code: bool,
    /// As in [`Assembly::features`](crate::ir::Assembly::features).
    pub features: String,
    pub site: Option<SiteId>,
}

impl Statement {
    /// The statement for `inst`, which `earlier` ones precede, with `size` bytes at `offset`. `spell`
    /// gives the text for an operand's number and its modifier.
    pub(crate) fn new<Op>(
        function: &Function<Op>,
        (inst, id): (&Inst<Op>, AssemblyId),
        earlier: usize,
        (offset, size): (u32, u32),
        spell: impl Fn(usize, &str) -> Result<String>,
    ) -> Result<Self> {
        let assembly = &function.assemblies[id];
        let text = assembly.fill(|placeholder| match placeholder {
            Placeholder::Operand(number, modifier) => spell(number, modifier),
            Placeholder::Unique => Ok(pair(function.symbol.index(), earlier).to_string()),
            Placeholder::Dollar => Ok("$".into()),
            Placeholder::Label(_) => Err(Error::invalid("assembly names a label after selection")),
        })?;
        Ok(Statement {
            function: function.symbol,
            assembly: id,
            offset,
            size,
            text,
            has_code: assembly.has_code(),
            features: assembly.features.clone(),
            site: inst.from.site.expand(),
        })
    }
}

/// Cantor's number for a pair, which no other pair has.
fn pair(a: usize, b: usize) -> u64 {
    let sum = a as u64 + b as u64;
    sum * (sum + 1) / 2 + b as u64
}
