//! `.eh_frame`, which both the unwinder and debuggers read.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry,
    FrameTable,
};
use gimli::{AArch64, Encoding, Format, Register};

use crate::buffer::Buffer;
use crate::{Error, FrameRule, Module};

const INSTRUCTION_SIZE: u8 = 4;
const SLOT_STEP: i8 = -4;

/// The table for every function. Each hole is a distance to a function.
pub(super) fn table(module: &Module) -> Result<Buffer, Error> {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let mut common =
        CommonInformationEntry::new(encoding, INSTRUCTION_SIZE, SLOT_STEP, AArch64::X30);
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    common.add_instruction(CallFrameInstruction::Cfa(AArch64::SP, 0));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);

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
            table.add_fde(common, entry);
        }
    }
    let mut section = EhFrame(Buffer::default());
    table.write_eh_frame(&mut section).map_err(|cause| Error::encoding("frame rules", cause))?;
    Ok(section.0)
}

fn instruction(rule: FrameRule) -> CallFrameInstruction {
    match rule {
        FrameRule::Cfa(register, offset) => CallFrameInstruction::Cfa(Register(register), offset),
        FrameRule::CfaOffset(offset) => CallFrameInstruction::CfaOffset(offset),
        FrameRule::Saved(register, offset) => {
            CallFrameInstruction::Offset(Register(register), offset)
        }
        FrameRule::Restored(register) => CallFrameInstruction::Restore(Register(register)),
        FrameRule::RememberState => CallFrameInstruction::RememberState,
        FrameRule::RestoreState => CallFrameInstruction::RestoreState,
    }
}
