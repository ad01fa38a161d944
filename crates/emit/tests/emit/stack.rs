//! Debuggers walk an AArch64 stack: saved registers, an inlined frame and an entry value.

use anyhow::Result;
use varloc_emit::history::{Calculator, Place};
use varloc_emit::source::Instance;
use varloc_emit::*;

use crate::support::source::Source;
use crate::support::{build, words};

const SAVE: u32 = 0xa9bf_7bf3; // stp x19, x30, [sp, #-16]!
const RESTORE: u32 = 0xa8c1_7bf3; // ldp x19, x30, [sp], #16
const KEEP_X0: u32 = 0xaa00_03f3; // mov x19, x0
const PASS_41: u32 = 0xd280_0520; // mov x0, #41
const CALL: u32 = 0x9400_0000;
const CLEAR_X19: u32 = 0xd280_0013;
const CLEAR_X0: u32 = 0xd280_0000;
const NOP: u32 = 0xd503_201f;
const RETURN: u32 = 0xd65f_03c0;

fn with_frame(symbol: SymbolId, body: &[u32]) -> Function {
    use FrameRule::*;
    let mut function = Function::new(symbol, words(&[&[SAVE], body, &[RESTORE, RETURN]].concat()));
    let end = function.code.len() as u32 - 4;
    function
        .frame_rules
        .extend([CfaOffset(16), Saved(19, -16), Saved(30, -8)].map(|rule| (4, rule)));
    function.frame_rules.extend([Cfa(31, 0), Restored(19), Restored(30)].map(|rule| (end, rule)));
    function
}

/// `outer(kept)` calls `inner(41)`, which destroys both values and stops in an inlined `leaf`.
fn object(version: DwarfVersion) -> Result<Vec<u8>> {
    let mut source = Source::new();
    let long = source.base("long", 8, gimli::DW_ATE_signed);
    let mut module = Module::default();
    let [outer, inner] =
        ["outer", "inner"].map(|name| module.symbols.push(Symbol::new(name, SymbolKind::Function)));
    let value = |origin| Location::value(origin, 64);

    let mut caller = with_frame(outer, &[KEEP_X0, PASS_41, CALL]);
    let reference = Reference::Aarch64(Aarch64Field::Call, inner.into());
    caller.relocations.push(Relocation { offset: 12, reference });
    let mut caller_debug = FunctionDebug::new(source.function("outer", 10));
    let scope = caller_debug.subprogram;
    caller_debug.rows.push(Row::new(8, Some(source.site(11, scope, None))));
    caller_debug.variables.push(source.variable("kept", scope, long).into());
    let mut calculator = Calculator::new();
    calculator.assign(8, 0, None, value(Origin::Register(19)), [Place::Register(19)]);
    calculator.clobber(20, Place::Register(19));
    caller_debug.histories = calculator.finish(24)?;
    let mut call = Call::new(16, Some(inner));
    call.arguments.push((0, value(Origin::Constant(41))));
    caller_debug.calls = Some(vec![call]);

    let mut callee = with_frame(inner, &[CLEAR_X19, CLEAR_X0, NOP, NOP]);
    let mut callee_debug = FunctionDebug::new(source.function("inner", 20));
    let (scope, leaf) = (callee_debug.subprogram, source.function("leaf", 30));
    let inlined_at = Some(source.site(21, scope, None));
    let sites = [(12, 31, leaf, inlined_at), (16, 32, leaf, inlined_at), (20, 22, scope, None)];
    callee_debug.rows = sites
        .map(|(offset, line, scope, at)| Row::new(offset, Some(source.site(line, scope, at))))
        .into();
    callee_debug.frame_base = Some(FrameBase::Cfa);
    callee_debug.variables = vec![
        source.variable("passed", scope, long).into(),
        Instance { id: source.variable("saved", leaf, long), inlined_at },
    ];
    let mut calculator = Calculator::new();
    calculator.assign(0, 0, None, value(Origin::EntryValue(0)), []);
    calculator.assign(4, 1, None, value(Origin::Memory(Base::Frame, -16)), [Place::Frame]);
    calculator.clobber(24, Place::Frame);
    callee_debug.histories = calculator.finish(28)?;

    let mut options = Options::new(Target::Aarch64);
    options.dwarf_version = version;
    let emitter = Emitter::new(&source.program, options)?;
    emitter.describe(&mut caller, &caller_debug)?;
    emitter.describe(&mut callee, &callee_debug)?;
    module.functions = vec![caller, callee];
    Ok(emitter.object(module)?)
}

#[test]
fn every_frame_has_its_values() -> Result<()> {
    for version in [DwarfVersion::V4, DwarfVersion::V5] {
        let build = build(&format!("stack-{version:?}"), Target::Aarch64)?;
        let driver = build.write("driver.c", "void outer(long); int main(void) { outer(7); }")?;
        let program = build.link(&[build.write("stack.o", object(version)?)?, driver], &[])?;
        build.verify(&program)?;
        for (debugger, show) in
            [(testkit::Debugger::Gdb, "info locals"), (testkit::Debugger::Lldb, "v")]
        {
            let commands = ["b test.c:32", "continue", show, "up", show, "up", show, "up"];
            let transcript = build.debug(debugger, &program, &commands)?;
            let expected =
                ["leaf", "saved = 7", "test.c:21", "passed = 41", "test.c:11", "kept = 7", "main"];
            testkit::require_in_order(&transcript, &expected)?;
        }
    }
    Ok(())
}
