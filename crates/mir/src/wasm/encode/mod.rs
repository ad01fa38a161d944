//! Encodes a finished function, and notes for value tracking what each instruction does.

mod control;
mod numeric;
mod scopes;

use cranelift_entity::EntityRef;
use varloc_emit::{Address, Reference, Relocation, Signature, SymbolId, WasmField};
use wasm_encoder::{Encode, InstructionSink, MemArg, MemArgTarget, ValType};

use self::scopes::Scopes;
use super::op::departure;
use super::{Function, Inst, Op};
use crate::ir::{Align, Block, Opcode, Operand, Place, Symbol, Type};
use crate::pass::Context;
use crate::track::{Effect, Trace};
use crate::{Error, Result};

/// An index or offset whose encoding takes the five bytes that a linker needs.
const HOLE: u32 = 1 << 30;
const HOLE_BYTES: usize = 5;

struct Encoder<'a> {
    function: &'a Function,
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    scopes: Scopes,
    is_legacy: bool,
}

pub fn run(cx: &Context<'_>, function: &Function) -> Result<(varloc_emit::Function, Trace)> {
    let mut encoder = Encoder {
        function,
        bytes: declare_locals(function),
        relocations: Vec::new(),
        scopes: Scopes::default(),
        is_legacy: cx.options.legacy_exceptions,
    };
    let mut trace = Trace::new(encoder.bytes.len() as u32);
    encoder.start_function()?;
    for (index, &block) in function.layout.iter().enumerate() {
        let (next, data) = (function.layout.get(index + 1).copied(), &function.blocks[block]);
        let unwinder = data.pad().map(|_| departure(&data.insts));
        for (index, inst) in data.insts.iter().enumerate() {
            encoder.encode(inst, block, next).map_err(|error| error.at(inst.from.site.expand()))?;
            add_effects(function, inst, &mut trace);
            if unwinder == Some(index) {
                trace.add(Effect::Unwind);
            }
            trace.end_inst(encoder.bytes.len() as u32);
        }
    }
    // Exceptions come here from anywhere, so no instruction's line or variables may cover it.
    if encoder.scopes.has_callers_landing() {
        encoder.end_function()?;
    }
    let mut code = varloc_emit::Function::new(symbol_id(function.symbol), encoder.bytes);
    code.relocations = encoder.relocations;
    Ok((code, trace))
}

fn symbol_id(symbol: Symbol) -> SymbolId {
    SymbolId::new(symbol.index())
}

/// Whether finished code has a `return_call` or a `return_call_indirect`. Either is one byte, which
/// the hole for a function or a type follows.
pub fn has_tail_call(function: &varloc_emit::Function) -> bool {
    const OPCODES: [u8; 2] = [0x12, 0x13];
    function.relocations.iter().any(|Relocation { offset, reference }| {
        matches!(reference, Reference::Wasm(WasmField::Callee(..) | WasmField::Type(_)))
            && OPCODES.contains(&function.code[*offset as usize - 1])
    })
}

/// The bytes that declare the locals after the parameters, in runs of one type.
fn declare_locals(function: &Function) -> Vec<u8> {
    let mut types = Vec::new();
    for operand in function.insts().flat_map(Inst::operands) {
        if let Some(Place::Local(index)) = operand.place {
            types.resize(types.len().max(index as usize + 1), None);
            types[index as usize] = Some(function.values.ty(operand.value));
        }
    }
    let own = types.get(function.signature.params.len()..).unwrap_or_default();
    let runs: Vec<_> = own.chunk_by(|a, b| a == b).collect();
    let mut bytes = Vec::new();
    runs.len().encode(&mut bytes);
    for run in runs {
        run.len().encode(&mut bytes);
        let ty = match run[0] {
            Some(Type::I64) => ValType::I64,
            Some(Type::F32) => ValType::F32,
            Some(Type::F64) => ValType::F64,
            Some(Type::Exception) => ValType::EXNREF,
            _ => ValType::I32,
        };
        ty.encode(&mut bytes);
    }
    bytes
}

fn add_effects(function: &Function, inst: &Inst, trace: &mut Trace) {
    if matches!(inst.op, Op::LocalGet | Op::LocalSet | Op::Tee)
        && let (Some(from), Some(to)) =
            (inst.args()[0].place, inst.results()[inst.results().len() - 1].place)
    {
        trace.add(Effect::Copy { to, from, bits: 64 });
        if function.frame.base.is_some_and(|base| base.place == Some(to)) {
            trace.add(Effect::FrameBuilt);
        }
        if inst.op != Op::LocalSet {
            return;
        }
    }
    if let Some(Operand { place: Some(Place::Stack(depth)), .. }) = inst.args().first() {
        trace.add(Effect::Pop { depth: *depth });
    }
    for &Operand { value, place } in inst.results() {
        if let Some(place @ Place::Stack(_)) = place {
            trace.add(Effect::Define { place, value });
        }
    }
}

