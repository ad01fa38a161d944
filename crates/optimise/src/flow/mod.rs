//! The passes that change the shape of the control-flow graph, loops apart.

pub mod merge;
pub mod selects;
pub mod threading;
