//! Writes the slow paths of some runs, as a module of their own.
//!
//! A slow path tests for a probe before each instruction. It keeps all locals and operands in the
//! shadow memory, where the debugger can read them. It leaves the last instruction to its caller.

use wasm_encoder::{
    BlockType, CodeSection, EntityType, ExportKind, ExportSection, FunctionSection, GlobalType,
    ImportSection, MemoryType, Module, TypeSection, ValType,
};

use super::plan::{Function, Kind, Run};
use super::shadow::{Assembler, Layout, Number, RUNNING, Slot};
use crate::image::Image;
use crate::machine::wasm::code;

/// The program's memory has index 0, as in the instructions that are copied.
const SHADOW: u32 = 1;
/// The imported function, which takes a slow path's parameters and the number of an instruction.
const PROBE: u32 = 0;
/// A slow path's parameters.
const FRAME: u32 = 0;
const RUN: u32 = 1;

/// A module that exports each slow path under its number in the module.
pub struct SlowPaths {
    pub bytes: Vec<u8>,
    /// It imports the function for probes, the two memories, and then these globals of the program's.
    pub globals: Vec<u32>,
}

pub fn write<'a>(
    image: &Image,
    layout: Layout,
    global_types: &[Option<GlobalType>],
    runs: impl Iterator<Item = (&'a Function, &'a Run)>,
) -> SlowPaths {
    let (mut functions, mut exports) = (FunctionSection::new(), ExportSection::new());
    let (mut bodies, mut globals) = (CodeSection::new(), Vec::new());
    for (number, (function, run)) in (0..).zip(runs) {
        functions.function(0);
        exports.export(&number.to_string(), ExportKind::Func, PROBE + 1 + number);
        bodies.raw(&body(image, layout, function, run, &mut globals));
    }

    let (mut types, mut imports) = (TypeSection::new(), ImportSection::new());
    types.ty().function([ValType::I32; 2], []);
    types.ty().function([ValType::I32; 3], []);
    let memory = MemoryType {
        minimum: 0,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    imports.import("", "probe", EntityType::Function(1));
    imports.import("", "memory", memory).import("", "shadow", memory);
    for ty in globals.iter().filter_map(|&global| global_types[global as usize]) {
        imports.import("", "global", ty);
    }
    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions).section(&exports).section(&bodies);
    SlowPaths { bytes: module.finish(), globals }
}

fn body(
    image: &Image,
    layout: Layout,
    function: &Function,
    run: &Run,
    globals: &mut Vec<u32>,
) -> Vec<u8> {
    let mut import = |global| {
        let known = globals.iter().position(|&it| it == global);
        known.unwrap_or_else(|| {
            globals.push(global);
            globals.len() - 1
        }) as u32
    };
    let mut code = Assembler::new(SHADOW, FRAME);
    // It declares no locals.
    code.bytes.push(0);
    for number in run.instructions.clone() {
        let instruction = &function.instructions[number];
        code.test(layout.probes + instruction.pc);
        code.sink().if_(BlockType::Empty);
        code.sink().local_get(FRAME).local_get(RUN).i32_const(number as i32).call(PROBE).end();

        let mut stack = function.stack_before(number).map_while(|it| function.operand(it));
        let result = function.result(number).and_then(|it| function.operand(it));
        let local = |index| function.local(index).expect(NUMBERS);
        match instruction.kind {
            Kind::LocalGet(index) => {
                code.store(result.expect(NUMBERS), |code| code.load(local(index)))
            }
            Kind::LocalSet(index) => {
                code.store(local(index), |code| code.load(stack.next().expect(NUMBERS)))
            }
            Kind::GlobalGet(index) => {
                code.store(result.expect(NUMBERS), |code| _ = code.sink().global_get(import(index)))
            }
            Kind::GlobalSet(index) => {
                code.load(stack.next().expect(NUMBERS));
                code.sink().global_set(import(index));
            }
            Kind::Plain { operands } => {
                let running = Slot { ty: Number::I32, is_in_frame: false, offset: RUNNING };
                code.store(running, |code| _ = code.sink().i32_const(number as i32));
                let operands: Vec<Slot> = stack.take(operands as usize).collect();
                let compute = |code: &mut Assembler| {
                    operands.iter().rev().for_each(|&operand| code.load(operand));
                    code.bytes.extend(code::bytes(image, function.extent(number)));
                };
                match result {
                    Some(result) => code.store(result, compute),
                    None => compute(&mut code),
                }
            }
            Kind::Opening | Kind::BranchIf(_) | Kind::Call | Kind::TailCall | Kind::Other => {}
        }
    }
    code.sink().end();
    code.bytes
}

const NUMBERS: &str = "an instruction with a reference ends its run";
