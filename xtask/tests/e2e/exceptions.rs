//! Exceptions reach their handlers, through real linkers, unwinders and engines.

use std::path::PathBuf;

use anyhow::Result;
use xtask::{Build, Target, WasmEh, fixture};

/// The IR of the C++ and the C that make up the program which every link is tried with.
fn unwinding(build: &Build, level: &str) -> Result<[PathBuf; 2]> {
    // clang has no pads for C on wasm.
    let (cxx, c): (&[&str], &[&str]) = match build.target() {
        Target::Wasm32 => (&[level, "-std=c++14"], &[level]),
        Target::Aarch64 => (&[level, "-std=c++14", "-fPIC"], &[level, "-fexceptions", "-fPIC"]),
    };
    Ok([
        build.clang(&fixture("exceptions/unwinding.cpp"), cxx)?,
        build.clang(&fixture("exceptions/cleanup.c"), c)?,
    ])
}

fn objects(ir: &[PathBuf], compile: impl Fn(&PathBuf) -> Result<PathBuf>) -> Result<Vec<PathBuf>> {
    ir.iter().map(compile).collect()
}

/// What llc's build prints.
fn expected(build: &Build, ir: &[PathBuf]) -> Result<String> {
    let printed = build.run(&build.link_cxx(&objects(ir, |ir| build.llc(ir, &["-O2"]))?, &[])?)?;
    assert!(printed.ends_with("terminated\n"), "{printed}");
    Ok(printed)
}

#[test]
fn aarch64_unwinds_under_both_allocators() -> Result<()> {
    unwinds_at_every_level(&Build::new("unwinding", Target::Aarch64)?)
}

fn unwinds_at_every_level(build: &Build) -> Result<()> {
    let [plain, optimised] = [unwinding(build, "-O0")?, unwinding(build, "-O2")?];
    let expected = expected(build, &optimised)?;
    for (ir, level) in [
        (&plain, "-O0"),
        (&plain, "-O2"),
        (&optimised, "-O0"),
        (&optimised, "-O2"),
        (&optimised, "-Og"),
    ] {
        let objects = objects(ir, |ir| build.varloc(ir, &[level, "--verify"]))?;
        assert_eq!(build.run(&build.link_cxx(&objects, &[])?)?, expected, "{level}");
    }
    Ok(())
}

#[test]
fn aarch64_tables_survive_every_kind_of_link() -> Result<()> {
    let build = Build::new("unwinding-links", Target::Aarch64)?;
    let ir = unwinding(&build, "-O1")?;
    let expected = expected(&build, &ir)?;
    let objects = objects(&ir, |ir| build.varloc(ir, &[]))?;
    for linker in ["-fuse-ld=lld", "-fuse-ld=bfd"] {
        let library = build.link_cxx(&objects, &[linker, "-shared"])?;
        let programs = [
            build.link_cxx(&objects, &[linker, "-Wl,--gc-sections"])?,
            build.link_cxx(&objects, &[linker, "-pie"])?,
            build.link_cxx(&[library], &[linker, "-pie"])?,
        ];
        for program in programs {
            assert_eq!(build.run(&program)?, expected, "{}", program.display());
        }
    }
    Ok(())
}

#[test]
fn wasm_unwinds_in_both_encodings() -> Result<()> {
    for &encoding in WasmEh::all_for(Target::Wasm32) {
        unwinds_at_every_level(
            &Build::new(&format!("unwinding-{encoding}"), Target::Wasm32)?.with_wasm_eh(encoding),
        )?;
    }
    Ok(())
}
