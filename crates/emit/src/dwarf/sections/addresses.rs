//! `.debug_addr`: the addresses that DWARF 5's lists and split units name by index.

use gimli::constants::*;
use rustc_hash::FxHashMap;

use crate::buffer::{Anchor, Buffer, Slice};
use crate::{DwarfVersion, Options};

/// The table that all units share.
pub(crate) struct Addresses {
    version: DwarfVersion,
    size: u8,
    table: Buffer,
    indices: FxHashMap<(Anchor, i64), u32>,
}

impl Addresses {
    pub(crate) fn new(options: &Options) -> Self {
        let (version, size) = (options.dwarf_version, options.target.address_size());
        let mut table = Buffer::default();
        if version == DwarfVersion::V5 {
            table.bytes.extend([0, 0, 0, 0, 5, 0, size, 0]);
        }
        Addresses { version, size, table, indices: FxHashMap::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// The offset of the first address.
    pub(crate) fn base(&self) -> u32 {
        if self.version == DwarfVersion::V5 { 8 } else { 0 }
    }

    /// The index of an offset in the module's function number `function`.
    pub(crate) fn of_code(&mut self, function: u32, offset: u32) -> u64 {
        self.index(Anchor::Code(function), offset.into()).into()
    }

    /// The same expression for a split unit, which can have no relocations. Each index is padded to
    /// the size of the address that it replaces, so branches keep their targets.
    ///
    /// None if it names a WebAssembly global, whose number no operation can take from the table.
    pub(crate) fn indirect(&mut self, expression: Slice<'_>) -> Option<Buffer> {
        let mut out = Buffer::default();
        out.append(expression);
        for hole in std::mem::take(&mut out.holes) {
            let Anchor::Symbol(_) = hole.anchor else { return None };
            let operation = &mut out.bytes[hole.offset as usize - 1..][..=hole.size.into()];
            operation[0] = match (DwOp(operation[0]), self.version) {
                (gimli::DW_OP_addr, DwarfVersion::V4) => DW_OP_GNU_addr_index.0,
                (gimli::DW_OP_addr, DwarfVersion::V5) => DW_OP_addrx.0,
                // gdb 13 lacks `DW_OP_constx`.
                _ => DW_OP_GNU_const_index.0,
            };
            let index = u64::from(self.index(hole.anchor, hole.addend));
            for (position, byte) in (0..).zip(&mut operation[1..]) {
                let continues = u8::from(position + 1 < hole.size);
                *byte = (index >> (7 * position)) as u8 & 0x7f | continues << 7;
            }
        }
        Some(out)
    }

    pub(crate) fn finish(mut self) -> Buffer {
        if self.version == DwarfVersion::V5 {
            self.table.set_length(0);
        }
        self.table
    }

    fn index(&mut self, anchor: Anchor, addend: i64) -> u32 {
        *self.indices.entry((anchor, addend)).or_insert_with(|| {
            self.table.hole(anchor, addend, self.size);
            self.table.holes.len() as u32 - 1
        })
    }
}