impl Encoder<'_> {
    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.bytes)
    }

    /// Says what fills the hole that ends `later` holes before the end of the code.
    fn relocate(&mut self, later: usize, field: WasmField) {
        self.relocate_at(self.bytes.len() - HOLE_BYTES * (1 + later), field);
    }

    fn relocate_at(&mut self, offset: usize, field: WasmField) {
        let (offset, reference) = (offset as u32, Reference::Wasm(field));
        self.relocations.push(Relocation { offset, reference });
    }

    fn encode(&mut self, inst: &Inst, block: Block, next: Option<Block>) -> Result<()> {
        let ty = |operand: Option<&Operand>| {
            operand.map(|operand| self.function.values.ty(operand.value))
        };
        let (arg, result) = (ty(inst.args().first()), ty(inst.results().first()));
        let unencodable =
            || Error::invalid(format!("wasm has no {:?} for these operands", inst.op));
        let local = |operand: Option<&Operand>| match operand.and_then(|operand| operand.place) {
            Some(Place::Local(index)) => Ok(index),
            _ => Err(unencodable()),
        };
        let mut sink = InstructionSink::new(&mut self.bytes);
        match inst.op {
            Op::LocalGet => _ = sink.local_get(local(inst.args().first())?),
            Op::LocalSet => _ = sink.local_set(local(inst.results().last())?),
            Op::Tee => _ = sink.local_tee(local(inst.results().last())?),
            Op::Drop => _ = sink.drop(),
            Op::Select => _ = sink.select(),
            Op::MemoryCopy => _ = sink.memory_copy(0, 0),
            Op::MemoryFill => _ = sink.memory_fill(0),
            Op::MemorySize => _ = sink.memory_size(0),
            Op::MemoryGrow => _ = sink.memory_grow(0),
            Op::Trap => _ = sink.unreachable(),
            Op::Keep => {}
            Op::Address { symbol, offset } => {
                sink.i32_const(HOLE as i32);
                self.relocate(
                    0,
                    WasmField::Constant(Address {
                        symbol: symbol_id(symbol),
                        addend: offset.into(),
                    }),
                );
            }
            Op::Load { memory, extension, align, symbol, offset, .. } => {
                let access = memory_argument(align, symbol, offset);
                result
                    .and_then(|ty| numeric::load(&mut sink, ty, memory, extension, access))
                    .ok_or_else(unencodable)?;
                self.relocate_offset(symbol, offset);
            }
            Op::Store { memory, align, symbol, offset } => {
                let access = memory_argument(align, symbol, offset);
                ty(inst.args().last())
                    .and_then(|ty| numeric::store(&mut sink, ty, memory, access))
                    .ok_or_else(unencodable)?;
                self.relocate_offset(symbol, offset);
            }
            Op::GetStackPointer | Op::SetStackPointer => {
                if result.is_some() {
                    sink.global_get(HOLE)
                } else {
                    sink.global_set(HOLE)
                };
                self.relocate(0, WasmField::StackPointer);
            }
            Op::Call { callee, .. } => {
                sink.call(HOLE);
                self.relocate(
                    0,
                    WasmField::Callee(
                        symbol_id(callee),
                        self.signature(inst.args(), inst.results()),
                    ),
                );
            }
            Op::CallIndirect { .. } => {
                sink.call_indirect(HOLE, HOLE);
                let (_, args) = inst.args().split_last().ok_or_else(unencodable)?;
                self.relocate(1, WasmField::Type(self.signature(args, inst.results())));
                self.relocate(0, WasmField::Table);
            }
            Op::ReturnCall { callee } => {
                sink.return_call(HOLE);
                self.relocate(
                    0,
                    WasmField::Callee(symbol_id(callee), self.tail_signature(inst.args())),
                );
                self.terminate(inst.op, block, next)?;
            }
            Op::ReturnCallIndirect => {
                sink.return_call_indirect(HOLE, HOLE);
                let (_, args) = inst.args().split_last().ok_or_else(unencodable)?;
                self.relocate(1, WasmField::Type(self.tail_signature(args)));
                self.relocate(0, WasmField::Table);
                self.terminate(inst.op, block, next)?;
            }
            Op::ExceptionTable => {
                sink.i32_const(HOLE as i32);
                self.relocate(0, WasmField::ExceptionTable);
            }
            Op::Payload { tag, .. } => self.payload(inst, tag)?,
            op if op.is_marker() => self.mark(op, block)?,
            op if op.is_terminator() => self.terminate(op, block, next)?,
            op => result
                .and_then(|result| numeric::compute(&mut sink, op, arg, result))
                .ok_or_else(unencodable)?,
        }
        Ok(())
    }

    fn relocate_offset(&mut self, symbol: Option<Symbol>, offset: u32) {
        if let Some(symbol) = symbol {
            self.relocate(
                0,
                WasmField::Offset(Address { symbol: symbol_id(symbol), addend: offset.into() }),
            );
        }
    }

    fn signature(&self, args: &[Operand], results: &[Operand]) -> Signature {
        let types = |operands: &[Operand]| {
            operands.iter().map(|x| self.function.values.ty(x.value).into()).collect()
        };
        Signature { parameters: types(args), results: types(results) }
    }

    fn tail_signature(&self, args: &[Operand]) -> Signature {
        let results = self.function.signature.results.iter().map(|result| result.ty.into());
        Signature { results: results.collect(), ..self.signature(args, &[]) }
    }
}

fn memory_argument(align: Align, symbol: Option<Symbol>, offset: u32) -> MemArg {
    MemArg {
        offset: if symbol.is_some() { HOLE } else { offset }.into(),
        align: align.log2(),
        target: MemArgTarget::Memory(0),
        ordering: None,
    }
}
