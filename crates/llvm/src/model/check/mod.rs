//! What makes constants and bodies valid. This is less than LLVM's verifier checks: it is what
//! lowering relies on.

mod flow;
mod typing;

pub use flow::control_flow;
pub use typing::{constant_type, expect_class, instruction_type};
