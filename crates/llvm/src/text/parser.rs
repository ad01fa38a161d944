//! The state for the syntax that appears both in functions and outside them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Cursor;
use super::metadata::Index;
use crate::error::{Fault, Pos, Result};
use crate::model::{AttributeSet, ConstantId, GlobalId, Name, Tables, Ty};

/// What the names in a file stand for, other than those of a function's locals and blocks.
pub struct Names<'a> {
    pub types: FxHashMap<Name<'a>, Ty>,
    pub globals: FxHashMap<Name<'a>, GlobalId>,
    /// `attributes #N = { … }`
    pub groups: FxHashMap<u32, AttributeSet>,
    /// The comdats that a linker must not deduplicate.
    pub kept_comdats: FxHashSet<Name<'a>>,
    pub metadata: Index<'a>,
}

/// A `blockaddress` whose block has only a name yet.
pub struct BlockAddress<'a> {
    pub constant: ConstantId,
    pub function: GlobalId,
    pub label: Name<'a>,
    pub pos: Pos,
}

/// Reads types, constants and attributes into the tables of a module or a function.
pub struct Parser<'p, 'a> {
    pub text: &'p mut Cursor<'a>,
    pub tables: &'p mut Tables<'a>,
    pub names: &'p Names<'a>,
    pub block_addresses: &'p mut Vec<BlockAddress<'a>>,
}

impl Parser<'_, '_> {
    /// Reads `@name`.
    pub fn global(&mut self) -> Result<GlobalId> {
        let start = self.text.pos();
        let name = self.text.name(b'@')?;
        self.names.globals.get(&name).copied().ok_or_else(|| {
            let name = name.shown('@');
            Fault::malformed(start, format!("{name} is not declared; is the file truncated?"))
        })
    }
}
