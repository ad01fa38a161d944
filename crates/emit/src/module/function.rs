//! Finished machine code.

use crate::dwarf::describe::Description;
use crate::{ExceptionTable, Relocation, SymbolId};

/// The definition of a function symbol. Every offset counts from the start of `code`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its name. On WebAssembly the symbol must have a signature.
    pub symbol: SymbolId,
    /// Its bytes. On WebAssembly they run from the declaration of locals to the last `end`.
    pub code: Vec<u8>,
    /// The holes in `code`.
    pub relocations: Vec<Relocation>,
    /// ELF: its alignment in bytes, a power of two.
    pub alignment: u32,
    /// ELF: the bytes that lie just before it.
    pub prefix: Vec<u8>,
    /// ELF: whether it goes in a section that may be run but not read.
    pub is_execute_only: bool,
    /// ELF: where the instructions stop, if `code` ends with jump tables or constants.
    pub data_offset: Option<u32>,
    /// ELF: how to unwind it. Each rule holds from its offset on, and offsets do not decrease.
    /// At the start, the canonical frame address is the stack pointer and nothing is saved.
    pub frame_rules: Vec<(u32, FrameRule)>,
    /// ELF: whether it [signs](FrameRule::ToggleSignature) with key B, and not with key A.
    pub signs_with_key_b: bool,
    /// WebAssembly: whether it has plain accesses in place of atomic ones. A linker then refuses to
    /// give it a shared memory.
    pub needs_one_thread: bool,
    /// Its pads, for a personality routine.
    pub exceptions: Option<Box<ExceptionTable>>,
    /// ELF: what became of `exceptions`, once the file is being written.
    pub(crate) handling: Option<Handling>,
    /// Set by [`Emitter::describe`](crate::Emitter::describe).
    pub(crate) description: Option<Box<Description>>,
}

/// What a function's entry in `.eh_frame` points to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handling {
    /// A pointer to the personality routine.
    pub(crate) personality: SymbolId,
    pub(crate) table: SymbolId,
}

impl Function {
    /// A function with no holes, no frame and no debug information.
    pub fn new(symbol: SymbolId, code: Vec<u8>) -> Self {
        Function {
            symbol,
            code,
            relocations: Vec::new(),
            alignment: 4,
            prefix: Vec::new(),
            is_execute_only: false,
            data_offset: None,
            frame_rules: Vec::new(),
            signs_with_key_b: false,
            needs_one_thread: false,
            exceptions: None,
            handling: None,
            description: None,
        }
    }

    /// The number of bytes of instructions.
    pub(crate) fn instruction_size(&self) -> u32 {
        self.data_offset.unwrap_or(u32::MAX).min(self.code.len() as u32)
    }
}

/// A change in how to find the caller's frame. Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameRule {
    /// The canonical frame address (CFA) is this register plus this offset.
    Cfa(u16, i32),
    /// The CFA is the same register as before, plus this offset.
    CfaOffset(i32),
    /// The caller's value of this register is in memory at this offset from the CFA.
    Saved(u16, i32),
    /// This register has the caller's value again.
    Restored(u16),
    /// The caller's value of this register is lost. For the return address, there is no caller.
    Undefined(u16),
    /// Pushes all the rules on a stack, before an epilogue that other code follows.
    RememberState,
    /// Pops all the rules from that stack.
    RestoreState,
    /// The return address is now signed if it was not, and the reverse.
    ToggleSignature,
}
