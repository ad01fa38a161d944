//! References, and wasm's own globals and tables.

use anyhow::Result;
use testkit::{Build, Command, Target, node};

use super::{LEVELS, object, source, varloc};

const HOST: &str = "
    const env = { print, box: n => ({ n }), unbox: it => it.n, printer: () => own.show, imported: 6 };
    const code = new WebAssembly.Module(fs.readFileSync(process.argv[1]));
    const own = new WebAssembly.Instance(code, { env }).exports;
    own.run();";

#[test]
fn references_pass_through_locals_globals_and_tables() -> Result<()> {
    let build = Build::new("references", Target::Wasm32)?;
    let source = source("references.c");
    let ir = build.clang(&source, &["-O1"])?;
    let mir = build.varloc(&ir, &["--emit", "mir", "--stop-after", "input"])?;
    let mut modules = vec![build.varloc(&mir, &["--emit", "module", "--verify"])?];
    for level in LEVELS {
        let object = object(&build, varloc(&build, level)?, &source)?;
        let link = Command::new("wasm-ld-22").args(["--no-entry", "--allow-undefined"]);
        modules.push(build.make(link.arg(&object), &object, "wasm")?);
    }
    for module in modules {
        build.verify(&module)?;
        let printed = build.step(&node(HOST).arg(&module))?.replace('\n', " ");
        assert_eq!(printed, "0 1 7 9 7 3 6 -58 ", "{}", module.display());
    }
    Ok(())
}
