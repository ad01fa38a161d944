//! varloc's optimiser, which takes a front end's unoptimised code and cannot make a debugger lie.
//!
//! `docs/optimiser.md` has the rules that every pass keeps. `pipeline` lists the passes.
//!
//! This crate is internal to varloc. It offers no API to other programs, and anything in it may
//! change in any release.

#![allow(missing_docs, reason = "an internal crate documents what its names leave unsaid")]

// What passes share.
mod analysis;
mod edit;
mod ledger;
mod pass;

// The passes.
mod dead_code;
mod dead_functions;
mod flow;
mod inline;
mod library;
mod loops;
mod promote;
mod queries;
mod records;
mod simplify;
mod statements;

mod exchange;
mod manager;
mod pipeline;

pub use exchange::Offer;
pub use manager::{Failure, Optimiser};
pub use pipeline::pass_names;
