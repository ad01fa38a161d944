//! Lowers the model to generic MIR and a source program.

pub mod debug;
