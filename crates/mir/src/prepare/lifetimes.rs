//! `drop-lifetimes`: deletes the lifetime markers, which no later pass has a use for.
//!
//! It needs nothing. After it, every slot lives for as long as the frame.
//!
//! ```text
//! lifetime-start &x
//! store i32 &x, 1      =>    store i32 &x, 1
//! lifetime-end &x
//! ```

use crate::Result;
use crate::generic::{Function, Op};
use crate::pass::Context;

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| !matches!(inst.op, Op::Lifetime { .. }));
    }
    Ok(())
}
