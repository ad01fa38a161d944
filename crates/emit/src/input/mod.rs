//! What a back end hands over. These are plain data, and the whole public API but for the emitter.

pub(crate) mod debug;
pub(crate) mod exceptions;
pub(crate) mod location;
pub(crate) mod options;
pub(crate) mod relocation;
pub(crate) mod symbol;
