//! The passes, in the order that they run.

use crate::pass::{Pass, Step};
use crate::{
    dead_code, edit, flow, library, loops, promote, queries, records, simplify, statements,
};

/// What each function goes through as soon as it is read.
pub const FIRST: &[Step] =
    &[Step::Always(&[MARK_STATEMENTS, MERGE_BLOCKS]), Step::Run(&[PROMOTE_LOCALS, COMPACT])];

/// What follows `inline`. A function has been through this before it is inlined itself.
pub const MAIN: &[Step] = &[
    Step::Always(&[MERGE_BLOCKS]),
    Step::Run(&[PROMOTE_LOCALS]),
    Step::IfChanged { passes: &[THREAD_JUMPS], then: &[MERGE_BLOCKS] },
    Step::Run(&[SIMPLIFY, REMOVE_UNUSED_VALUES]),
    Step::IfChanged { passes: &[ANSWER_QUERIES], then: CLEAN_UP },
    Step::WhileWorthwhile {
        passes: &[LIBRARY_CALLS, THREAD_JUMPS, REMOVE_EMPTY_BRANCHES, PROMOTE_LOCALS],
        then: CLEAN_UP,
    },
    Step::Run(&[MERGE_BLOCKS, PRUNE_RECORDS, COMPACT]),
];

const CLEAN_UP: &[Pass] = &[MERGE_BLOCKS, SIMPLIFY, REMOVE_UNUSED_VALUES];

/// What only the functions that stay go through. These passes would hide things from those above.
pub const LAST: &[Step] = &[
    Step::IfChanged {
        passes: &[SETTLE_QUERIES],
        then: &[SIMPLIFY, LIBRARY_CALLS, MERGE_BLOCKS, PROMOTE_LOCALS, SIMPLIFY],
    },
    Step::Always(&[SETTLE_QUERIES]),
    Step::WhileChanged {
        passes: &[UNROLL_LOOPS],
        then: &[MERGE_BLOCKS, SIMPLIFY, REMOVE_UNUSED_VALUES, PROMOTE_LOCALS, SIMPLIFY],
    },
    Step::IfChanged { passes: &[ROTATE_LOOPS], then: &[MERGE_BLOCKS] },
    Step::Run(&[HOIST_INVARIANTS]),
    Step::IfChanged { passes: &[FORM_SELECTS], then: &[MERGE_BLOCKS, FORM_SELECTS, MERGE_BLOCKS] },
    Step::IfAnyChanged(&[SIMPLIFY]),
    Step::Run(&[REMOVE_UNUSED_VALUES, SCHEDULE_VECTORS, COMPACT]),
];

const MARK_STATEMENTS: Pass = Pass { name: "mark-statements", run: statements::run };
const MERGE_BLOCKS: Pass = Pass { name: "merge-blocks", run: flow::merge::run };
const PROMOTE_LOCALS: Pass = Pass { name: "promote-locals", run: promote::run };
const SIMPLIFY: Pass = Pass { name: "simplify", run: simplify::run };
const REMOVE_UNUSED_VALUES: Pass = Pass { name: "remove-unused-values", run: dead_code::run };
const ANSWER_QUERIES: Pass = Pass { name: "answer-queries", run: queries::answer };
const SETTLE_QUERIES: Pass = Pass { name: "settle-queries", run: queries::settle };
const LIBRARY_CALLS: Pass = Pass { name: "library-calls", run: library::run };
const THREAD_JUMPS: Pass = Pass { name: "thread-jumps", run: flow::threading::run };
const REMOVE_EMPTY_BRANCHES: Pass =
    Pass { name: "remove-empty-branches", run: flow::selects::remove_empty };
const FORM_SELECTS: Pass = Pass { name: "form-selects", run: flow::selects::form };
const UNROLL_LOOPS: Pass = Pass { name: "unroll-loops", run: loops::unroll::run };
const ROTATE_LOOPS: Pass = Pass { name: "rotate-loops", run: loops::rotate::run };
const HOIST_INVARIANTS: Pass = Pass { name: "hoist-invariants", run: loops::hoist::run };
const SCHEDULE_VECTORS: Pass = Pass { name: "schedule-vectors", run: loops::schedule::run };
const PRUNE_RECORDS: Pass = Pass { name: "prune-records", run: records::run };
const COMPACT: Pass = Pass { name: "compact", run: edit::compact };

// These two need more than one function, so the manager runs them itself.
pub const INLINE: &str = "inline";
pub const REMOVE_DEAD_FUNCTIONS: &str = "remove-dead-functions";

pub fn passes() -> impl Iterator<Item = &'static Pass> {
    [FIRST, MAIN, LAST].into_iter().flatten().flat_map(Step::passes)
}

/// The names that [`Optimiser::run_alone`](crate::Optimiser::run_alone) takes. Some come more than once.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    passes().map(|pass| pass.name).chain([INLINE, REMOVE_DEAD_FUNCTIONS])
}
