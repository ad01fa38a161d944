//! What a function's `target-cpu` and `target-features` mean for its code.

use rustc_hash::FxHashMap;
use varloc_mir::ir::{self, Architecture, Feature, Format, Keyword};

use crate::error::{Pos, Result};
use crate::tables::{AARCH64_FEATURES, Decision, WASM_FEATURES, WASM_PROCESSORS};

/// The features that varloc follows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub(crate) has_wasm_exceptions: bool,
    pub(crate) forbids_tail_calls: bool,
    pub(crate) has_dot_product: bool,
    /// Of signed bytes with unsigned ones.
    pub(crate) has_mixed_dot_product: bool,
    pub(crate) is_execute_only: bool,
    pub(crate) avoids_erratum_835769: bool,
    pub(crate) reserves_x18: bool,
    pub(crate) has_half_arithmetic: bool,
    /// A bit for each other `x` register that is reserved.
    pub(crate) reserved: u32,
    pub(crate) has_lse: bool,
    /// Whether atomic updates call routines, which use Armv8.1's instructions where they run.
    pub(crate) outlines_atomics: bool,
    pub(crate) aligns_strictly: bool,
    pub(crate) lacks_neon: bool,
    pub(crate) lacks_floats: bool,
    pub(crate) has_tagged_globals: bool,
}

impl Features {
    /// `list` is like `+neon,-sve`. An error is placed at `pos`.
    pub(crate) fn parse(
        architecture: Architecture,
        cpu: &[u8],
        list: &[u8],
        pos: Pos,
    ) -> Result<Self> {
        let last = last_entries(list);
        let table = match architecture.description().format {
            Format::Elf => &AARCH64_FEATURES,
            Format::Wasm => &WASM_FEATURES,
        };
        let is_known = WASM_PROCESSORS.decision(cpu) == Some(Decision::Followed);
        if architecture.description().format == Format::Wasm && !cpu.is_empty() && !is_known {
            WASM_PROCESSORS.pass_over(cpu, pos)?;
        }
        for entry in entries(list).filter(|entry| last[&entry[1..]] == *entry) {
            let name = &entry[1..];
            let opposite = [if entry[0] == b'+' { b"-" } else { b"+" }, name].concat();
            match table.decision(entry) {
                Some(Decision::Followed) => {}
                None if table.decision(name).or(table.decision(&opposite)).is_some() => {}
                _ => table.pass_over(entry, pos)?,
            }
        }
        Ok(Features::of_list(list))
    }

    /// Passes over the entries that it does not know.
    pub fn of_list(list: &[u8]) -> Self {
        let last = last_entries(list);
        let has = |name: &str| last.get(name.as_bytes()).is_some_and(|entry| entry[0] == b'+');
        let lacks = |name: &str| last.contains_key(name.as_bytes()) && !has(name);
        Features {
            has_wasm_exceptions: has("exception-handling"),
            forbids_tail_calls: lacks("tail-call"),
            has_dot_product: has("dotprod"),
            has_mixed_dot_product: has("i8mm"),
            is_execute_only: has("execute-only"),
            avoids_erratum_835769: has("fix-cortex-a53-835769"),
            reserves_x18: has("reserve-x18"),
            has_half_arithmetic: has("fullfp16"),
            reserved: last
                .values()
                .filter_map(|entry| reserved_register(entry))
                .fold(0, |all, number| all | 1 << number),
            has_lse: has("lse"),
            outlines_atomics: has("outline-atomics") && !has("lse"),
            aligns_strictly: has("strict-align"),
            lacks_neon: lacks("neon") || lacks("fp-armv8"),
            lacks_floats: lacks("fp-armv8"),
            has_tagged_globals: has("tagged-globals"),
        }
    }
}

fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',').filter(|entry| !entry.is_empty())
}

/// By the feature's name. Of two entries that name one feature, the later counts.
fn last_entries(list: &[u8]) -> FxHashMap<&[u8], &[u8]> {
    entries(list).map(|entry| (&entry[1..], entry)).collect()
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

/// The number in `+reserve-xN`, if that is a register which could be allocated.
fn reserved_register(entry: &[u8]) -> Option<u8> {
    let number = str::from_utf8(entry.strip_prefix(b"+reserve-x")?).ok()?.parse().ok()?;
    matches!(number, ..16 | 19..29).then_some(number)
}
