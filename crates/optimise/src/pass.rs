//! What a pass of the optimiser is, and what it may know besides its function.

use std::ops::Deref;

use varloc_mir::generic::Function;
use varloc_mir::pass;

/// A named step on one function. It cannot fail: what is too large for it, it leaves as it is.
pub struct Pass {
    pub name: &'static str,
    pub run: fn(&Context<'_>, &mut Function),
}

/// The surroundings that the back end's passes have too, and the optimiser's own.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub shared: pass::Context<'a>,
}

impl<'a> Deref for Context<'a> {
    type Target = pass::Context<'a>;

    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}
