//! What a function's `target-cpu` and `target-features` mean for its code.

use rustc_hash::FxHashMap;
use varloc_mir::ir::{self, Architecture, Feature, Format, Keyword};

use crate::error::{Pos, Result};
use crate::tables::{AARCH64_FEATURES, Decision, WASM_FEATURES, WASM_PROCESSORS};

/// The features that varloc follows.
#[derive(Clone, Copy, Default)]
pub struct Features {
    pub has_wasm_exceptions: bool,
    pub forbids_tail_calls: bool,
    pub has_dot_product: bool,
    /// Of signed bytes with unsigned ones.
    pub has_mixed_dot_product: bool,
    pub is_execute_only: bool,
    pub avoids_erratum_835769: bool,
    pub reserves_x18: bool,
    pub has_half_arithmetic: bool,
}

impl Features {
    /// `list` is like `+neon,-sve`. An error is placed at `pos`.
    pub fn parse(architecture: Architecture, cpu: &[u8], list: &[u8], pos: Pos) -> Result<Self> {
        let entries = list.split(|&byte| byte == b',').filter(|entry| !entry.is_empty());
        // Of two that name one feature, the later counts.
        let last: FxHashMap<_, _> = entries.clone().map(|entry| (&entry[1..], entry)).collect();
        let has = |name: &str| last.get(name.as_bytes()).is_some_and(|entry| entry[0] == b'+');
        let table = match architecture.description().format {
            Format::Elf => &AARCH64_FEATURES,
            Format::Wasm => &WASM_FEATURES,
        };
        let is_known = WASM_PROCESSORS.decision(cpu) == Some(Decision::Followed);
        if architecture.description().format == Format::Wasm && !cpu.is_empty() && !is_known {
            WASM_PROCESSORS.pass_over(cpu, pos)?;
        }
        for entry in entries.filter(|entry| last[&entry[1..]] == *entry) {
            let name = &entry[1..];
            let opposite = [if entry[0] == b'+' { b"-" } else { b"+" }, name].concat();
            match table.decision(entry) {
                Some(Decision::Followed) => {}
                None if table.decision(name).or(table.decision(&opposite)).is_some() => {}
                _ => table.pass_over(entry, pos)?,
            }
        }
        Ok(Features {
            has_wasm_exceptions: has("exception-handling"),
            forbids_tail_calls: last.contains_key(&b"tail-call"[..]) && !has("tail-call"),
            has_dot_product: has("dotprod"),
            has_mixed_dot_product: has("i8mm"),
            is_execute_only: has("execute-only"),
            avoids_erratum_835769: has("fix-cortex-a53-835769"),
            reserves_x18: has("reserve-x18"),
            has_half_arithmetic: has("fullfp16"),
        })
    }
}

/// The features of a wasm processor, as a `list` like `+atomics,-sign-ext` changes them. Names that
/// make no difference to the code are passed over.
pub fn wasm_features(cpu: &str, list: &str) -> ir::Features {
    let mut features = match cpu {
        "mvp" => ir::Features::NONE,
        "lime1" => ir::Features::default().without(Feature::BulkMemory),
        "bleeding-edge" => Feature::ALL.iter().copied().collect(),
        _ => ir::Features::default(),
    };
    let entries = || list.split(',').filter_map(|entry| entry.split_at_checked(1));
    // Before LLVM 20 this one name stood for both parts.
    if entries().any(|entry| entry == ("-", "bulk-memory")) {
        features = features.without(Feature::BulkMemoryOpt);
    }
    for (sign, name) in entries() {
        let named = Feature::ALL.iter().copied().find(|feature| feature.word() == name);
        features = match (sign, named) {
            ("+", Some(feature)) => features.with(feature),
            ("+", None) if name == "reference-types" => {
                features.with(Feature::CallIndirectOverlong)
            }
            (_, Some(feature)) => features.without(feature),
            (_, None) => features,
        };
    }
    [(Feature::BulkMemory, Feature::BulkMemoryOpt), (Feature::RelaxedSimd, Feature::Simd128)]
        .into_iter()
        .filter(|&(whole, _)| features.has(whole))
        .fold(features, |features, (_, part)| features.with(part))
}
