//! Real debuggers stop where the source does.

use anyhow::Result;
use testkit::{Build, Debugger, Target, fixture, require_in_order};

#[test]
fn a_breakpoint_is_hit_in_the_later_copy_of_a_line() -> Result<()> {
    let build = Build::new("copied-line", Target::Aarch64)?;
    let object = build.varloc(&fixture("tracking/copied-line.mir"), &["-O2"])?;
    let program = build.link(&[object], &[])?;
    for (debugger, hit) in [(Debugger::Gdb, "Breakpoint 1.2,"), (Debugger::Lldb, "breakpoint 1.2")]
    {
        let transcript = build.debug(debugger, &program, &["b copied.c:9", "continue"])?;
        require_in_order(&transcript, &["2 locations", hit])?;
    }
    Ok(())
}
