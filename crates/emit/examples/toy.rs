//! Compiles a toy language to a WebAssembly module that lldb can debug.
//!
//! Each line is `NAME = A OP B`, and `main` returns the last line's value. A value that is next
//! used as the following line's `A`, and never again, stays on the operand stack.
//!
//! ```sh
//! cargo run -p varloc-emit --example toy -- crates/emit/examples/cube.toy cube.wasm
//! varloc-debug serve cube.wasm --invoke main --lldb -o 'b cube.toy:4' -o continue -o v
//! ```

use std::{env, fs};

use anyhow::{Context, Result, bail};
use varloc_emit::history::{Calculator, Place};
use varloc_emit::source::{
    Declared, File, Program, Scope, ScopeKind, Site, Subprogram, Type, TypeKind, Variable,
};
use varloc_emit::{
    Emitter, Function, FunctionDebug, Location, Module, Options, Origin, Row, Signature, Symbol,
    SymbolKind, Target, ValueType,
};
use wasm_encoder::{Instruction, ValType};

/// `NAME = A OP B`
struct Statement<'a> {
    name: &'a str,
    operands: [&'a str; 2],
    operator: Instruction<'static>,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [input, output] = &arguments[..] else { bail!("usage: toy INPUT.toy OUTPUT.wasm") };
    let text = fs::read_to_string(input)?;
    let statements: Vec<Statement> = text.lines().map(parse).collect::<Result<_>>()?;

    // 1. Say what the programmer wrote. Variable N is declared on line N + 1.
    let mut program = Program::default();
    let directory = env::current_dir()?.display().to_string();
    let file = Some(program.files.push(File { name: input.clone(), directory, ..File::default() }));
    let kind = TypeKind::Base { encoding: gimli::DW_ATE_signed.0 };
    let int = Type { kind, name: "int".into(), size_in_bits: Some(32), ..Type::default() };
    let ty = Some(program.types.push(int));
    let main = Subprogram { name: "main".into(), ..Subprogram::default() };
    let main = program.scopes.push(Scope::new(ScopeKind::Subprogram(main.into()), None));
    program.scopes[main].declared = Declared::new(file, 1);
    let mut debug = FunctionDebug::new(main);
    let mut sites = Vec::new();
    for (line, statement) in (1..).zip(&statements) {
        let (name, scope, declared) =
            (statement.name.into(), Some(main), Declared::new(file, line));
        let variable = Variable { name, scope, ty, declared, ..Variable::default() };
        debug.variables.push(program.variables.push(variable).into());
        sites.push(program.sites.push(Site { line, scope, ..Site::default() }));
    }

    // 2. Make the code, and tell the calculator what each instruction does. Local N is variable N's.
    let mut code = wasm_encoder::Function::new([(statements.len() as u32, ValType::I32)]);
    let mut calculator = Calculator::new();
    let here = |code: &wasm_encoder::Function| code.byte_len() as u32;
    for (index, statement) in statements.iter().enumerate() {
        debug.rows.push(Row::new(here(&code), Some(sites[index])));
        let is_waiting = index > 0 && stays_on_stack(&statements[index - 1..]);
        for operand in &statement.operands[usize::from(is_waiting)..] {
            match statements[..index].iter().rposition(|earlier| earlier.name == *operand) {
                Some(local) => code.instruction(&Instruction::LocalGet(local as u32)),
                None => code.instruction(&Instruction::I32Const(number(operand)?)),
            };
        }
        code.instruction(&statement.operator);
        // Nothing says where a variable's range ends. This pop is what ends one on the stack.
        calculator.pop(here(&code), 0);

        let variable = index as u32;
        let (origin, place) = if stays_on_stack(&statements[index..]) {
            (Origin::Stack(0, ValueType::I32), Place::Stack(0))
        } else {
            code.instruction(&Instruction::LocalSet(variable));
            calculator.clobber(here(&code), Place::Local(variable));
            (Origin::Local(variable, ValueType::I32), Place::Local(variable))
        };
        calculator.assign(here(&code), variable, None, Location::value(origin, 32), [place]);
    }
    code.instruction(&Instruction::End);
    debug.histories = calculator.finish(here(&code))?;

    // 3. Write the module.
    let mut module = Module::default();
    let mut symbol = Symbol::new("main", SymbolKind::Function);
    symbol.signature = Some(Signature { parameters: vec![], results: vec![ValueType::I32] });
    let mut function = Function::new(module.symbols.push(symbol), code.into_raw_body());
    let emitter = Emitter::new(&program, Options::new(Target::Wasm32))?;
    emitter.describe(&mut function, &debug)?;
    module.functions.push(function);
    Ok(fs::write(output, emitter.wasm_module(module)?)?)
}

fn parse(line: &str) -> Result<Statement<'_>> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let (name, a, operator, b) = match words[..] {
        [name, "=", a, "+", b] => (name, a, Instruction::I32Add, b),
        [name, "=", a, "-", b] => (name, a, Instruction::I32Sub, b),
        [name, "=", a, "*", b] => (name, a, Instruction::I32Mul, b),
        _ => bail!("`{line}` is not `NAME = A OP B`"),
    };
    Ok(Statement { name, operands: [a, b], operator })
}

fn number(word: &str) -> Result<i32> {
    word.parse().with_context(|| format!("`{word}` is neither a variable nor a number"))
}

/// Whether the first statement's value is the result, or is used only as the second's `A`.
fn stays_on_stack(statements: &[Statement]) -> bool {
    let mut uses = statements[1..].iter().flat_map(|later| later.operands);
    let name = statements[0].name;
    uses.next().is_none_or(|first| first == name) && uses.all(|operand| operand != name)
}
