//! LLVM's own options, from clang's `-mllvm` or rustc's `-C llvm-args`.
//!
//! There are thousands, and some change the ABI or add a protection. So one is refused unless it is
//! known to be for the optimiser, or to be harmless.

use anyhow::Result;
use varloc::{WasmEh, WasmSetjmp};

use super::request::Verdict::{ForOptimiser, Met, Refuse, Warn};
use super::request::{OWN_LAYOUT, PLAIN_DWARF, Request, Table, verdict};

#[rustfmt::skip]
const OPTIONS: &Table = &[
    // The optimiser's passes.
    (&[
        "attributor*", "disable-loop-*", "disable-licm-*", "enable-dfa-jump-thread", "enable-gvn-*",
        "enable-loop*", "enable-memcpyopt-*", "enable-newgvn",
        "enable-partial-inlining", "enable-unroll-*", "force-attribute", "force-remove-attribute",
        "force-vector-*", "funcspec-*", "gvn-*", "hot-cold-split", "import-*", "inline-*",
        "inlinedefault-threshold", "inlinehint-threshold", "instcombine-*", "jump-threading-*",
        "licm-*", "loop-*", "memssa-*", "polly*", "scalar-evolution-*",
        "simplifycfg-*", "slp-*", "sroa-*", "unroll-*", "unswitch-*", "vectorize*",
    ], ForOptimiser),
    // What is lowered at every level.
    (&["enable-matrix", "opaque-pointers"], Met),
    // Instrumentation and profiles, which are in the IR by the time that varloc reads it.
    (&[
        "asan-*", "dfsan-*", "enable-name-compression", "enable-value-profiling", "hwasan-*",
        "instrprof-*", "instrument-cold-function-only-path", "limited-coverage-experimental",
        "memprof-*", "msan-*", "pgo-*", "runtime-counter-relocation", "sample-profile-*",
        "sanitizer-coverage-*", "tsan-*", "tysan-*", "vp-*",
    ], Met),
    // LLVM's accounts and checks of its own work.
    (&[
        "crash-diagnostics-dir", "filter-print-funcs", "opt-bisect-limit", "pass-remarks*", "print-*",
        "stats", "time-passes", "treat-scalable-fixed-error-as-warning", "verify-*",
    ], Met),
    // The choice of LLVM's instruction selector, and options for other machines.
    (&["fast-isel*", "global-isel*", "arm-default-it", "arm-restrict-it", "x86-*"], Met),
    // Emscripten turns these parts of LLVM's back end off.
    (&["combiner-global-alias-analysis=false", "disable-lsr"], Met),
    // What varloc does anyway.
    (&[
        "aarch64-enable-global-merge=false", "enable-machine-outliner=never",
        "no-trap-after-noreturn", "trap-unreachable", "wasm-enable-eh",
    ], Met),
    (&[
        "aarch64-enable-global-merge", "align-all-blocks", "align-all-nofallthru-blocks",
        "codegen-data-use-path", "enable-ext-tsp-block-placement", "enable-linkonceodr-outlining",
        "enable-machine-outliner", "enable-misched", "enable-post-misched", "enable-shrink-wrap",
        "enable-tail-merge", "regalloc*", "split-machine-functions", "tail-dup-*",
    ], Warn(OWN_LAYOUT)),
    (&["generate-arange-section", "generate-type-units"], Warn(PLAIN_DWARF)),
];

const UNKNOWN: &str = "it may be meant for LLVM's back end, which varloc replaces";

/// Takes one `word` of LLVM's command line into account. The user passed it with `flag`.
pub fn follow(request: &mut Request, flag: &str, word: &str) -> Result<()> {
    // Any other word is the value of the option before it.
    let Some(option) = word.strip_prefix("--").or(word.strip_prefix('-')) else { return Ok(()) };
    let (name, value) = option.split_once('=').unwrap_or((option, "true"));
    let is_on = value != "0" && !value.eq_ignore_ascii_case("false");
    let options = &mut request.options;
    match (name, is_on) {
        ("wasm-use-legacy-eh", _) if options.wasm_eh == WasmEh::Emscripten => {}
        ("wasm-use-legacy-eh", true) => options.wasm_eh = WasmEh::Legacy,
        ("wasm-use-legacy-eh", false) => options.wasm_eh = WasmEh::Exnref,
        ("enable-emscripten-cxx-exceptions", true) => options.wasm_eh = WasmEh::Emscripten,
        ("enable-emscripten-sjlj", true) => options.wasm_setjmp = WasmSetjmp::Emscripten,
        ("wasm-enable-sjlj", true) => options.wasm_setjmp = WasmSetjmp::Exceptions,
        (
            "enable-emscripten-cxx-exceptions" | "enable-emscripten-sjlj" | "wasm-enable-sjlj",
            false,
        ) => {}
        _ => {
            let verdict = verdict(OPTIONS, option).unwrap_or(Refuse(UNKNOWN));
            return request.settle(&format!("{flag}{word}"), verdict);
        }
    }
    Ok(())
}
