//! The two passes that leave only the vectors that a target has: `lower-vector-abi` in signatures,
//! and then `split-vectors` in everything else.

mod abi;
mod bits;
mod expand;
mod lanewise;
mod masks;
mod memory;
mod parts;
mod poison;
mod records;
mod shuffle;
mod split;
mod table;
mod unit;
mod unroll;
mod widths;
mod words;

pub use abi::{Packing, VariableArguments, VectorAbi};
pub use split::run as split;
pub use unit::VectorUnit;

/// The name of the pass that runs [`VectorAbi::lower`].
pub const LOWER_VECTOR_ABI: &str = "lower-vector-abi";

/// The name of the pass that runs [`split()`].
pub const SPLIT_VECTORS: &str = "split-vectors";
