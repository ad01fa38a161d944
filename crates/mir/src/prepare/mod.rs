//! The passes that do what the input asked for, before anything is legalised.
//!
//! Each acts on a request that lowering has left in the function, and removes that request. So a
//! function without requests goes through them unchanged.

mod assignments;
mod complaints;
mod exits;
mod frame_pointer;
mod instruments;
mod lifetimes;
mod protector;
mod queries;
mod stale;

pub use complaints::{complaints, may_complain};
pub use instruments::can_instrument_with;
pub use protector::{PROTECTORS, declare_protector, is_protected};
pub use queries::unknown_answer;

use crate::generic::Op;
use crate::ir::{Attribute, Function};
use crate::pass::Pass;

pub const TRACK_ASSIGNMENTS: Pass<Op> = Pass { name: "track-assignments", run: assignments::run };
pub const HIDE_STALE_MEMORY: Pass<Op> = Pass { name: "hide-stale-memory", run: stale::run };
pub const DROP_LIFETIMES: Pass<Op> = Pass { name: "drop-lifetimes", run: lifetimes::run };
pub const DROP_QUERIES: Pass<Op> = Pass { name: "drop-queries", run: queries::run };
pub const INSTRUMENT: Pass<Op> = Pass { name: "instrument", run: instruments::run };
pub const PROTECT_STACK: Pass<Op> = Pass { name: "protect-stack", run: protector::run };
pub const CHOOSE_FRAME_POINTER: Pass<Op> =
    Pass { name: "choose-frame-pointer", run: frame_pointer::run };

/// The names of the passes for which `function` has a request.
pub fn requested<Op>(function: &Function<Op>) -> impl Iterator<Item = &'static str> {
    let requests = [
        (TRACK_ASSIGNMENTS, assignments::has_links(function)),
        (HIDE_STALE_MEMORY, function.has(Attribute::MayLackStores)),
        (INSTRUMENT, !function.instruments.is_empty()),
        (PROTECT_STACK, is_protected(function)),
        (CHOOSE_FRAME_POINTER, function.has(Attribute::FramePointerUnlessLeaf)),
    ];
    requests.into_iter().filter_map(|(pass, is_requested)| is_requested.then_some(pass.name))
}
