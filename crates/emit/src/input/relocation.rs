//! The holes in code and data that a linker fills.

use crate::{Signature, SymbolId};

/// A number of bytes past a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The symbol.
    pub symbol: SymbolId,
    /// The number of bytes.
    pub addend: i64,
}

impl From<SymbolId> for Address {
    fn from(symbol: SymbolId) -> Self {
        Address { symbol, addend: 0 }
    }
}

/// A hole in a function or a data object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Its distance from the start of the function or object.
    pub offset: u32,
    /// What fills it.
    pub reference: Reference,
}

/// What fills a [`Relocation`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reference {
    /// A pointer to data or to a function, at the target's size.
    Pointer(Address),
    /// The distance from the hole to an address, in 4 bytes.
    Relative32(Address),
    /// The same in 8 bytes, which only ELF has.
    Relative64(Address),
    /// An immediate of a WebAssembly instruction. The hole is 5 bytes, with any content.
    Wasm(WasmField),
    /// A field of an AArch64 instruction. The hole is the instruction, with that field 0.
    Aarch64(Aarch64Field, Address),
}

impl Reference {
    pub(crate) fn symbol(&self) -> Option<SymbolId> {
        match self {
            Reference::Pointer(address)
            | Reference::Relative32(address)
            | Reference::Relative64(address)
            | Reference::Aarch64(_, address)
            | Reference::Wasm(
                WasmField::Constant(address)
                | WasmField::Offset(address)
                | WasmField::Distance(address),
            ) => Some(address.symbol),
            Reference::Wasm(
                WasmField::Callee(symbol, _)
                | WasmField::Tag(symbol)
                | WasmField::GotEntry(symbol)
                | WasmField::Global(symbol)
                | WasmField::NamedTable(symbol),
            ) => Some(*symbol),
            Reference::Wasm(_) => None,
        }
    }
}

/// The immediates of WebAssembly instructions that a linker fills.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WasmField {
    /// The function of a `call` or `return_call`, and the type that the call gives it.
    Callee(SymbolId, Signature),
    /// The value of an `i32.const`: a pointer to data or to a function.
    Constant(Address),
    /// The offset of a load or store.
    Offset(Address),
    /// The type of a `call_indirect` or of a block.
    Type(Signature),
    /// The table of a `call_indirect`.
    Table,
    /// The global `__stack_pointer`, in a `global.get` or `global.set`.
    StackPointer,
    /// The tag of a `throw` or of a handler.
    Tag(SymbolId),
    /// The value of an `i32.const`: a pointer to the function's own
    /// [`ExceptionTable`](crate::ExceptionTable), or in a position-independent module its
    /// [distance](Self::Distance).
    ExceptionTable,
    /// The value of an `i32.const`: the distance of thread-local data, other data or a function from
    /// its [base](LinkerGlobal).
    Distance(Address),
    /// In a `global.get`, the entry of the global offset table that holds a pointer to a symbol.
    GotEntry(SymbolId),
    /// In a `global.get`, a global that the linker or the loader provides.
    LinkerGlobal(LinkerGlobal),
    /// The global of a `global.get` or a `global.set`.
    Global(SymbolId),
    /// The table of an instruction such as `table.get`.
    NamedTable(SymbolId),
    /// The table `__funcref_call_table`, in whose one slot a `funcref` is put to be called.
    CallTable,
}

/// The WebAssembly globals, other than the stack pointer, that a linker or a loader provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinkerGlobal {
    /// `__memory_base`: where a position-independent module's data starts.
    MemoryBase,
    /// `__table_base`: where its functions start in the table.
    TableBase,
    /// `__tls_base`: where this thread's variables start.
    ThreadBase,
    /// `__tls_size`: how many bytes those take.
    ThreadSize,
    /// `__tls_align`: their alignment.
    ThreadAlign,
}

/// The fields of AArch64 instructions that a linker fills, with their names after `R_AARCH64_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aarch64Field {
    /// `bl`: `CALL26`.
    Call,
    /// `b`: `JUMP26`.
    Jump,
    /// `adrp`: `ADR_PREL_PG_HI21`.
    Page,
    /// `add` after `adrp`: `ADD_ABS_LO12_NC`.
    AddLow,
    /// A 1-byte load or store after `adrp`: `LDST8_ABS_LO12_NC`.
    Access8Low,
    /// A 2-byte load or store after `adrp`: `LDST16_ABS_LO12_NC`.
    Access16Low,
    /// A 4-byte load or store after `adrp`: `LDST32_ABS_LO12_NC`.
    Access32Low,
    /// An 8-byte load or store after `adrp`: `LDST64_ABS_LO12_NC`.
    Access64Low,
    /// A 16-byte load or store after `adrp`: `LDST128_ABS_LO12_NC`.
    Access128Low,
    /// `adrp` of the symbol's entry in the global offset table: `ADR_GOT_PAGE`.
    GotPage,
    /// `ldr` of that entry: `LD64_GOT_LO12_NC`.
    GotLow,
    /// The first `add` of a local-exec thread-local access: `TLSLE_ADD_TPREL_HI12`.
    LocalExecHigh,
    /// Its second `add`: `TLSLE_ADD_TPREL_LO12_NC`.
    LocalExecLow,
    /// The `adrp` of an initial-exec access: `TLSIE_ADR_GOTTPREL_PAGE21`.
    InitialExecPage,
    /// Its `ldr`: `TLSIE_LD64_GOTTPREL_LO12_NC`.
    InitialExecLow,
    /// The `adrp` of an access through a descriptor: `TLSDESC_ADR_PAGE21`.
    DescriptorPage,
    /// Its `ldr`: `TLSDESC_LD64_LO12`.
    DescriptorLoad,
    /// Its `add`: `TLSDESC_ADD_LO12`.
    DescriptorAdd,
    /// Its `blr`: `TLSDESC_CALL`.
    DescriptorCall,
}
