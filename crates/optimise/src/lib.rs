//! varloc's optimiser, which takes a front end's unoptimised code and cannot make a debugger lie.
//!
//! `docs/optimiser.md` has the rules that every pass keeps. The lists below are the whole pipeline.
//!
//! This crate is internal to varloc. It offers no API to other programs, and anything in it may
//! change in any release.

#![allow(missing_docs, reason = "an internal crate documents what its names leave unsaid")]

mod analysis;
mod dead_functions;
mod manager;
mod pass;
mod statements;

pub use manager::{Failure, Optimiser};

use self::pass::Pass;

const MARK_STATEMENTS: Pass = Pass { name: "mark-statements", run: statements::run };

/// What each function goes through as soon as it is read.
const FIRST: &[Pass] = &[MARK_STATEMENTS];

/// The one pass that needs every function at once.
const REMOVE_DEAD_FUNCTIONS: &str = "remove-dead-functions";

/// The names that [`Optimiser::run_alone`] takes.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    FIRST.iter().map(|pass| pass.name).chain([REMOVE_DEAD_FUNCTIONS])
}
