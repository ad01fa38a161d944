//! Reads small pieces of IR, and checks what comes of them.

mod assignments;
mod code;
mod errors;
mod facts;
mod intrinsics;
mod module;
mod records;
mod robustness;
mod stale;
mod tables;

use varloc_llvm::Error;
use varloc_mir::generic::Function;
use varloc_mir::ir::{Architecture, Module};
use varloc_mir::pass::{Context, Options};
use varloc_mir::pipeline::{Backend, Body, Stage};
use varloc_mir::wasm::Wasm;

const SAMPLE: &str = include_str!("sample.ll");

/// Reads and lowers a whole file. Whatever the reader accepts must pass MIR's verifier.
fn try_read(text: &[u8], target: Option<Architecture>) -> Result<(Module, Vec<Function>), Error> {
    let (module, bodies) = varloc_llvm::read(
        text,
        varloc_llvm::Options { architecture: target, ..Default::default() },
    )?;
    let functions = (0..bodies.count()).map(|index| bodies.lower(index, &module));
    let functions: Vec<_> = functions.collect::<Result<_, _>>()?;
    let text = String::from_utf8_lossy(text);
    varloc_mir::verify::module(&module).unwrap_or_else(|fault| panic!("{fault:?} in\n{text}"));
    let options = Options::default();
    let cx = Context::new(&module, &options);
    for function in &functions {
        // Generic MIR has the same rules on both targets.
        let verified = Body::<Wasm>::Generic(function.clone()).verify(&cx, Stage::INPUT);
        verified.unwrap_or_else(|error| panic!("{error} in\n{text}"));
    }
    Ok((module, functions))
}

fn read(text: &str, target: Architecture) -> (Module, Vec<Function>) {
    try_read(text.as_bytes(), Some(target)).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

/// The first function, after the passes that the target `T` runs before `simplify-flow`.
fn prepared<T: Backend>(text: &str, target: Architecture, options: &Options) -> Function {
    let (module, mut functions) = read(text, target);
    let cx = Context::new(&module, options);
    let stage = Stage::<T>::named("choose-frame-pointer").unwrap();
    match Body::Generic(functions.remove(0)).run(&cx, Stage::INPUT, stage).unwrap() {
        Body::Generic(function) => function,
        Body::Selected(_) => panic!("those passes come before selection"),
    }
}

/// The whole file as MIR text.
fn print(module: Module, functions: Vec<Function>) -> String {
    let bodies = functions.into_iter().map(Body::<Wasm>::Generic).collect();
    varloc_mir::pipeline::print(&varloc_mir::pipeline::Unit { module, stage: Stage::INPUT, bodies })
}

/// The lines inside the first function, as MIR text.
fn body(text: &str, target: Architecture) -> Vec<String> {
    let (module, functions) = read(text, target);
    let printed = print(module, functions);
    let inside = printed.lines().skip_while(|line| !line.starts_with("block")).skip(1);
    inside.take_while(|&line| line != "}").map(|line| line.trim().to_owned()).collect()
}
