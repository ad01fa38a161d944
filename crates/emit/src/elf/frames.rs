//! `.eh_frame`, which both the unwinder and debuggers read.

use cranelift_entity::EntityRef;
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry,
    FrameTable,
};
use gimli::{AArch64, Encoding, Format, Register};
use rustc_hash::FxHashMap;

use crate::buffer::{Anchor, Buffer};
use crate::exceptions::INDIRECT;
use crate::{Error, FrameRule, Module, SymbolId};

const INSTRUCTION_SIZE: u8 = 4;
const SLOT_STEP: i8 = -4;

/// The table for every function. Each hole is a distance.
pub(super) fn table(module: &Module) -> Result<Buffer, Error> {
    // gimli knows only numbers. Those after the functions' stand for symbols.
    let count = module.functions.len();
    let address = |id: SymbolId| Address::Symbol { symbol: count + id.index(), addend: 0 };
    let mut table = FrameTable::default();
    let mut commons = FxHashMap::default();
    for (index, function) in module.functions.iter().enumerate() {
        if !function.frame_rules.is_sorted_by_key(|&(offset, _)| offset) {
            let symbol = &module.symbols[function.symbol];
            return Err(Error::invalid(symbol, "has frame rules that are out of order"));
        }
        let size = function.instruction_size();
        let mut entry =
            FrameDescriptionEntry::new(Address::Symbol { symbol: index, addend: 0 }, size);
        for &(offset, rule) in function.frame_rules.iter().filter(|&&(offset, _)| offset < size) {
            entry.add_instruction(offset, instruction(rule));
        }
        if size != 0 {
            entry.lsda = function.handling.map(|handling| address(handling.table));
            let personality = function.handling.map(|handling| handling.personality);
            let key = (personality, function.signs_with_key_b);
            let common = *commons.entry(key).or_insert_with(|| {
                let mut common = common_entry(personality.map(address));
                common.signal_trampoline = function.signs_with_key_b;
                table.add_cie(common)
            });
            table.add_fde(common, entry);
        }
    }
    let mut section = EhFrame(Buffer::default());
    table.write_eh_frame(&mut section).map_err(|cause| Error::encoding("frame rules", cause))?;
    name_key_b(&mut section.0.bytes);
    for hole in &mut section.0.holes {
        if let Anchor::Code(number) = hole.anchor
            && let Some(index) = (number as usize).checked_sub(count)
        {
            hole.anchor = Anchor::Symbol(SymbolId::new(index));
        }
    }
    Ok(section.0)
}

/// gimli cannot write the augmentation `B`. `S`, which likewise has no data, has stood in for it.
fn name_key_b(mut entries: &mut [u8]) {
    const AUGMENTATION: usize = 9;
    while let Some(&length) = entries.first_chunk() {
        let (entry, rest) = entries.split_at_mut(4 + u32::from_le_bytes(length) as usize);
        let is_common = entry[4..].starts_with(&[0; 4]);
        if is_common {
            let letters = entry[AUGMENTATION..].iter_mut().take_while(|letter| **letter != 0);
            letters.filter(|letter| **letter == b'S').for_each(|letter| *letter = b'B');
        }
        entries = rest;
    }
}

/// What functions with one personality routine, or with none, have in common.
fn common_entry(personality: Option<Address>) -> CommonInformationEntry {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let mut common =
        CommonInformationEntry::new(encoding, INSTRUCTION_SIZE, SLOT_STEP, AArch64::X30);
    let distance = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    common.fde_address_encoding = distance;
    common.personality = personality.map(|pointer| (INDIRECT, pointer));
    common.lsda_encoding = personality.and(Some(distance));
    common.add_instruction(CallFrameInstruction::Cfa(AArch64::SP, 0));
    common
}

fn instruction(rule: FrameRule) -> CallFrameInstruction {
    match rule {
        FrameRule::Cfa(register, offset) => CallFrameInstruction::Cfa(Register(register), offset),
        FrameRule::CfaOffset(offset) => CallFrameInstruction::CfaOffset(offset),
        FrameRule::Saved(register, offset) => {
            CallFrameInstruction::Offset(Register(register), offset)
        }
        FrameRule::Restored(register) => CallFrameInstruction::Restore(Register(register)),
        FrameRule::Undefined(register) => CallFrameInstruction::Undefined(Register(register)),
        FrameRule::RememberState => CallFrameInstruction::RememberState,
        FrameRule::RestoreState => CallFrameInstruction::RestoreState,
        FrameRule::ToggleSignature => CallFrameInstruction::NegateRaState,
    }
}
