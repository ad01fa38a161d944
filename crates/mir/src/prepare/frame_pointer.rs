//! `choose-frame-pointer`: gives a frame pointer to a function that wants one unless it is a leaf.
//!
//! It needs to follow the passes that add calls on the input's behalf. It leaves no
//! `frame-pointer-non-leaf`.
//!
//! ```text
//! { attributes=[frame-pointer-non-leaf]     =>    { frame-pointer
//!     call () @g                                      call () @g
//! ```

use crate::Result;
use crate::generic::{Function, Op};
use crate::ir::Attribute;
use crate::pass::Context;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    if function.take_attribute(Attribute::FramePointerUnlessLeaf) {
        let has_calls = function.insts().any(|inst| matches!(inst.op, Op::Call { .. }));
        function.frame.keeps_pointer |= has_calls;
    }
    Ok(())
}
