//! The code uses the features that it is given, and no others.

use anyhow::Result;
use testkit::{Build, Target, WasmEh, fixture};
use wasmparser::{Validator, WasmFeatures};

use super::{clang, object, source, varloc};

/// An object imports the stack pointer, which the linker then defines.
const MVP: WasmFeatures = WasmFeatures::WASM1.union(WasmFeatures::MUTABLE_GLOBAL);

#[test]
fn programs_keep_to_each_set_of_features_and_print_what_clangs_builds_do() -> Result<()> {
    let bulk = WasmFeatures::BULK_MEMORY_OPT;
    let threads = WasmFeatures::WASM2 | WasmFeatures::THREADS;
    for (program, flags, features) in [
        ("floats", "-mcpu=mvp -O2", MVP),
        ("aggregates", "-mcpu=mvp -O0", MVP),
        ("integers", "-mcpu=mvp -mbulk-memory-opt -Og", MVP | bulk),
        ("initialisers", "-mcpu=lime1 -O2", WasmFeatures::LIME1),
        ("atomics", "-matomics -O2", threads),
        ("atomics", "-mcpu=mvp -matomics -O0", MVP | WasmFeatures::THREADS),
    ] {
        let build = Build::new("features", Target::Wasm32)?.with_wasm_eh(WasmEh::Legacy);
        let source = fixture(format!("programs/{program}.c"));
        let ours = object(&build, varloc(&build, flags)?, &source)?;
        let validated = Validator::new_with_features(features).validate_all(&std::fs::read(&ours)?);
        assert_eq!(validated.err().map(|error| error.to_string()), None, "{program} {flags}");
        let theirs = object(&build, clang("-O0"), &source)?;
        let [ours, theirs] = [ours, theirs].map(|object| build.run(&build.link(&[object], &[])?));
        assert_eq!(ours?, theirs?, "{program} {flags}");
    }
    Ok(())
}

#[test]
fn a_conversion_that_is_out_of_range_does_not_trap_in_version_1() -> Result<()> {
    let build = Build::new("conversions-mvp", Target::Wasm32)?.with_wasm_eh(WasmEh::Legacy);
    let text = r#"#include <stdio.h>
        volatile double x[] = {-2147483648.9, 2147483647.9, -0.9, 4294967295.9, 1e30, 0.0 / 0.0};
        volatile long long sink;
        int main(void) {
          for (int i = 0; i < 6; i++)
            sink = (int)x[i], sink = (unsigned)(float)x[i], sink = x[i], sink = (unsigned long long)x[i];
          printf("%d %d %u %u\n", (int)x[0], (int)x[1], (unsigned)x[2], (unsigned)x[3]);
        }"#;
    let object = object(&build, varloc(&build, "-mcpu=mvp -O2")?, &build.write("x.c", text)?)?;
    assert_eq!(build.run(&build.link(&[object], &[])?)?, "-2147483648 2147483647 0 4294967295\n");
    Ok(())
}

#[test]
fn calls_in_tail_position_are_jumps_under_that_feature() -> Result<()> {
    let build = Build::new("tail-calls", Target::Wasm32)?;
    for flags in ["-mtail-call -O2", "-mtail-call -O2 --varloc-optimiser=llvm"] {
        let object = object(&build, varloc(&build, flags)?, &source("tail-calls.c"))?;
        assert_eq!(build.run(&build.link(&[object], &[])?)?, "0 7\n", "{flags}");
    }
    for flags in ["-O2", "-mtail-call -Og", "-mtail-call -O2 -fno-optimize-sibling-calls"] {
        let object = object(&build, varloc(&build, flags)?, &source("tail-calls.c"))?;
        assert!(!build.disassemble(&object)?.contains("return_call"), "{flags}");
    }
    Ok(())
}
