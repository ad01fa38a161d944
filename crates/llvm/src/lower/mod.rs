//! Lowers the model to generic MIR: what LLVM's constructs mean on a target.
//!
//! `module` lowers symbols, data and flags, and leaves a [`Context`]. With that, `body` lowers one
//! function. `debug` lowers debug metadata for both. The files beside them are what those share.
//!
//! The model is valid, so the errors here are mostly of what varloc doesn't support.

mod addresses;
mod aliasing;
mod attributes;
mod body;
mod debug;
mod features;
mod fold;
mod function_attributes;
mod layout;
mod module;
mod operators;
mod promises;
mod prototype;
mod signatures;
mod target;
mod triple;
mod unoptimised;

pub use addresses::Input;
pub use body::{Context, function};
pub use features::{Features as FunctionFeatures, wasm_features};
pub use module::module;
pub use target::Options;
pub use triple::Triple;
