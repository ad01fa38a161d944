//! `.eh_frame` as directives, among which inline assembly may put its own.

use gimli::{BaseAddresses, CallFrameInstruction, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use varloc_mir::ir::Assembly;

use super::file::{File, Relocation};
use crate::error::Error;

pub const SECTION: &str = ".eh_frame";

/// The rules of one function.
pub struct Frame {
    pub section: usize,
    /// Each with its offset in that section.
    pub directives: Vec<(u64, String)>,
    pub end: u64,
}

pub fn read(file: &File<'_>) -> Result<Vec<Frame>, Error> {
    let Some(section) = file.sections.iter().find(|section| section.name == SECTION) else {
        return Ok(Vec::new());
    };
    let bytes = with_key_b_as_signal(&section.bytes);
    let (mut table, bases) =
        (EhFrame::new(&bytes, LittleEndian), BaseAddresses::default().set_eh_frame(0));
    table.set_vendor(gimli::Vendor::AArch64);
    let pointers = |start: usize, length: usize| {
        section.relocations_in(start as u64, (start + 4 + length) as u64)
    };
    let name = |pointer: &Relocation| Assembly::symbol(file.symbols[pointer.symbol].name);
    let (mut frames, mut entries) = (Vec::new(), table.entries(&bases));
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(entry) = entry else { continue };
        let entry = entry.parse(EhFrame::cie_from_offset)?;
        let (common, own) = (entry.cie(), pointers(entry.offset(), entry.entry_len()));
        let code = own.first().and_then(|pointer| file.target(pointer));
        let (section, start) =
            code.ok_or_else(|| Error::Unreadable("a frame has no code".into()))?;

        let mut heading = vec![".cfi_startproc".to_owned()];
        heading.extend(common.is_signal_trampoline().then(|| ".cfi_b_key_frame".into()));
        if let ([routine], Some((encoding, _))) =
            (pointers(common.offset(), common.entry_len()), common.personality_with_encoding())
        {
            heading.push(format!(".cfi_personality {}, {}", encoding.0, name(routine)));
        }
        if let ([_, table], Some(encoding)) = (own, common.lsda_encoding()) {
            heading.push(format!(".cfi_lsda {}, {}", encoding.0, name(table)));
        }
        let mut offset = start as u64;
        let mut directives: Vec<_> = heading.into_iter().map(|line| (offset, line)).collect();
        let mut rules = entry.instructions(&table, &bases);
        while let Some(rule) = rules.next()? {
            match rule {
                CallFrameInstruction::Nop => {}
                CallFrameInstruction::AdvanceLoc { delta } => {
                    offset += u64::from(delta) * common.code_alignment_factor();
                }
                rule => {
                    directives.push((offset, directive(&rule, common.data_alignment_factor())?))
                }
            }
        }
        frames.push(Frame { section, directives, end: start as u64 + entry.len() });
    }
    Ok(frames)
}

/// gimli cannot read the augmentation `B`. `S`, which likewise has no data, stands in for it.
fn with_key_b_as_signal(bytes: &[u8]) -> Vec<u8> {
    const AUGMENTATION: usize = 9;
    let mut bytes = bytes.to_vec();
    let mut entries = &mut bytes[..];
    while let Some(&length) = entries.first_chunk() {
        let (entry, rest) = entries.split_at_mut(4 + u32::from_le_bytes(length) as usize);
        if entry[4..].starts_with(&[0; 4]) {
            let letters = entry[AUGMENTATION..].iter_mut().take_while(|letter| **letter != 0);
            letters.filter(|letter| **letter == b'B').for_each(|letter| *letter = b'S');
        }
        entries = rest;
    }
    bytes
}

fn directive(rule: &CallFrameInstruction<usize>, step: i64) -> Result<String, Error> {
    use CallFrameInstruction as Rule;
    Ok(match *rule {
        Rule::DefCfa { register, offset } => format!(".cfi_def_cfa {}, {offset}", register.0),
        Rule::DefCfaSf { register, factored_offset } => {
            format!(".cfi_def_cfa {}, {}", register.0, factored_offset * step)
        }
        Rule::DefCfaOffset { offset } => format!(".cfi_def_cfa_offset {offset}"),
        Rule::Offset { register, factored_offset } => {
            format!(".cfi_offset {}, {}", register.0, factored_offset as i64 * step)
        }
        Rule::OffsetExtendedSf { register, factored_offset } => {
            format!(".cfi_offset {}, {}", register.0, factored_offset * step)
        }
        Rule::Restore { register } => format!(".cfi_restore {}", register.0),
        Rule::RememberState => ".cfi_remember_state".into(),
        Rule::RestoreState => ".cfi_restore_state".into(),
        Rule::NegateRaState => ".cfi_negate_ra_state".into(),
        _ => return Err(Error::Unprintable(format!("the unwinding rule {rule:?}"))),
    })
}
