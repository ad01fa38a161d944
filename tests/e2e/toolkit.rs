//! The toolkit works on llc's output and notices faults, so that a failure elsewhere is varloc's.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use testkit::{Build, Debugger, Target, WasmEh, code_bytes, report};

const SQUARE: &str = r#"#include <stdio.h>
int square(int side) {
  int area = side * side;
  return area;
}
int main(void) { printf("%d\n", square(7)); }
"#;

fn object(build: &Build, source: &str) -> Result<PathBuf> {
    let ir = build.clang(&build.write("square.c", source)?, &["-O0"])?;
    build.llc(&ir, &["-O0"])
}

#[test]
fn programs_link_and_run() -> Result<()> {
    for target in Target::ALL {
        let build = Build::new("toolkit-run", target)?;
        let program = build.link(&[object(&build, SQUARE)?], &[])?;
        build.verify(&program)?;
        assert_eq!(build.run(&program)?, "49\n");
    }
    Ok(())
}

#[test]
fn cxx_throws_in_every_engine() -> Result<()> {
    const SOURCE: &str = r#"#include <cstdio>
struct Guard { ~Guard() { puts("unwound"); } };
int main() { try { Guard guard; throw 7; } catch (int thrown) { printf("%d\n", thrown); } }
"#;
    for target in Target::ALL {
        for &wasm_eh in WasmEh::all_for(target) {
            let build = Build::new(&format!("toolkit-{wasm_eh}"), target)?.with_wasm_eh(wasm_eh);
            let ir = build.clang(&build.write("throw.cpp", SOURCE)?, &["-O2"])?;
            let program = build.link_cxx(&[build.llc(&ir, &["-O2"])?], &[])?;
            build.verify(&program)?;
            assert_eq!(build.run(&program)?, "unwound\n7\n");
        }
    }
    Ok(())
}

#[test]
fn a_failing_program_is_an_error_that_says_how_to_reproduce_it() -> Result<()> {
    for target in Target::ALL {
        let build = Build::new("toolkit-failure", target)?;
        let program = build.link(&[object(&build, "int main(void) { return 3; }")?], &[])?;
        let error = report(&build.run(&program).unwrap_err());
        assert!(error.contains("exit status: 3") && error.contains("commands.sh"), "{error}");
    }
    Ok(())
}

#[test]
fn an_endless_program_runs_out_of_time() -> Result<()> {
    for target in Target::ALL {
        let build = Build::new("toolkit-endless", target)?;
        let program = build.link(&[object(&build, "int main(void) { for (;;) {} }")?], &[])?;
        assert!(build.runner(&program, &[])?.cpu_limit(1).output()?.ran_out_of_time());
    }
    Ok(())
}

#[test]
fn invalid_wasm_is_rejected() -> Result<()> {
    const I32_MUL: u8 = 0x6c;
    const I64_MUL: u8 = 0x7e;
    let build = Build::new("toolkit-invalid", Target::Wasm32)?;
    let object = object(&build, SQUARE)?;
    let (mut bytes, code) = (fs::read(&object)?, code_bytes(&object)?);
    let start = bytes.windows(code.len()).position(|window| window == code).unwrap();
    bytes[start + code.iter().position(|&byte| byte == I32_MUL).unwrap()] = I64_MUL;
    let error = report(&build.verify(&build.write("invalid.o", bytes)?).unwrap_err());
    assert!(error.contains("type mismatch"), "{error}");
    Ok(())
}

fn session(target: Target, debugger: Debugger) -> Result<()> {
    let build = Build::new(&format!("toolkit-{debugger:?}"), target)?;
    let program = build.link(&[object(&build, SQUARE)?], &[])?;
    let print = if debugger == Debugger::Lldb { "frame variable" } else { "info locals" };
    let transcript = build.debug(debugger, &program, &["b square.c:4", "continue", print])?;
    assert!(transcript.contains("area = 49"), "{transcript}");
    Ok(())
}

#[test]
fn lldb_reads_a_variable_on_qemu() -> Result<()> {
    session(Target::Aarch64, Debugger::Lldb)
}

#[test]
fn gdb_reads_a_variable_on_qemu() -> Result<()> {
    session(Target::Aarch64, Debugger::Gdb)
}

#[test]
fn lldb_reads_a_variable_in_wasmtime() -> Result<()> {
    session(Target::Wasm32, Debugger::Lldb)
}
