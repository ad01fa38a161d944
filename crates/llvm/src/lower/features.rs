//! What a function's `target-cpu` and `target-features` mean for its code.

use rustc_hash::FxHashMap;
use varloc_mir::ir::{Architecture, Format};

use crate::error::{Pos, Result};
use crate::tables::{AARCH64_FEATURES, Decision, WASM_FEATURES, WASM_PROCESSORS};

/// What varloc's WebAssembly needs beyond version 1.0.
const BEYOND_MVP: [&str; 4] = ["bulk-memory", "mutable-globals", "nontrapping-fptoint", "sign-ext"];

/// The features that varloc follows.
#[derive(Clone, Copy, Default)]
pub struct Features {
    pub has_wasm_exceptions: bool,
    pub has_simd: bool,
    pub forbids_tail_calls: bool,
    pub is_execute_only: bool,
    pub avoids_erratum_835769: bool,
    pub reserves_x18: bool,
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
        let is_complete = cpu == b"mvp" && BEYOND_MVP.into_iter().all(has);
        if architecture.description().format == Format::Wasm && !cpu.is_empty() && !is_complete {
            WASM_PROCESSORS.pass_over(cpu, pos)?;
        }
        for entry in entries.filter(|entry| last[&entry[1..]] == *entry) {
            let name = &entry[1..];
            let opposite = [if entry[0] == b'+' { b"-" } else { b"+" }, name].concat();
            match table.decision(entry) {
                Some(Decision::Followed) => {}
                // Of bulk memory, the code uses only the part that has this name.
                _ if entry == b"-bulk-memory" && has("bulk-memory-opt") => {}
                None if table.decision(name).or(table.decision(&opposite)).is_some() => {}
                _ => table.pass_over(entry, pos)?,
            }
        }
        Ok(Features {
            has_wasm_exceptions: has("exception-handling"),
            has_simd: has("simd128") || has("relaxed-simd"),
            forbids_tail_calls: last.contains_key(&b"tail-call"[..]) && !has("tail-call"),
            is_execute_only: has("execute-only"),
            avoids_erratum_835769: has("fix-cortex-a53-835769"),
            reserves_x18: has("reserve-x18"),
        })
    }
}
