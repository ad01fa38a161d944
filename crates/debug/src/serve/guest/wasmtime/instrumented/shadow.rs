//! The shadow memory: a second memory, which the instrumented code shares with the debugger.
//!
//! | Part | Holds |
//! |---|---|
//! | [`RUNNING`] | the number of the instruction that a slow path is at, in case it traps |
//! | scratch | the other locals and operands that a slow path needs |
//! | flags | a byte for each run, which says whether it has a probe |
//! | probes | a byte for each address of the code |
//! | frames | a stack, with the places that the DWARF names in each function |

use wasm_encoder::{InstructionSink, MemArg, MemArgTarget, ValType};

pub const RUNNING: u32 = 0;
/// Locals and operands take turns in the scratch area, so that neither's number bounds the other's.
const SCRATCH: u32 = 32;
pub const SLOT_BYTES: u32 = 16;

/// Many times the engine's own stack. Pages that are never touched cost nothing.
const STACK_BYTES: u64 = 256 << 20;
const PAGE_BYTES: u64 = 1 << 16;

/// Where each part starts.
#[derive(Clone, Copy)]
pub struct Layout {
    pub flags: u32,
    pub probes: u32,
    pub frames: u32,
}

impl Layout {
    /// No function has more locals or operands than `places`.
    pub fn new(places: u32, runs: u32, code_bytes: u32) -> Layout {
        let flags = SCRATCH + 2 * SLOT_BYTES * places;
        let probes = flags + runs;
        Layout { flags, probes, frames: (probes + code_bytes).next_multiple_of(SLOT_BYTES) }
    }

    pub fn runs(self) -> u32 {
        self.probes - self.flags
    }

    pub fn pages(self) -> u64 {
        (u64::from(self.frames) + STACK_BYTES).div_ceil(PAGE_BYTES)
    }
}

/// A type that memory can hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Number {
    I32,
    I64,
    F32,
    F64,
    V128,
}

impl Number {
    pub fn of(ty: wasmparser::ValType) -> Option<Number> {
        Some(match ty {
            wasmparser::ValType::I32 => Number::I32,
            wasmparser::ValType::I64 => Number::I64,
            wasmparser::ValType::F32 => Number::F32,
            wasmparser::ValType::F64 => Number::F64,
            wasmparser::ValType::V128 => Number::V128,
            wasmparser::ValType::Ref(_) => return None,
        })
    }

    pub fn bytes(self) -> u32 {
        match self {
            Number::I32 | Number::F32 => 4,
            Number::I64 | Number::F64 => 8,
            Number::V128 => 16,
        }
    }

    pub fn encoded(self) -> ValType {
        match self {
            Number::I32 => ValType::I32,
            Number::I64 => ValType::I64,
            Number::F32 => ValType::F32,
            Number::F64 => ValType::F64,
            Number::V128 => ValType::V128,
        }
    }
}

/// Where a local or an operand has its copy.
#[derive(Clone, Copy)]
pub struct Slot {
    pub ty: Number,
    /// Whether `offset` counts from the function's frame, or else from 0.
    pub is_in_frame: bool,
    pub offset: u32,
}

impl Slot {
    pub fn in_frame(ty: Number, offset: u32) -> Slot {
        Slot { ty, is_in_frame: true, offset }
    }

    pub fn scratch_local(ty: Number, index: u32) -> Slot {
        Slot { ty, is_in_frame: false, offset: SCRATCH + 2 * SLOT_BYTES * index }
    }

    pub fn scratch_operand(ty: Number, index: u32) -> Slot {
        Slot { ty, is_in_frame: false, offset: SCRATCH + 2 * SLOT_BYTES * index + SLOT_BYTES }
    }

    pub fn address(self, frame: u32) -> usize {
        self.offset as usize + if self.is_in_frame { frame as usize } else { 0 }
    }
}

/// Writes code that uses the shadow memory.
pub struct Assembler {
    pub bytes: Vec<u8>,
    memory: u32,
    /// The local that points to the frame.
    frame: u32,
}

impl Assembler {
    pub fn new(memory: u32, frame: u32) -> Assembler {
        Assembler { bytes: Vec::new(), memory, frame }
    }

    pub fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.bytes)
    }

    pub fn push_frame(&mut self) {
        let frame = self.frame;
        self.sink().local_get(frame);
    }

    /// Pushes whether the byte at an address is set.
    pub fn test(&mut self, address: u32) {
        let memarg = self.memarg(address);
        self.sink().i32_const(0).i32_load8_u(memarg);
    }

    pub fn load(&mut self, slot: Slot) {
        self.push_base(slot);
        let (memarg, mut sink) = (self.memarg(slot.offset), self.sink());
        match slot.ty {
            Number::I32 => sink.i32_load(memarg),
            Number::I64 => sink.i64_load(memarg),
            Number::F32 => sink.f32_load(memarg),
            Number::F64 => sink.f64_load(memarg),
            Number::V128 => sink.v128_load(memarg),
        };
    }

    /// Stores what the code that `value` writes leaves on the stack.
    pub fn store(&mut self, slot: Slot, value: impl FnOnce(&mut Self)) {
        self.push_base(slot);
        value(self);
        let (memarg, mut sink) = (self.memarg(slot.offset), self.sink());
        match slot.ty {
            Number::I32 => sink.i32_store(memarg),
            Number::I64 => sink.i64_store(memarg),
            Number::F32 => sink.f32_store(memarg),
            Number::F64 => sink.f64_store(memarg),
            Number::V128 => sink.v128_store(memarg),
        };
    }

    pub fn store_local(&mut self, slot: Slot, local: u32) {
        self.store(slot, |code| _ = code.sink().local_get(local));
    }

    fn push_base(&mut self, slot: Slot) {
        if slot.is_in_frame {
            self.push_frame();
        } else {
            self.sink().i32_const(0);
        }
    }

    fn memarg(&self, offset: u32) -> MemArg {
        MemArg {
            offset: offset.into(),
            align: 0,
            target: MemArgTarget::Memory(self.memory),
            ordering: None,
        }
    }
}
