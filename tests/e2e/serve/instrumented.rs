//! The instrumented copy of a module shows what wasmtime's own guest debugging shows.

use std::path::Path;

use anyhow::{Result, ensure};
use testkit::{Build, Command, Target, fixture};

use super::{Client, PATIENCE, module, with_guest_debugging};

/// The stack and some places in the inner frames. A place that can't be read is empty.
fn state(client: &mut Client) -> Result<Vec<String>> {
    let mut state = vec![client.ask("qWasmCallStack:1")?];
    for frame in 0..3 {
        for (packet, count) in [("qWasmLocal", 8), ("qWasmStackValue", 2), ("qWasmGlobal", 1)] {
            for index in 0..count {
                state.push(client.ask(&format!("{packet}:{frame};{index}"))?);
            }
        }
    }
    Ok(state)
}

/// Runs a module to its end, with breakpoints far enough apart that much code runs between them.
fn states(module: &Path) -> Result<Vec<Vec<String>>> {
    let dir = tempfile::tempdir()?;
    let socket = dir.path().join("socket");
    let serve = Command::varloc_debug("serve")?.arg(module).arg("--listen").arg(&socket);
    let serve = serve.timeout(PATIENCE);
    let mut server = serve.spawn()?;
    server.wait_until(|| Client::connect(&socket).is_ok())?;
    let mut client = Client::connect(&socket)?;
    for offset in (0..30_000).step_by(29) {
        client.ask(&format!("Z0,{:x},0", (1_u64 << 62) + offset))?;
    }
    let mut states = Vec::new();
    for motion in ["c", "s"].into_iter().cycle() {
        if !client.ask(motion)?.starts_with('T') {
            break;
        }
        states.push(state(&mut client)?);
    }
    ensure!(server.wait()?.status.success(), "the program failed");
    Ok(states)
}

fn compare(build: &Build, module: &Path) -> Result<()> {
    // A program sees its own name, so both are of one length.
    let copy = build.write("__instrumented.wasm", std::fs::read(module)?)?;
    let (ours, theirs) = (states(&copy)?, states(&with_guest_debugging(build, module)?)?);
    assert_eq!(ours.len(), theirs.len());
    let mut compared = 0;
    for (stop, (ours, theirs)) in ours.iter().zip(&theirs).enumerate() {
        for (own, other) in ours.iter().zip(theirs).filter(|(own, _)| !own.is_empty()) {
            assert_eq!(own, other, "at stop {stop}\n{ours:?}\n{theirs:?}");
            compared += 1;
        }
    }
    // Each stop has a stack and three globals at most, so the rest are locals and operands.
    assert!(ours.len() > 20 && compared > 5 * ours.len(), "{compared} in {} stops", ours.len());
    Ok(())
}

#[test]
fn in_the_c_library() -> Result<()> {
    let (build, module) = module("agreement", "assign.c", &[])?;
    compare(&build, &module)
}

#[test]
fn while_exceptions_pass() -> Result<()> {
    let build = Build::new("serve-agreement-throws", Target::Wasm32)?;
    let object = build.varloc(&build.clang(&fixture("serve/throws.cpp"), &["-O2"])?, &[])?;
    compare(&build, &build.link_cxx(&[object], &[])?)
}
