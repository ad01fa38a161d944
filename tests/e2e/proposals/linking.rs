//! Position-independent code, in libraries, in executables and in static programs.

use anyhow::Result;
use testkit::{Build, Command, Target, fixture};

use super::{LEVELS, clang, object, source, varloc};

const PIC: &str = "-fPIC -fvisibility=default";

#[test]
fn a_program_and_a_library_work_wherever_they_are_loaded() -> Result<()> {
    let build = Build::new("loaded", Target::Wasm32)?;
    let module = |compiler: Command, name, kind| {
        let object = object(&build, compiler.args(PIC.split(' ')), &source(name))?;
        let link = Command::new("wasm-ld-22").args([kind, "--experimental-pic", "--no-entry"]);
        let link = link.args([
            "--export-dynamic",
            "--export=__wasm_call_ctors",
            "--import-memory",
            "--unresolved-symbols=import-dynamic",
        ]);
        build.make(link.arg(&object), &object, "wasm")
    };
    let expected = "-6\n60\n144\n10\n11\n1\n1\n";
    let program = module(clang("-O2"), "loaded.c", "-pie")?;
    let library = module(clang("-O2"), "library.c", "-shared")?;
    assert_eq!(build.run_loaded(&[&program, &library])?, expected);
    for level in LEVELS {
        let our_program = module(varloc(&build, level)?, "loaded.c", "-pie")?;
        let our_library = module(varloc(&build, level)?, "library.c", "-shared")?;
        assert_eq!(build.run_loaded(&[&our_program, &library])?, expected, "{level}");
        assert_eq!(build.run_loaded(&[&program, &our_library])?, expected, "{level}");
    }
    Ok(())
}

#[test]
fn position_independent_objects_link_statically() -> Result<()> {
    let build = Build::new("static-pic", Target::Wasm32)?;
    let run = |compiler: Command| {
        let files =
            ["constructors.c", "constructors.other.c"].map(|it| fixture("programs").join(it));
        let objects = files.iter().map(|file| object(&build, compiler.clone(), file));
        build.run(&build.link(&objects.collect::<Result<Vec<_>>>()?, &[])?)
    };
    assert_eq!(run(varloc(&build, &format!("-O2 {PIC}"))?)?, run(clang("-O2"))?);
    Ok(())
}
