//! Encodes a finished function, and notes for value tracking what each instruction does.

mod numeric;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use varloc_emit::{Address, Reference, Relocation, Signature, SymbolId, WasmField};
use wasm_encoder::{BlockType, Encode, InstructionSink, MemArg, MemArgTarget, ValType};

use super::flow::stackify::may_fall_through;
use super::{Function, Inst, Op};
use crate::ir::{Align, Block, Operand, Place, Symbol, Type};
use crate::track::{Effect, Trace};
use crate::{Error, Result};

/// An index or offset whose encoding takes the five bytes that a linker needs.
const HOLE: u32 = 1 << 30;
const HOLE_BYTES: usize = 5;

struct Encoder<'a> {
    function: &'a Function,
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    /// Where a branch out of each open scope goes, outermost first.
    scopes: Vec<Block>,
    /// The index in `scopes` of the latest to name each block.
    labels: SecondaryMap<Block, usize>,
}

pub fn run(function: &Function) -> Result<(varloc_emit::Function, Trace)> {
    let bytes = declare_locals(function);
    let mut trace = Trace::new(bytes.len() as u32);
    let (relocations, scopes, labels) = Default::default();
    let mut encoder = Encoder { function, bytes, relocations, scopes, labels };
    for (index, &block) in function.layout.iter().enumerate() {
        let next = function.layout.get(index + 1).copied();
        for inst in &function.blocks[block].insts {
            encoder.encode(inst, block, next).map_err(|error| error.at(inst.from.site.expand()))?;
            add_effects(function, inst, &mut trace);
            trace.end_inst(encoder.bytes.len() as u32);
        }
    }
    let mut code = varloc_emit::Function::new(symbol_id(function.symbol), encoder.bytes);
    code.relocations = encoder.relocations;
    Ok((code, trace))
}

fn symbol_id(symbol: Symbol) -> SymbolId {
    SymbolId::new(symbol.index())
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
        let offset = (self.bytes.len() - HOLE_BYTES * (1 + later)) as u32;
        self.relocations.push(Relocation { offset, reference: Reference::Wasm(field) });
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
            Op::Call { callee } => {
                sink.call(HOLE);
                self.relocate(
                    0,
                    WasmField::Callee(
                        symbol_id(callee),
                        self.signature(inst.args(), inst.results()),
                    ),
                );
            }
            Op::CallIndirect => {
                sink.call_indirect(HOLE, HOLE);
                let (_, args) = inst.args().split_last().ok_or_else(unencodable)?;
                self.relocate(1, WasmField::Type(self.signature(args, inst.results())));
                self.relocate(0, WasmField::Table);
            }
            Op::Block { exit } => {
                sink.block(BlockType::Empty);
                self.open_scope(exit);
            }
            Op::Loop => {
                sink.loop_(BlockType::Empty);
                self.open_scope(block);
            }
            Op::End => {
                sink.end();
                self.scopes.pop().ok_or_else(|| Error::invalid("an `end` closes no scope"))?;
            }
            Op::Jump | Op::BranchIf | Op::BranchTable | Op::Return | Op::Unreachable => {
                self.terminate(inst.op, block, next)?;
            }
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

    fn open_scope(&mut self, label: Block) {
        self.labels[label] = self.scopes.len();
        self.scopes.push(label);
    }

    /// How many scopes a branch to `target` leaves before the one that takes it there.
    fn depth(&self, target: Block) -> Result<u32> {
        match self.scopes.get(self.labels[target]) {
            Some(&label) if label == target => {
                Ok((self.scopes.len() - 1 - self.labels[target]) as u32)
            }
            _ => Err(Error::invalid("no scope leads to the target of a branch")),
        }
    }

    fn terminate(&mut self, op: Op, block: Block, next: Option<Block>) -> Result<()> {
        let data = &self.function.blocks[block];
        let branches = data.successors().enumerate();
        let branches = branches
            .filter(|&(edge, target)| Some(target) != next || !may_fall_through(data, edge));
        let depths = branches
            .map(|(_, target)| self.depth(target))
            .collect::<Result<SmallVec<[u32; 2]>>>()?;
        let ends_plainly = next.is_none() && self.scopes.is_empty();
        match (op, &depths[..]) {
            (Op::Jump, []) => {}
            (Op::Return, []) if ends_plainly => {}
            (Op::Jump, &[depth]) => _ = self.sink().br(depth),
            (Op::BranchIf, &[depth]) => _ = self.sink().br_if(depth),
            (Op::BranchTable, [default, cases @ ..]) => {
                _ = self.sink().br_table(cases.iter().copied(), *default)
            }
            (Op::Return, []) => _ = self.sink().return_(),
            (Op::Unreachable, []) => _ = self.sink().unreachable(),
            _ => return Err(Error::invalid("a `br_if` does not fall through to the next block")),
        }
        if next.is_none() {
            for _ in 0..self.scopes.len() {
                self.sink().end();
            }
            // Validation takes the end of a scope to be reachable, with no results on the stack.
            if !ends_plainly {
                self.sink().unreachable();
            }
            self.sink().end();
        }
        Ok(())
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
