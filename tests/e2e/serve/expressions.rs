//! lldb evaluates expressions and conditions in frames that are not C's or C++'s.

use anyhow::Result;
use testkit::{Build, Command, Rust, Target, fixture};

use super::{converse, converse_with, module};

#[test]
fn a_frame_without_debug_info_has_expressions() -> Result<()> {
    let (build, module) = module("bare-frame", "session.c", &[])?;
    let script: &[(&str, &[&str])] =
        &[("frame info", &["`_start.command_export"]), ("p total + 41", &["41"])];
    converse(&build, &module, script).map(drop)
}

#[test]
fn a_rust_frame_has_expressions_conditions_and_enums() -> Result<()> {
    let build = Build::new("serve-rust", Target::Wasm32)?;
    let (rust, source) = (Rust::get()?, fixture("serve/count.rs"));
    let rustc = (rust.rustc().args(["--target", Target::Wasm32.rust_triple()]))
        .args(["--edition=2024", "--crate-type=cdylib", "-g"])
        .arg(&source);
    let mut modules = vec![build.make(rustc.clone(), &source, "wasm")?];
    let ir = build.make(rustc.arg("--emit=llvm-ir"), &source, "ll")?;
    let object = build.varloc(&ir, &["-O0", "--dwarf-version", "5"])?;
    let link = Command::new("wasm-ld-22").args(["--no-entry", "--export=count"]).arg(&object);
    modules.push(build.make(link, &object, "wasm")?);

    let script: &[(&str, &[&str])] = &[
        ("breakpoint set --file count.rs --line 12 --condition 'i == 3'", &[]),
        ("continue", &["total=3, i=3"]),
        ("p i + 1", &["(unsigned int) 4"]),
        ("frame variable --raw-output last", &["$variant$1", "$discr$ = 1", "__0 = 77"]),
        ("frame variable last niche", &["last = Some(77)", "niche = Some(", "88", "true"]),
    ];
    for module in modules {
        converse_with(&build, &module, &["--invoke", "count", "--", "10"], script)?;
    }
    Ok(())
}
