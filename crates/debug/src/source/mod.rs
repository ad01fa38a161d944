//! The truth by the source: what the variables hold just before each statement.
//!
//! In a front end's unoptimised IR, each variable has its own memory, and each assignment is a store.
//! The source's twin is that IR, rewritten so that it can pause at any *moment*, and compiled by llc.
//! While it pauses, its memory is the truth. It runs twice, side by side, with different addresses
//! and with different bytes in uninitialised memory. What the runs agree on is the source's own.
//!
//! | Module | Job |
//! |---|---|
//! | [`model`] | the places, scopes and variables of the source |
//! | [`metadata`] | reads those from a module |
//! | [`instrument`], [`function`] | rewrite a module into its twin |
//! | [`runs`] | runs the twin, and reads its frames and its memory |

mod function;
mod instrument;
mod metadata;
mod model;
mod runs;
mod threads;

pub use self::model::{Place, PlaceId, RoutineId, Source, Timing};
pub use self::runs::{Both, Bytes, Frame, Object, Pointer, Runs};
pub use self::threads::make_thread_locals_global;

/// The C source of the functions that the twin calls.
pub const RUNTIME: &str = include_str!("runtime.c");
