//! Where many paths join with many variables, the code stays in proportion, and still runs right.

use std::path::PathBuf;

use anyhow::Result;
use testkit::shapes::Shape;
use testkit::{Build, STRICT, Target, code_bytes, fixture};

/// Each with the hundredths of its full size that are tested.
const SHAPES: [(Shape, usize); 9] = [
    (Shape::Interpreter, 5),
    (Shape::LateInterpreter, 7),
    (Shape::ComputedGoto, 2),
    (Shape::Setjmp, 5),
    (Shape::StateMachine, 4),
    (Shape::Checks, 4),
    (Shape::CleanUp, 7),
    (Shape::Ladder, 2),
    (Shape::Invokes, 6),
];

/// The IR of each shape, with a function that is named after it.
fn inputs(build: &Build) -> Result<Vec<PathBuf>> {
    let write = |(shape, percent): (Shape, usize)| {
        let ir = shape.ir(percent, build.target());
        let named =
            ir.replace("@f(", &format!("@{shape:?}(")).replace("@f,", &format!("@{shape:?},"));
        build.write(&format!("{shape:?}.ll"), named)
    };
    SHAPES.into_iter().map(write).collect()
}

fn harness(build: &Build) -> Result<PathBuf> {
    let names = SHAPES.map(|(shape, _)| format!("{shape:?}")).join(",");
    let define = format!("-DSHAPES={names}");
    let ir = build.clang(&fixture("scale/harness.cpp"), &[STRICT, &["-O1", &define]].concat())?;
    build.llc(&ir, &["-O2"])
}

#[test]
fn joins_stay_small_and_run_as_llcs_do() -> Result<()> {
    let mut expected = None;
    for target in [Target::Aarch64, Target::Wasm32] {
        let build = Build::new("joins", target)?;
        let (inputs, harness) = (inputs(&build)?, harness(&build)?);
        let run = |objects: Vec<PathBuf>| {
            build.run(
                &build.link_cxx(&[&objects[..], std::slice::from_ref(&harness)].concat(), &[])?,
            )
        };
        if expected.is_none() {
            expected = Some(run(inputs
                .iter()
                .map(|ir| build.llc(ir, &["-O1"]))
                .collect::<Result<_>>()?)?);
        }
        for level in ["-O0", "-O2", "-Og"] {
            let mut objects = Vec::new();
            for ((shape, percent), ir) in SHAPES.into_iter().zip(&inputs) {
                let object = build.varloc(ir, &[level])?;
                let (size, most) = (code_bytes(&object)?.len(), shape.most_code(percent, target));
                assert!(size <= most, "{shape:?} on {target} at {level}: {size} bytes, not {most}");
                objects.push(object);
            }
            assert_eq!(Some(run(objects)?), expected, "{target} at {level}");
        }
    }
    Ok(())
}

/// Its variables times its cases are far more than its instructions.
#[test]
fn a_large_interpreter_stays_small() -> Result<()> {
    let (shape, percent) = (Shape::Interpreter, 40);
    for target in Target::ALL {
        let build = Build::new("large-interpreter", target)?;
        let object = build.varloc(&build.write("f.ll", shape.ir(percent, target))?, &[])?;
        let (size, most) = (code_bytes(&object)?.len(), shape.most_code(percent, target));
        assert!(size <= most, "{target}: {size} bytes, not {most}");
    }
    Ok(())
}
