//! The rules that lead from a frame to its caller, from the call frame information.

use std::rc::Rc;

use anyhow::Result;
use gimli::{
    AArch64, BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EndianSlice,
    FrameDescriptionEntry, LittleEndian, RegisterRule, UnwindContext, UnwindSection, Vendor,
};
use rustc_hash::FxHashMap;

use super::landing;
use crate::image::Image;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// How to find a caller from one instruction.
pub(super) struct Rules {
    /// The canonical frame address is this register plus this offset.
    pub(super) frame_address: (u16, i64),
    /// Like gdb, we take a register that has no rule to be unchanged, so a location in a register
    /// that the callee has destroyed shows rubbish.
    pub(super) saved: Vec<(u16, RegisterRule<usize>)>,
}

pub(super) struct Unwinder<'a> {
    eh_frame: Table<'a, EhFrame<Reader<'a>>>,
    debug_frame: Table<'a, DebugFrame<Reader<'a>>>,
    /// The address and content of the section of exception tables.
    exceptions: (u64, &'a [u8]),
    cache: FxHashMap<u64, Option<Rc<Rules>>>,
}

impl<'a> Unwinder<'a> {
    pub(super) fn new(image: &'a Image) -> Result<Unwinder<'a>> {
        let (address, bytes) = image.section(".eh_frame");
        let bases = BaseAddresses::default().set_eh_frame(address);
        let mut eh_frame = EhFrame::new(bytes, LittleEndian);
        let mut debug_frame = DebugFrame::new(image.section(".debug_frame").1, LittleEndian);
        // Functions that sign their return addresses have rules of AArch64's own.
        eh_frame.set_vendor(Vendor::AArch64);
        debug_frame.set_vendor(Vendor::AArch64);
        Ok(Unwinder {
            eh_frame: Table::new(eh_frame, bases)?,
            debug_frame: Table::new(debug_frame, BaseAddresses::default())?,
            exceptions: image.section(".gcc_except_table"),
            cache: FxHashMap::default(),
        })
    }

    /// Where the call at `pc` goes on if it throws, unless the exception passes its function by.
    pub(super) fn landing_pad(&self, pc: u64) -> Option<u64> {
        let (function, (address, tables)) = (self.eh_frame.function(pc)?, self.exceptions);
        let table = function.lsda()?.direct().ok()?.checked_sub(address)?;
        let start = function.initial_address();
        start.checked_add(landing::pad(tables.get(table as usize..)?, pc - start)?)
    }

    pub(super) fn rules(&mut self, pc: u64) -> Option<Rc<Rules>> {
        let find = || self.eh_frame.rules(pc).or_else(|| self.debug_frame.rules(pc)).map(Rc::new);
        self.cache.entry(pc).or_insert_with(find).clone()
    }
}

struct Table<'a, Section> {
    section: Section,
    bases: BaseAddresses,
    /// Sorted by address.
    functions: Vec<FrameDescriptionEntry<Reader<'a>>>,
}

impl<'a, Section: UnwindSection<Reader<'a>>> Table<'a, Section> {
    fn new(section: Section, bases: BaseAddresses) -> Result<Self> {
        let mut functions = Vec::new();
        let mut entries = section.entries(&bases);
        while let Some(entry) = entries.next()? {
            if let CieOrFde::Fde(partial) = entry {
                functions.push(partial.parse(Section::cie_from_offset)?);
            }
        }
        functions.sort_by_key(FrameDescriptionEntry::initial_address);
        Ok(Table { section, bases, functions })
    }

    fn function(&self, pc: u64) -> Option<&FrameDescriptionEntry<Reader<'a>>> {
        let after = self.functions.partition_point(|function| function.initial_address() <= pc);
        self.functions[..after].last().filter(|function| function.contains(pc))
    }

    fn rules(&self, pc: u64) -> Option<Rules> {
        let (function, mut context) = (self.function(pc)?, UnwindContext::new());
        let row = function.unwind_info_for_address(&self.section, &self.bases, &mut context, pc);
        let row = row.ok()?;
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        // The emulated processor signs nothing.
        let saved = row.registers().filter(|(register, _)| *register != AArch64::RA_SIGN_STATE);
        let saved = saved.map(|(register, rule)| (register.0, rule.clone())).collect();
        Some(Rules { frame_address: (register.0, offset), saved })
    }
}
