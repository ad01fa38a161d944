//! Value tracking.

mod trace;

pub use trace::{Effect, Trace};
