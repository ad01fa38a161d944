//! What the optimiser may copy within a function.

use varloc_mir::edit::Duplicates;
use varloc_mir::generic::{Function, Inst, Op};
use varloc_mir::ir::Traits;

/// Repairs may take time with the square of the number of blocks.
const MAX_BLOCKS: usize = 8192;

/// None if the function is too large.
pub fn start_copying(function: &Function) -> Option<Duplicates> {
    (function.layout.len() <= MAX_BLOCKS).then(Duplicates::default)
}

pub fn can_be_copied(function: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Call { signature, .. } => !function.signatures[signature]
            .traits
            .intersects(Traits::NO_DUPLICATING | Traits::CONVERGENT),
        Op::Assembly { assembly, .. } => function.assemblies[assembly].is_plain(),
        _ => true,
    }
}
