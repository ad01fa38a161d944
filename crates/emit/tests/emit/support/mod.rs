//! What the tests share.

pub mod evaluate;
pub mod probe;
pub mod source;

use testkit::Build;
use varloc_emit::Target;

pub const TARGETS: [Target; 2] = [Target::Wasm32, Target::Aarch64];

pub fn build(name: &str, target: Target) -> anyhow::Result<Build> {
    let target =
        if target == Target::Wasm32 { testkit::Target::Wasm32 } else { testkit::Target::Aarch64 };
    Build::new(&format!("emit-{name}"), target)
}

/// AArch64 instructions as bytes.
pub fn words(instructions: &[u32]) -> Vec<u8> {
    instructions.iter().flat_map(|word| word.to_le_bytes()).collect()
}
