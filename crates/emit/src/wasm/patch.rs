//! Relocations in WebAssembly's own terms, and the values that fill them.

use gimli::SectionId;

use super::spaces::Spaces;
use super::variables::{Global, Table};
use crate::buffer::{Anchor, Hole};
use crate::{Address, Error, Reference, Relocation, SymbolId, SymbolKind, WasmField};

/// The types of relocation, with their numbers in `Linking.md`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    FunctionIndexLeb = 0,
    TableIndexSleb = 1,
    TableIndexI32 = 2,
    MemoryAddressLeb = 3,
    MemoryAddressSleb = 4,
    MemoryAddressI32 = 5,
    TypeIndexLeb = 6,
    GlobalIndexLeb = 7,
    FunctionOffsetI32 = 8,
    SectionOffsetI32 = 9,
    TagIndexLeb = 10,
    MemoryAddressRelativeSleb = 11,
    TableIndexRelativeSleb = 12,
    GlobalIndexI32 = 13,
    TableNumberLeb = 20,
    MemoryAddressTlsSleb = 21,
    MemoryAddressRelativeI32 = 23,
}

/// What a relocation names.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Symbol(SymbolId),
    /// The code of the module's function with this index.
    Code(u32),
    Section(SectionId),
    Type(u32),
    Global(Global),
    Table(Table),
}

/// A relocation at an offset in a section's payload.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub(super) kind: Kind,
    pub(super) offset: u32,
    pub(super) subject: Subject,
    pub(super) addend: i32,
}

impl Kind {
    pub(super) fn has_addend(self) -> bool {
        use Kind::*;
        matches!(
            self,
            MemoryAddressLeb
                | MemoryAddressSleb
                | MemoryAddressRelativeSleb
                | MemoryAddressTlsSleb
                | MemoryAddressI32
                | MemoryAddressRelativeI32
                | FunctionOffsetI32
                | SectionOffsetI32
        )
    }
}

impl Patch {
    /// The patch for a relocation in a function or data object that starts at `start`.
    pub(super) fn new(
        spaces: &Spaces<'_>,
        relocation: &Relocation,
        start: u32,
    ) -> Result<Self, Error> {
        use Kind::*;
        use SymbolKind::{Data, Function, Tag};
        let offset = start + relocation.offset;
        let plain = |kind, subject| Ok(Patch { kind, offset, subject, addend: 0 });
        let global = |global| plain(GlobalIndexLeb, Subject::Global(global));
        let table = |table| plain(TableNumberLeb, Subject::Table(table));
        let (address, kinds): (Address, &[_]) = match &relocation.reference {
            Reference::Pointer(to) => (*to, &[(Data, MemoryAddressI32), (Function, TableIndexI32)]),
            Reference::Relative32(to) => (*to, &[(Data, MemoryAddressRelativeI32)]),
            Reference::Relative64(to) | Reference::Aarch64(_, to) => (*to, &[]),
            Reference::Wasm(field) => match field {
                WasmField::Callee(to, _) => ((*to).into(), &[(Function, FunctionIndexLeb)]),
                WasmField::Constant(to) => {
                    (*to, &[(Data, MemoryAddressSleb), (Function, TableIndexSleb)])
                }
                WasmField::Offset(to) => (*to, &[(Data, MemoryAddressLeb)]),
                WasmField::Tag(to) => ((*to).into(), &[(Tag, TagIndexLeb)]),
                WasmField::Type(ty) => {
                    return plain(TypeIndexLeb, Subject::Type(spaces.type_number(ty)));
                }
                WasmField::ExceptionTable => unreachable!("each table has become data"),
                WasmField::Table => return table(Table::Functions),
                WasmField::CallTable => return table(Table::Calls),
                WasmField::NamedTable(symbol) => return table(Table::Named(*symbol)),
                WasmField::Global(symbol) => return global(Global::Named(*symbol)),
                WasmField::Distance(to) if spaces.is_thread_local(to.symbol) => {
                    (*to, &[(Data, MemoryAddressTlsSleb)])
                }
                WasmField::Distance(to) => {
                    (*to, &[(Data, MemoryAddressRelativeSleb), (Function, TableIndexRelativeSleb)])
                }
                WasmField::StackPointer => return global(Global::StackPointer),
                WasmField::LinkerGlobal(own) => return global(Global::Linker(*own)),
                WasmField::GotEntry(symbol) => return global(Global::Got(*symbol)),
            },
        };
        let symbol = &spaces.module.symbols[address.symbol];
        // Addresses wrap at 32 bits.
        let (subject, addend) = (Subject::Symbol(address.symbol), address.addend as i32);
        match kinds.iter().find(|(kind, _)| *kind == symbol.kind) {
            Some(&(_, kind)) if kind.has_addend() || addend == 0 => {
                Ok(Patch { kind, offset, subject, addend })
            }
            Some(_) => {
                Err(Error::invalid(symbol, "is a function, and its address takes no offset"))
            }
            None => Err(Error::invalid(symbol, "is used in a way that its kind does not allow")),
        }
    }

    /// The patch for a hole in a debug section.
    pub(super) fn of_hole(spaces: &Spaces<'_>, hole: &Hole) -> Self {
        let (kind, subject) = match hole.anchor {
            Anchor::Code(function) => (Kind::FunctionOffsetI32, Subject::Code(function)),
            Anchor::Section(section) => (Kind::SectionOffsetI32, Subject::Section(section)),
            Anchor::StackPointer => (Kind::GlobalIndexI32, Subject::Global(Global::StackPointer)),
            Anchor::Global(own) => (Kind::GlobalIndexI32, Subject::Global(Global::Linker(own))),
            Anchor::Symbol(symbol) => match spaces.module.symbols[symbol].kind {
                SymbolKind::Function => (Kind::TableIndexI32, Subject::Symbol(symbol)),
                _ => (Kind::MemoryAddressI32, Subject::Symbol(symbol)),
            },
        };
        Patch { kind, offset: hole.offset, subject, addend: hole.addend as i32 }
    }

    /// Writes `value` plus the addend into the hole.
    pub(super) fn fill(&self, payload: &mut [u8], value: u32) {
        use Kind::*;
        let value = value.wrapping_add_signed(self.addend);
        let hole = &mut payload[self.offset as usize..];
        let padded = match self.kind {
            TableIndexSleb
            | TableIndexRelativeSleb
            | MemoryAddressSleb
            | MemoryAddressRelativeSleb
            | MemoryAddressTlsSleb => i64::from(value as i32),
            FunctionIndexLeb | MemoryAddressLeb | TypeIndexLeb | GlobalIndexLeb | TagIndexLeb
            | TableNumberLeb => i64::from(value),
            TableIndexI32
            | MemoryAddressI32
            | MemoryAddressRelativeI32
            | FunctionOffsetI32
            | SectionOffsetI32
            | GlobalIndexI32 => {
                return hole[..4].copy_from_slice(&value.to_le_bytes());
            }
        };
        for (position, byte) in hole[..5].iter_mut().enumerate() {
            *byte = (padded >> (7 * position)) as u8 & 0x7f | if position < 4 { 0x80 } else { 0 };
        }
    }
}
