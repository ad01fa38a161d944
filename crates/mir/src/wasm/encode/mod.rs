//! Encodes a finished function, and notes for value tracking what each instruction does.

mod addresses;
mod assembly;
mod atomics;
mod control;
mod limits;
mod locals;
mod numeric;
mod references;
mod scopes;
mod vectors;

use varloc_emit::{Address, LinkerGlobal, Reference, Relocation, Signature, WasmField};
use wasm_encoder::{InstructionSink, MemArg, MemArgTarget};

use self::scopes::Scopes;
use super::op::{ThreadBlock, departure};
use super::{Function, Inst, Op};
use crate::ir::{Align, Block, Feature, Module, Opcode, Operand, Place, Symbol};
use crate::output::Statement;
use crate::pass::Context;
use crate::track::{Effect, Trace};
use crate::{Error, Result};

/// An index or offset whose encoding takes the five bytes that a linker needs.
const HOLE: u32 = 1 << 30;
const HOLE_BYTES: usize = 5;

/// A little more than the mean.
const BYTES_PER_INST: usize = 3;

struct Encoder<'a> {
    module: &'a Module,
    function: &'a Function,
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    statements: Vec<Statement>,
    /// The number of locals before those of inline assembly.
    ordinary_locals: u32,
    scopes: Scopes,
    is_legacy: bool,
}

