//! The shape of the DWARF, as `llvm-dwarfdump` reads it.

use anyhow::Result;
use varloc_emit::history::Calculator;
use varloc_emit::source::*;
use varloc_emit::{
    DwarfVersion, Emitter, Function, FunctionDebug, Location, Module, Options, Origin, Row, Symbol,
    SymbolKind, Target,
};

use crate::support::source::Source;
use crate::support::{build, words};

/// The size of nearly every function here.
const SIZE: u32 = 64;

fn object(
    program: &Program,
    functions: &[FunctionDebug],
    version: DwarfVersion,
    size: u32,
) -> Result<Vec<u8>> {
    let mut options = Options::new(Target::Aarch64);
    options.dwarf_version = version;
    let emitter = Emitter::new(program, options)?;
    let mut module = Module::default();
    for (number, debug) in functions.iter().enumerate() {
        let symbol = module.symbols.push(Symbol::new(format!("f{number}"), SymbolKind::Function));
        let mut function = Function::new(symbol, words(&[0xd503_201f]).repeat(size as usize / 4));
        emitter.describe(&mut function, debug)?;
        module.functions.push(function);
    }
    Ok(emitter.object(module)?)
}

/// Requires valid DWARF in both versions, whose entries have the `expected` texts in order.
fn check(
    name: &str,
    program: &Program,
    functions: &[FunctionDebug],
    expected: &[&str],
) -> Result<()> {
    for version in [DwarfVersion::V4, DwarfVersion::V5] {
        let build = build(&format!("{name}-{version:?}"), Target::Aarch64)?;
        let file = build.write("test.o", object(program, functions, version, SIZE)?)?;
        build.verify(&file)?;
        let dump = build.dwarfdump(&file, &["--debug-info"])?.replace("DW_AT_", "");
        let is_reference = |word: &str| word.starts_with('(') && !word.ends_with(')');
        // Leave out the offsets of entries and lists, and the leading zeros of addresses.
        let words = dump.split_whitespace().map(|word| match word.split_once("0x") {
            Some((before, digits))
                if digits.starts_with("00000000000000") && !is_reference(word) =>
            {
                format!("{before}{} ", &digits[14..])
            }
            Some((before, _)) => before.to_owned(),
            None => format!("{word} "),
        });
        let dump: String = words.collect();
        let mut rest = dump.as_str();
        for text in expected {
            rest = rest.split_once(text).unwrap_or_else(|| panic!("no `{text}` in {rest}")).1;
        }
    }
    Ok(())
}

#[test]
fn ranges_are_trimmed_to_scopes_and_joined_across_their_gaps() -> Result<()> {
    let mut source = Source::new();
    let int = source.base("int", 4, gimli::DW_ATE_signed);
    let mut debug = FunctionDebug::new(source.function("f", 1));
    let scope = debug.subprogram;
    let silent = source.scope(ScopeKind::Block, Some(scope.into()), 2);
    let [block, dead] =
        [3, 4].map(|line| source.scope(ScopeKind::Block, Some(silent.into()), line));
    let rows = [(8, block), (16, silent), (24, block), (32, scope)];
    debug.rows =
        rows.map(|(offset, scope)| Row::new(offset, Some(source.site(5, scope, None)))).into();
    let names = ["throughout", "partly", "constant", "outside"];
    debug.variables = names.map(|name| source.variable(name, block, int).into()).into();
    source.variable("unreached", dead, int);
    for (name, position) in [("second", 2), ("first", 1)] {
        let parameter = source.variable(name, scope, int);
        source.program.variables[parameter].argument = Some(position);
    }
    let label = Label { name: "again".into(), scope: Some(scope), ..Label::default() };
    debug.labels.push(source.program.labels.push(label).into());

    let register = |number| Location::value(Origin::Register(number), 32);
    let mut calculator = Calculator::new();
    calculator.assign(0, 0, None, register(1), []);
    calculator.assign(0, 1, None, register(2), []);
    calculator.assign(8, 2, None, Location::value(Origin::Constant(0xffff_fffe), 32), []);
    calculator.unassign(16, 0, None);
    calculator.assign(20, 0, None, register(1), []);
    calculator.unassign(28, 1, None);
    calculator.assign(32, 3, None, register(3), []);
    calculator.label(40, 0);
    debug.histories = calculator.finish(SIZE)?;

    let expected = [
        "\"first\"",
        "\"second\"",
        "name (\"again\") low_pc (28)",
        "DW_TAG_lexical_block ranges",
        "[08, 10) [18, 20))",
        "\"throughout\"",
        "\"int\") location (DW_OP_reg1 W1)",
        "\"partly\"",
        "[08, 1c): DW_OP_reg2 W2)",
        "\"constant\"",
        "\"int\") const_value (-2)",
        "\"outside\"",
        "\"int\") NULL",
        "DW_TAG_lexical_block low_pc (00) high_pc (00)",
        "\"unreached\"",
    ];
    check("ranges", &source.program, &[debug], &expected)
}

