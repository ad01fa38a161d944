//! A wasm function is either within the limits of the engines, or an error.

use std::path::Path;

use anyhow::Result;
use testkit::{Build, Command, Target};

const TRIPLE: &str = "target triple = \"wasm32-unknown-unknown\"\n";

/// What node prints for an expression, in which `exports` are those of the module.
fn node(build: &Build, module: &Path, expression: &str) -> Result<String> {
    let script = format!(
        "const code = new WebAssembly.Module(require('fs').readFileSync(process.argv[1]));
         const {{ exports }} = new WebAssembly.Instance(code); console.log({expression})"
    );
    // V8's optimiser would take half a minute over a long table.
    build.step(&Command::new("node").args(["--liftoff-only", "-e", &script]).arg(module))
}

/// Requires an error with this message, and no output.
fn require_refusal(build: &Build, text: &str, args: &[&str], message: &str) -> Result<()> {
    let (ir, output) =
        (build.write("refused.ll", [TRIPLE, text].concat())?, build.dir().join("refused"));
    let varloc = Command::varloc("compile")?.args(args).arg(ir).arg("-o").arg(&output);
    let errors = build.try_step(&varloc)?.stderr;
    assert!(errors.contains(message) && errors.contains("`big`"), "{errors}");
    assert!(!output.exists());
    Ok(())
}

fn list(item: &str, count: usize) -> String {
    vec![item; count].join(", ")
}

#[test]
fn a_thousand_parameters_or_results_are_the_most() -> Result<()> {
    let build = Build::new("limits-types", Target::Wasm32)?;
    let taking = |count| format!("define i32 @big({}) {{\n ret i32 %999\n}}", list("i32", count));
    let module = build.varloc(
        &build.write("most.ll", TRIPLE.to_owned() + &taking(1000))?,
        &["--emit", "module"],
    )?;
    assert_eq!(node(&build, &module, "exports.big(...Array(1000).keys())")?, "999\n");
    require_refusal(&build, &taking(1001), &[], "too large: 1001 wasm parameters")?;

    let calling = format!(
        "define void @big(ptr %f) {{\n call void %f({})\n ret void\n}}",
        list("i128 0", 501)
    );
    require_refusal(&build, &calling, &[], "too large: 1002 wasm arguments in one call")?;
    let giving = "define [1001 x i32] @big() {\n ret [1001 x i32] zeroinitializer\n}";
    require_refusal(&build, giving, &["--wasm-abi", "multivalue"], "too large: 1001 wasm results")
}

#[test]
fn a_table_too_long_for_v8_is_split() -> Result<()> {
    let build = Build::new("limits-table", Target::Wasm32)?;
    // Every tenth number has a case, and the table has an entry for each number.
    let cases: String =
        (0..=14_000).map(|it| format!("i32 {}, label %b{} ", 10 * it, it % 7)).collect();
    let blocks: String = (0..8).map(|it| format!("b{it}:\n ret i32 {it}\n")).collect();
    let ir = format!(
        "{TRIPLE}define i32 @big(i32 %x) {{\n switch i32 %x, label %b7 [ {cases}]\n{blocks}}}"
    );
    let module = build.varloc(&build.write("table.ll", ir)?, &["--emit", "module"])?;
    let wrong = "[-1, ...Array(140020).keys()]
        .filter(x => exports.big(x) != (x < 0 || x > 140000 || x % 10 ? 7 : x / 10 % 7)).length";
    assert_eq!(node(&build, &module, wrong)?, "0\n");
    Ok(())
}

#[test]
fn a_body_beyond_the_limit_is_an_error() -> Result<()> {
    let build = Build::new("limits-body", Target::Wasm32)?;
    // Each argument is eleven bytes.
    let call = format!(" call void @take({})\n", list("i64 -9223372036854775807", 1000));
    let text = format!(
        "declare void @take({})\ndefine void @big() {{\n{} ret void\n}}",
        list("i64", 1000),
        call.repeat(696)
    );
    require_refusal(&build, &text, &["-O0"], "bytes of wasm code, where engines allow 7654321")
}

#[test]
fn a_finished_module_beyond_the_limits_is_an_error() -> Result<()> {
    let build = Build::new("limits-module", Target::Wasm32)?;
    let module = ["--emit", "module"];
    let imported = format!("declare void @big({})\n@pointer = global ptr @big", list("i32", 1001));
    require_refusal(&build, &imported, &module, "more than the 1,000 parameters")?;
    let name = "x".repeat(100_001);
    let exported = format!("define void @big() \"wasm-export-name\"=\"{name}\" {{\n ret void\n}}");
    require_refusal(&build, &exported, &module, "more than the 100,000 bytes")
}
