//! varloc's machine IR, its text form, its verifier and every pass.
//!
//! This crate is internal to varloc. It offers no API to other programs, and anything in it may
//! change in any release.

#![allow(missing_docs, reason = "an internal crate documents what its names leave unsaid")]

#[macro_use]
pub mod text;

pub mod aarch64;
pub mod analysis;
mod error;
pub mod generic;
pub mod ir;
pub mod legalise;
pub mod pass;
pub mod pipeline;
pub mod prepare;
pub mod statistics;
pub mod track;
pub mod verify;
pub mod wasm;

pub use error::{Error, ErrorKind, Result};
