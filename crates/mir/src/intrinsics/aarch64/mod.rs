//! AArch64's intrinsics.

mod cryptography;
mod floats;
mod integers;
mod lists;
mod scalar;
mod types;

pub use self::cryptography::ROWS as CRYPTOGRAPHY;
pub use self::floats::ROWS as FLOATS;
pub use self::integers::ROWS as INTEGERS;
pub use self::lists::ROWS as LISTS;
pub use self::scalar::ROWS as SCALAR;
