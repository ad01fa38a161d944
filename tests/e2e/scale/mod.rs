//! Functions of awkward shapes compile. `cargo xtask scale` measures what they cost.

mod limits;
mod size;

use anyhow::Result;
use clap::ValueEnum;
use testkit::shapes::{Shape, SourceShape, interleaved_paths};
use testkit::{Build, Command, Target};

/// Compiles a shape, has the object verified, and gives the warnings.
fn compile(test: &str, shape: Shape, percent: usize, target: Target) -> Result<String> {
    let build = Build::new(&format!("{test}-{shape:?}"), target)?;
    let (ir, object) = (build.write("f.ll", shape.ir(percent, target))?, build.dir().join("f.o"));
    let varloc = Command::varloc("compile")?.arg("--verify").arg(ir);
    let warnings = build.try_step(&varloc.arg("-o").arg(&object))?.messages()?;
    // llvm-dwarfdump would take minutes over the deepest.
    if percent < 100 {
        build.verify(&object)?;
    }
    Ok(warnings)
}

#[test]
fn small_shapes_are_tracked_in_full() -> Result<()> {
    for &shape in Shape::value_variants() {
        for target in Target::ALL {
            assert_eq!(compile("small", shape, 1, target)?, "", "{shape:?} on {target}");
        }
    }
    Ok(())
}

#[test]
fn small_shapes_for_the_optimiser_compile() -> Result<()> {
    for &shape in SourceShape::value_variants() {
        for (target, level) in [(Target::Wasm32, "-O2"), (Target::Aarch64, "-Og")] {
            let build = Build::new(&format!("small-{shape:?}"), target)?;
            let ir = shape.bitcode(2, &build)?;
            build.verify(&build.varloc(&ir, &["--optimise", level, "--verify"])?)?;
        }
    }
    Ok(())
}

#[test]
fn deep_nesting_overflows_no_stack() -> Result<()> {
    for shape in [Shape::DeepInlining, Shape::DeepTypes] {
        for target in Target::ALL {
            assert_eq!(compile("deep", shape, 100, target)?, "", "{shape:?} on {target}");
        }
    }
    Ok(())
}

const WARNING: &str = "warning: variables of `f` are unavailable";

#[test]
fn compile_and_cc_warn_where_tracking_gives_up() -> Result<()> {
    let warnings = compile("untracked", Shape::ManyFragments, 2, Target::Aarch64)?;
    assert!(warnings.starts_with(WARNING), "{warnings}");

    let build = Build::new("untracked-cc", Target::Aarch64)?;
    let ir = build.write("f.ll", interleaved_paths(1500, Target::Aarch64))?;
    let warnings = build.try_step(&build.driver("cc")?.arg("-c").arg(ir))?.messages()?;
    assert!(warnings.contains(WARNING), "{warnings}");
    Ok(())
}

#[test]
fn explain_says_so_too() -> Result<()> {
    let target = Target::Aarch64;
    let inputs = [
        ("interleaved", interleaved_paths(1500, target)),
        ("fragments", Shape::ManyFragments.ir(2, target)),
    ];
    for (name, ir) in inputs {
        let build = Build::new(&format!("untracked-explained-{name}"), target)?;
        let explain = Command::varloc("explain")?.args(["-O0", "--function", "f"]);
        let page = build.step(&explain.arg(build.write("f.ll", ir)?))?;
        assert!(page.contains("take too long to track") && !page.contains("no value yet"));
    }
    Ok(())
}

#[test]
fn an_untracked_function_still_lists_its_calls() -> Result<()> {
    let build = Build::new("untracked-calls", Target::Aarch64)?;
    let call = "%next = tail call i32 %p()\nret i32 %next";
    let ir = interleaved_paths(1500, Target::Aarch64).replacen("ret i32 0", call, 1);
    let object = build.varloc(&build.write("f.ll", ir)?, &["-O0", "--dwarf-version", "5"])?;
    let dwarf = build.dwarfdump(&object, &["--debug-info"])?;
    assert!(dwarf.contains("DW_TAG_call_site") && !dwarf.contains("DW_AT_const_value"));
    Ok(())
}
