//! The passes that do what the input asked for, before anything is legalised.
//!
//! Each acts on a request that lowering has left in the function, and removes that request. So a
//! function without requests goes through them unchanged.

mod lifetimes;

use crate::generic::Op;
use crate::pass::Pass;

pub const DROP_LIFETIMES: Pass<Op> = Pass { name: "drop-lifetimes", run: lifetimes::run };
