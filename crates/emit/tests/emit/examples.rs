//! The examples make files that run, and whose variables debuggers read.

use anyhow::Result;
use testkit::{Command, Debugger, project, require_in_order};
use varloc_emit::Target;

use crate::support::build;

#[test]
fn lldb_shows_the_toys_local_and_its_operand() -> Result<()> {
    let build = build("example-toy", Target::Wasm32)?;
    let module = build.dir().join("cube.wasm");
    let toy = Command::new(project::example("toy")?).dir(project::root());
    build.step(&toy.arg("crates/emit/examples/cube.toy").arg(&module))?;
    build.verify(&module)?;
    let dwarf = build.dwarfdump(&module, &["--debug-info"])?;
    let (local, operand) = ("DW_OP_WASM_location 0x0 0x0", "DW_OP_WASM_location 0x2 0x0");
    require_in_order(&dwarf, &["\"side\"", local, "\"square\"", "\"cube\"", operand])?;

    let commands = ["b cube.toy:4", "continue", "frame variable", "continue"];
    let transcript = build.step(&build.serve(&module, &commands)?.args(["--invoke", "main"]))?;
    let shown = ["-> 4", "side = 7", "square = <variable not available>", "cube = 343"];
    require_in_order(&transcript, &shown)?;
    require_in_order(&transcript, &["\n350\n"])
}

#[test]
fn the_elf_object_links_runs_and_is_read() -> Result<()> {
    let build = build("example-elf", Target::Aarch64)?;
    let object = build.dir().join("cube.o");
    build.step(&Command::new(project::example("elf")?).arg(&object))?;
    let main = build.write("main.c", "int cube(int); int main(void) { return cube(7) != 343; }")?;
    let program = build.link(&[object, main], &[])?;
    build.verify(&program)?;
    build.run(&program)?;

    for (debugger, commands) in [
        (Debugger::Lldb, ["b cube.c:3", "continue", "frame variable", "next", "frame variable"]),
        (Debugger::Gdb, ["b cube.c:3", "continue", "info locals", "next", "info locals"]),
    ] {
        let transcript = build.debug(debugger, &program, &commands)?;
        require_in_order(&transcript, &["side=7", "square = 49", "square = <"])?;
    }
    Ok(())
}
