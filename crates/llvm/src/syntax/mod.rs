//! The pieces of syntax that appear both in functions and outside them.

pub mod attributes;
mod bytes;
pub mod constant;
mod cursor;
pub mod effects;
pub mod function_attributes;
pub mod lanes;
pub mod literal;
pub mod prototype;
pub mod types;

pub use bytes::line;
pub use cursor::{Cursor, Name, unescape, unescaped_text};
