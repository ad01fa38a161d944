//! What a pass of the optimiser is, and what it may know besides its function.

use std::ops::Deref;

use varloc_mir::generic::{CallKind, Function, Op};
use varloc_mir::ir::Traits;
use varloc_mir::pass;

use crate::analysis::Summaries;

/// A named step on one function. It cannot fail: what is too large for it, it leaves as it is.
pub struct Pass {
    pub name: &'static str,
    pub run: fn(&Context<'_>, &mut Function),
}

/// A part of a pipeline.
pub enum Step {
    /// These run even on a function that is not [optimisable](is_optimisable).
    Always(&'static [Pass]),
    Run(&'static [Pass]),
    /// Runs `passes`, and `then` if they have added or removed code.
    IfChanged {
        passes: &'static [Pass],
        then: &'static [Pass],
    },
    /// The same a few times over.
    WhileChanged {
        passes: &'static [Pass],
        then: &'static [Pass],
    },
    /// The same, but only for as long as `passes` change a fair share of the function.
    WhileWorthwhile {
        passes: &'static [Pass],
        then: &'static [Pass],
    },
    /// These run if any earlier step of the pipeline has added or removed code.
    IfAnyChanged(&'static [Pass]),
}

impl Step {
    pub fn passes(&self) -> impl Iterator<Item = &'static Pass> + use<> {
        let lists = match *self {
            Step::Always(passes) | Step::Run(passes) | Step::IfAnyChanged(passes) => [passes, &[]],
            Step::IfChanged { passes, then }
            | Step::WhileChanged { passes, then }
            | Step::WhileWorthwhile { passes, then } => [passes, then],
        };
        lists.into_iter().flatten()
    }
}

/// Whether a function may be changed beyond what it asks for. One that calls `setjmp` has edges that
/// its blocks don't show.
pub fn is_optimisable(function: &Function) -> bool {
    let hides_edges = |op| matches!(op, Op::Call { kind: CallKind::ReturnsTwice, .. } | Op::Table);
    !function.signature.traits.contains(Traits::NO_OPTIMISING)
        && !function.insts().any(|inst| hides_edges(inst.op))
}

/// The surroundings that the back end's passes have too, and the optimiser's own.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub shared: pass::Context<'a>,
    pub summaries: &'a Summaries,
}

impl<'a> Deref for Context<'a> {
    type Target = pass::Context<'a>;

    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}
