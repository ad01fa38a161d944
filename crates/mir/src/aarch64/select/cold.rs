//! Finds the cold blocks, whose code and spills are kept off the other paths.
//!
//! An edge is cold if it leaves a cold block, or chooses an [unlikely](unlikely_blocks) block over
//! one that is not. A block is cold if every way into it is.

use crate::analysis::Cfg;
use crate::generic::{Function, unlikely_blocks};

pub fn mark(function: &mut Function, cfg: &Cfg) {
    let is_unlikely = unlikely_blocks(function, cfg);
    let mut is_warm = function.block_map::<bool>();
    is_warm[function.entry()] = true;
    for &block in cfg.order() {
        let data = &mut function.blocks[block];
        data.is_cold = !is_warm[block];
        let has_choice = data.successors().any(|next| !is_unlikely[next]);
        for next in data.successors().filter(|&next| !data.is_cold && data.pad() != Some(next)) {
            is_warm[next] |= !(has_choice && is_unlikely[next]);
        }
    }
}
