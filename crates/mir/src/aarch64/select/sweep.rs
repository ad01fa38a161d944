//! Deletes the instructions that selection absorbed into all their users.

use crate::aarch64::isa::Function;
use crate::ir::{Opcode, SideEffect};

/// Needs definitions to come before their uses in the layout, so that one walk back is enough.
pub fn sweep(function: &mut Function) {
    function.apply_replacements();
    let mut uses = function.use_counts();
    let mut is_live = Vec::new();
    for &block in function.layout.iter().rev() {
        let insts = &mut function.blocks[block].insts;
        let mut are_flags_read = false;
        for inst in insts.iter().rev() {
            let has_effect = match inst.op.is_comparison() {
                true => are_flags_read,
                false => inst.op.side_effect() == SideEffect::Writes,
            };
            let mut results = inst.results().iter().filter_map(|result| result.name());
            let stays = has_effect || results.any(|result| uses[result] > 0);
            if stays {
                are_flags_read = inst.op.reads_flags() || are_flags_read && !inst.op.writes_flags();
            } else {
                inst.args().iter().filter_map(|arg| arg.name()).for_each(|arg| uses[arg] -= 1);
            }
            is_live.push(stays);
        }
        insts.retain(|_| is_live.pop() == Some(true));
    }
}