pub fn run(
    cx: &Context<'_>,
    function: &Function,
) -> Result<(varloc_emit::Function, Vec<Statement>, Trace)> {
    let (bytes, ordinary_locals) = locals::declarations(function);
    let mut encoder = Encoder {
        module: cx.module,
        function,
        bytes,
        statements: Vec::new(),
        ordinary_locals,
        relocations: Vec::new(),
        scopes: Scopes::default(),
        is_legacy: cx.options.legacy_exceptions,
    };
    let (mut trace, count) = (Trace::new(encoder.bytes.len() as u32), function.inst_count());
    trace.reserve(count);
    encoder.bytes.reserve(BYTES_PER_INST * count);
    encoder.start_function()?;
    for (index, &block) in function.layout.iter().enumerate() {
        let (next, data) = (function.layout.get(index + 1).copied(), &function.blocks[block]);
        let unwinder = data.pad().map(|_| departure(&data.insts));
        for (index, inst) in data.insts.iter().enumerate() {
            if !encoder.access_local(inst, &mut trace) {
                let encoded = encoder.encode(inst, block, next);
                encoded.map_err(|error| error.at(inst.from.site.expand()))?;
                add_effects(inst, &mut trace);
            }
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
    let mut code = varloc_emit::Function::new(function.symbol.into(), encoder.bytes);
    code.relocations = encoder.relocations;
    limits::check(function, &code)?;
    Ok((code, encoder.statements, trace))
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

/// An instruction pops its arguments and pushes its results.
fn add_effects(inst: &Inst, trace: &mut Trace) {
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
        if self.reference(inst) {
            return Ok(());
        }
        let ty = |operand: Option<&Operand>| {
            operand.map(|operand| self.function.values.ty(operand.value))
        };
        let (arg, result) = (ty(inst.args().first()), ty(inst.results().first()));
        let unencodable =
            || Error::invalid(format!("wasm has no {:?} for these operands", inst.op));
        let features = self.module.directives.features;
        let table = if self.names_table() { HOLE } else { 0 };
        let mut sink = InstructionSink::new(&mut self.bytes);
        match inst.op {
            Op::Drop => _ = sink.drop(),
            Op::Select => _ = sink.select(),
            Op::MemoryCopy => _ = sink.memory_copy(0, 0),
            Op::MemoryFill => _ = sink.memory_fill(0),
            Op::MemorySize => _ = sink.memory_size(0),
            Op::MemoryGrow => _ = sink.memory_grow(0),
            Op::Trap => _ = sink.unreachable(),
            Op::Stop { nop: true } => _ = sink.nop(),
            Op::Keep | Op::Stop { nop: false } => {}
            Op::Assembly { assembly } => self.make_room(inst, assembly)?,
            Op::SetOperand { local } => _ = sink.local_set(self.ordinary_locals + local),
            Op::GetOperand { local } => _ = sink.local_get(self.ordinary_locals + local),
            Op::Address { symbol, offset } => self.address(symbol, offset),
            Op::ThreadLocalAddress { symbol } => self.thread_local_address(symbol),
            Op::ThreadBlock { property } => {
                self.get_global(WasmField::LinkerGlobal(match property {
                    ThreadBlock::Base => LinkerGlobal::ThreadBase,
                    ThreadBlock::Size => LinkerGlobal::ThreadSize,
                    ThreadBlock::Align => LinkerGlobal::ThreadAlign,
                }))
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
            Op::Atomic { access, memory, symbol, offset } => {
                self.atomic(inst, access, memory, (symbol, offset))?;
            }
            Op::VectorConst { .. }
            | Op::Simd { .. }
            | Op::Intrinsic { .. }
            | Op::Shuffle { .. }
            | Op::ExtractLane { .. }
            | Op::ReplaceLane { .. }
            | Op::LoadLane { .. }
            | Op::StoreLane { .. } => {
                vectors::compute(&mut self.bytes, inst.op).ok_or_else(unencodable)?
            }
            Op::Fence => _ = sink.atomic_fence(wasm_encoder::Ordering::SeqCst),
            Op::GetStackPointer => self.get_global(WasmField::StackPointer),
            Op::SetStackPointer => {
                sink.global_set(HOLE);
                self.relocate(0, WasmField::StackPointer);
            }
            Op::Call { callee, .. } => {
                sink.call(HOLE);
                self.relocate_call(inst, Some(callee));
            }
            Op::CallIndirect { .. } => {
                sink.call_indirect(table, HOLE);
                self.relocate_call(inst, None);
            }
            Op::ReturnCall { callee } => {
                sink.return_call(HOLE);
                self.relocate_call(inst, Some(callee));
                self.terminate(inst.op, block, next)?;
            }
            Op::ReturnCallIndirect => {
                sink.return_call_indirect(table, HOLE);
                self.relocate_call(inst, None);
                self.terminate(inst.op, block, next)?;
            }
            Op::ExceptionTable => self.exception_table(),
            Op::Payload { tag, .. } => self.payload(inst, tag)?,
            op if op.is_marker() => self.mark(op, block)?,
            op if op.is_terminator() => self.terminate(op, block, next)?,
            op => result
                .and_then(|result| numeric::compute(&mut sink, features, op, arg, result))
                .ok_or_else(unencodable)?,
        }
        Ok(())
    }

    fn relocate_offset(&mut self, symbol: Option<Symbol>, offset: u32) {
        if let Some(symbol) = symbol {
            self.relocate(
                0,
                WasmField::Offset(Address { symbol: symbol.into(), addend: offset.into() }),
            );
        }
    }

    /// Whether an indirect call has a hole for its table. WebAssembly 1.0 has one zero byte there.
    fn names_table(&self) -> bool {
        self.module.has_feature(Feature::CallIndirectOverlong)
    }

    /// With no `callee`, that is the last argument.
    fn relocate_call(&mut self, call: &Inst, callee: Option<Symbol>) {
        let Function { values, signature: own, .. } = self.function;
        let types = |operands: &[Operand]| {
            operands.iter().map(|operand| values.ty(operand.value).into()).collect()
        };
        let parameters = types(&call.args()[..call.args().len() - usize::from(callee.is_none())]);
        let results = match call.op.is_call() {
            true => types(call.results()),
            false => own.results.iter().map(|result| result.ty.into()).collect(),
        };
        let signature = Signature { parameters, results };
        match callee {
            Some(callee) => self.relocate(0, WasmField::Callee(callee.into(), signature)),
            None if !self.names_table() => {
                self.relocate_at(self.bytes.len() - 1 - HOLE_BYTES, WasmField::Type(signature));
            }
            None => {
                self.relocate(1, WasmField::Type(signature));
                let is_reference = matches!(call.op, Op::CallIndirect { reference: true, .. });
                self.relocate(
                    0,
                    if is_reference { WasmField::CallTable } else { WasmField::Table },
                );
            }
        }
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
