//! A watchpoint stops at the line that touches its bytes, however that does so.

use std::path::PathBuf;

use anyhow::Result;
use testkit::{Build, Target, fixture};

use super::{converse, module, with_guest_debugging};

/// `cargo xtask bench --only debugger` times this.
#[test]
fn the_line_that_overwrites_a_heap_cell_is_found_in_a_long_run() -> Result<()> {
    let (build, module) = module("overrun", "overrun.c", &[])?;
    let script: &[(&str, &[&str])] = &[
        ("b count", &[]),
        ("continue", &[]),
        ("watchpoint set variable table->cell", &["size = 4"]),
        ("continue", &["old value: 41", "new value: 42", "watchpoint 1", "overrun.c:16"]),
        ("bt", &["count", "main"]),
        ("continue", &["exited with status = 0"]),
    ];
    converse(&build, &module, script).map(drop)
}

fn stores(test: &str) -> Result<(Build, PathBuf)> {
    let build = Build::new(&format!("serve-{test}"), Target::Wasm32)?;
    let flags = ["-O2", "-msimd128", "-matomics", "-mbulk-memory", "-D_GNU_SOURCE"];
    let ir = build.clang(
        &fixture("serve/stores.c"),
        &[&flags[..], &["-Xclang", "-disable-llvm-passes"]].concat(),
    )?;
    let module = build.link(&[build.varloc(&ir, &["--optimise"])?], &[])?;
    Ok((build, module))
}

#[test]
fn every_kind_of_write_counts_and_a_near_miss_does_not() -> Result<()> {
    let (build, module) = stores("stores")?;
    let code = build.disassemble(&module)?;
    for instruction in ["v128.store", "i32.atomic.rmw.add", "cmpxchg", "memory.copy", "memory.fill"]
    {
        assert!(code.contains(instruction), "no {instruction}");
    }
    let script: &[(&str, &[&str])] = &[
        ("b main", &[]),
        ("continue", &[]),
        ("watchpoint set variable --watch write cells[5]", &[]),
        ("continue", &["new value: 256", "stores.c:12"]),
        ("next", &["step over", "stores.c:13"]),
        ("continue", &["new value: 64", "stores.c:13"]),
        ("continue", &["new value: 66", "stores.c:14"]),
        ("continue", &["new value: 5", "stores.c:16"]),
        ("continue", &["new value: 6", "stores.c:17"]),
        ("continue", &["new value: 0", "stores.c:19"]),
        ("continue", &["watchpoint 1", "random_get"]),
        ("bt", &["stores.c:20"]),
        ("continue", &["new value: 7", "stores.c:21"]),
        ("continue", &["old value: 7", "new value: 7", "stores.c:22"]),
        ("watchpoint delete 1", &[]),
        ("watchpoint set variable --watch read cells[5]", &[]),
        ("continue", &["watchpoint 2", "stores.c:24"]),
        ("continue", &["exited with status = 0"]),
    ];
    converse(&build, &module, script)?;
    converse(&build, &with_guest_debugging(&build, &module)?, script).map(drop)
}

#[test]
fn a_tail_call_of_the_host_counts_and_the_stack_is_as_deep_as_under_run() -> Result<()> {
    let build = Build::new("serve-tail", Target::Wasm32)?;
    let ir = build.clang(&fixture("serve/tail.c"), &["-O2", "-mtail-call"])?;
    let module = build.link(&[build.varloc(&ir, &[])?], &[])?;
    build.run(&module)?;
    let script: &[(&str, &[&str])] = &[
        ("watchpoint set expression --size 4 -- &cell", &[]),
        ("continue", &["watchpoint 1", "tail.c:18"]),
        ("continue", &["exited with status = 0"]),
    ];
    converse(&build, &module, script)?;
    converse(&build, &with_guest_debugging(&build, &module)?, script).map(drop)
}