#[test]
fn minimal_debug_information_is_enough() -> Result<()> {
    let mut program = Program::default();
    let scope = program.scopes.push(Scope::new(ScopeKind::Subprogram(Box::default()), None));
    let mut debug = FunctionDebug::new(scope);
    debug.rows = vec![Row::new(0, Some(program.sites.push(Site::default()))), Row::new(4, None)];
    debug.variables.push(program.variables.push(Variable::default()).into());
    let mut calculator = Calculator::new();
    calculator.assign(0, 0, None, Location::value(Origin::Register(0), 1), []);
    debug.histories = calculator.finish(SIZE)?;
    let location = "location (DW_OP_breg0 W0+0, DW_OP_lit1, DW_OP_and, DW_OP_stack_value)";
    check("minimal", &program, &[debug], &["DW_TAG_subprogram", "DW_TAG_variable", location])
}

#[test]
fn units_share_types_and_abstract_functions() -> Result<()> {
    let mut source = Source::new();
    let namespace = ScopeKind::Namespace { name: "space".into(), is_inline: false };
    let namespace = source.scope(namespace, None, 0);
    let int = source.base("int", 4, gimli::DW_ATE_signed);
    source.base("unreachable", 4, gimli::DW_ATE_signed);
    let helper = source.function("helper", 1);
    source.variable("local", helper, int);
    source.unit = source.scope(ScopeKind::Unit(Box::default()), None, 0);
    let mut user = FunctionDebug::new(source.function("user", 5));
    source.variable("own", user.subprogram, int);
    let call = source.site(6, user.subprogram, None);
    user.rows.push(Row::new(8, Some(source.site(2, helper, Some(call)))));
    for function in [helper, user.subprogram] {
        source.program.scopes[function].parent = Some(namespace.into());
    }

    let functions = [FunctionDebug::new(helper), user];
    let expected = [
        "DW_TAG_compile_unit",
        "DW_TAG_subprogram abstract_origin (\"helper\")",
        "DW_TAG_namespace name (\"space\")",
        "name (\"helper\") external (true) inline (DW_INL_inlined)",
        "DW_TAG_compile_unit",
        "DW_TAG_namespace name (\"space\")",
        "name (\"own\") type (\"int\")",
        "DW_TAG_inlined_subroutine abstract_origin (\"helper\") call_file",
        "call_line (6)",
        "DW_TAG_variable abstract_origin (\"local\")",
    ];
    let file = object(&source.program, &functions, DwarfVersion::V4, SIZE)?;
    assert!(!file.windows(11).any(|bytes| bytes == b"unreachable"));
    check("units", &source.program, &functions, &expected)
}

#[test]
fn gimli_reads_back_every_step_between_two_rows() -> Result<()> {
    let mut source = Source::new();
    let mut debug = FunctionDebug::new(source.function("f", 1));
    let included = source.scope(ScopeKind::Included, Some(debug.subprogram.into()), 1);
    let header = source.program.files.push(File { name: "test.h".into(), ..File::default() });
    source.program.scopes[included].declared.file = Some(header);
    let (mut offset, mut expected) = (0, Vec::new());
    for (steps, lines) in (1..40).flat_map(|steps| (0..12).map(move |lines| (steps, lines))) {
        for (line, file, scope) in [(100, 1, debug.subprogram), (100 + lines, 2, included)] {
            debug.rows.push(Row::new(offset, Some(source.site(line, scope, None))));
            expected.push((u64::from(offset), file, u64::from(line)));
            offset += 4 * steps;
        }
    }

    let file = object(&source.program, &[debug], DwarfVersion::V4, offset)?;
    let dwarf = crate::support::evaluate::load(&file)?;
    let table = dwarf.debug_line.program(gimli::DebugLineOffset(0), 8, None, None)?;
    let (mut table, mut rows) = (table.rows(), Vec::new());
    while let Some((_, row)) = table.next_row()? {
        rows.push((row.address(), row.file_index(), row.line().map_or(0, u64::from)));
    }
    assert_eq!(rows.pop().map(|(end, ..)| end), Some(offset.into()));
    assert_eq!(rows, expected);
    Ok(())
}

#[test]
fn nesting_of_any_depth_needs_no_stack() -> Result<()> {
    const DEPTH: usize = 30_000;
    let mut source = Source::new();
    let mut debug = FunctionDebug::new(source.function("f", 1));
    let mut ty = source.base("int", 4, gimli::DW_ATE_signed);
    let (mut scope, mut call) = (debug.subprogram, None);
    for _ in 0..DEPTH {
        let outer = source.structure("s", 4, &[("m", ty, 0)]);
        source.program.types[ty].parent = Some(outer.into());
        ty = outer;
        call = Some(source.site(1, scope, call));
        scope = source.function("inlined", 1);
    }
    source.variable("v", scope, ty);
    debug.rows.push(Row::new(4, Some(source.site(1, scope, call))));

    let file = object(&source.program, &[debug], DwarfVersion::V5, SIZE)?;
    let dwarf = crate::support::evaluate::load(&file)?;
    let unit = dwarf.units().next()?.unwrap();
    let abbreviations = dwarf.abbreviations(&unit)?;
    let mut entries = unit.entries(&abbreviations);
    let (mut calls, mut types) = (0, 0);
    while let Some(entry) = entries.next_dfs()? {
        match entry.tag() {
            gimli::DW_TAG_inlined_subroutine => calls = entry.depth(),
            gimli::DW_TAG_structure_type => types = entry.depth(),
            _ => {}
        }
    }
    assert_eq!((calls as usize, types as usize), (DEPTH + 1, DEPTH));
    Ok(())
}
