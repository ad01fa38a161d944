//! varloc's machine IR, its text form, its verifier and every pass.
//!
//! This crate is internal to varloc. It offers no API to other programs, and anything in it may
//! change in any release.

#![allow(missing_docs, reason = "an internal crate documents what its names leave unsaid")]

// The core. These two have macros for the rest.
#[macro_use]
pub mod ir;
#[macro_use]
pub mod text;
pub mod analysis;
pub mod edit;
mod error;
pub mod generic;
pub mod intrinsics;
pub mod verify;

// What passes share, and the passes that every target runs.
pub mod legalise;
pub mod machine;
pub mod output;
pub mod pass;
pub mod prepare;
pub mod track;

pub mod pipeline;

pub mod aarch64;
pub mod wasm;

pub use error::{Error, ErrorKind, Result};
