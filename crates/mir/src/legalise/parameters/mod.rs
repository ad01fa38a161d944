//! `merge-parameters`: keeps block parameters from costing a copy on every edge.
//!
//! First it removes those that `-Og` added and that are [`equal`] to another value. Then, at every
//! level, it [`hoist`]s the copies that many edges would each make.

mod equal;
mod hoist;

use crate::Result;
use crate::analysis::is_crowded;
use crate::generic::Function;
use crate::pass::{Context, Level};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if cx.options.level == Level::Debuggable {
        equal::merge(function);
    }
    if is_crowded(function) {
        hoist::run(cx, function);
    }
    Ok(())
}
