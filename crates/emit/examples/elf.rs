//! Writes an AArch64 object for `cube.c`, in which `side` moves from one register to another.
//!
//! ```sh
//! cargo run -p varloc-emit --example elf -- cube.o
//! llvm-dwarfdump cube.o
//! ```

use anyhow::{Context, Result};
use varloc_emit::history::{Calculator, Place};
use varloc_emit::source::{
    Declared, File, Program, Scope, ScopeKind, Site, Subprogram, Type, TypeKind, Variable,
};
use varloc_emit::{
    Emitter, Function, FunctionDebug, Location, Module, Options, Origin, Row, Symbol, SymbolKind,
    Target,
};

/// Each instruction, and its line.
const CODE: [(u32, u32); 4] = [
    (0x2a00_03e1, 1), // mov w1, w0        1  int cube(int side) {
    (0x1b01_7c20, 2), // mul w0, w1, w1    2      int square = side * side;
    (0x1b01_7c00, 3), // mul w0, w0, w1    3      return square * side;
    (0xd65f_03c0, 4), // ret               4  }
];

fn main() -> Result<()> {
    let output = std::env::args().nth(1).context("usage: elf OUTPUT.o")?;

    let mut program = Program::default();
    let file = Some(program.files.push(File { name: "cube.c".into(), ..File::default() }));
    let kind = TypeKind::Base { encoding: gimli::DW_ATE_signed.0 };
    let int = Type { kind, name: "int".into(), size_in_bits: Some(32), ..Type::default() };
    let ty = Some(program.types.push(int));
    let cube = Subprogram { name: "cube".into(), ..Subprogram::default() };
    let cube = program.scopes.push(Scope::new(ScopeKind::Subprogram(cube.into()), None));
    program.scopes[cube].declared = Declared::new(file, 1);
    let (mut debug, scope) = (FunctionDebug::new(cube), Some(cube));
    for (name, argument) in [("side", Some(1)), ("square", None)] {
        let variable = Variable { name: name.into(), scope, ty, argument, ..Variable::default() };
        debug.variables.push(program.variables.push(variable).into());
    }
    for (offset, (_, line)) in (0..).step_by(4).zip(CODE) {
        let site = program.sites.push(Site { line, scope, ..Site::default() });
        debug.rows.push(Row::new(offset, Some(site)));
    }

    // Variables go by their positions in `debug.variables`, and events by their instructions' ends.
    let (side, square) = (0, 1);
    let register = |number| Location::value(Origin::Register(number), 32);
    let mut calculator = Calculator::new();
    calculator.assign(0, side, None, register(0), [Place::Register(0)]);
    calculator.assign(4, side, None, register(1), [Place::Register(1)]);
    calculator.clobber(8, Place::Register(0));
    calculator.assign(8, square, None, register(0), [Place::Register(0)]);
    calculator.clobber(12, Place::Register(0));
    debug.histories = calculator.finish(16)?;

    let mut module = Module::default();
    let symbol = module.symbols.push(Symbol::new("cube", SymbolKind::Function));
    let code = CODE.iter().flat_map(|(word, _)| word.to_le_bytes()).collect();
    let mut function = Function::new(symbol, code);
    let emitter = Emitter::new(&program, Options::new(Target::Aarch64))?;
    emitter.describe(&mut function, &debug)?;
    module.functions.push(function);
    Ok(std::fs::write(output, emitter.object(module)?)?)
}
