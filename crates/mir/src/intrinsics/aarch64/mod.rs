//! AArch64's intrinsics.

mod scalar;

pub use scalar::ROWS as SCALAR;
