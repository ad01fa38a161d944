//! Exceptions reach their handlers, through real linkers, unwinders and engines.

use std::path::PathBuf;

use anyhow::Result;
use xtask::{Build, Target, fixture};

/// The IR of the C++ and the C that make up the program which every link is tried with.
fn unwinding(build: &Build, level: &str) -> Result<[PathBuf; 2]> {
    let exceptions = if build.target() == Target::Wasm32 { "-fwasm-exceptions" } else { "-fPIC" };
    let cxx = [level, exceptions, "-std=c++14", "-Wno-deprecated"];
    Ok([
        build.clang(&fixture("exceptions/unwinding.cpp"), &cxx)?,
        build.clang(&fixture("exceptions/cleanup.c"), &[level, exceptions, "-fexceptions"])?,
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
    let build = Build::new("unwinding", Target::Aarch64)?;
    let [plain, optimised] = [unwinding(&build, "-O0")?, unwinding(&build, "-O2")?];
    let expected = expected(&build, &optimised)?;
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
