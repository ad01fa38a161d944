//! The two passes that remove vectors: `lower-vector-abi` from signatures, and then `split-vectors`
//! from everything else.

mod abi;
mod bits;
mod memory;
mod records;
mod split;
mod words;

pub use abi::{Packing, VariableArguments, VectorAbi};

use crate::generic::Op;
use crate::pass::Pass;

/// The name of the pass that runs [`VectorAbi::lower`].
pub const LOWER_VECTOR_ABI: &str = "lower-vector-abi";

pub const SPLIT_VECTORS: Pass<Op> = Pass { name: "split-vectors", run: split::run };
