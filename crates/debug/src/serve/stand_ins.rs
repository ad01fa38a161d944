//! Shows frames that lldb would otherwise get wrong as functions of their own.
//!
//! A *stand-in* is a function of two bytes, which has the scopes, the variables and the line of one
//! [`Site`]. A deep recursion's outer activations get one each, since lldb would take them all for one
//! frame. So does a frame that is to be shown without the library's calls that are inlined in it.
//!
//! They are all in one more copy of the module, after its code. When that has too few, it is replaced.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use gimli::constants::*;
use gimli::write::{Address, DebugLine, FileId, LineProgram, LineString, Writer};
use gimli::{Encoding, LineEncoding, LittleEndian, SectionId};
use varloc_binary::Binary;

use super::disassembly::NOP;
use super::new_unit::{NewUnit, Value};
use super::outline::{self, BaseTypes};
use super::own_code::Site;
use super::recursion::{self, CROWDS, MAX_MODULE_BYTES};
use super::sections::{Bytes, Sections};
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::messages::say;

/// A frame's pc is its stand-in's second byte. lldb looks a caller up at the byte before.
const BYTES: u64 = 2;
/// The least and the most that a site gets.
const COUNTS: Range<u64> = 32..1 << 16;

/// The copy of the module that has the stand-ins.
#[derive(Default)]
pub struct StandIns {
    /// How many there have been. Each has a name of its own, and another address than the last.
    pub generation: u64,
    pub file: Vec<u8>,
    code_offset: u64,
    /// The code of each site's stand-ins.
    sites: BTreeMap<Site, Range<u64>>,
    /// Whether making them has failed.
    are_impossible: bool,
}

impl StandIns {
    /// Its number among the copies, if there is one.
    pub fn copy(&self) -> Option<u64> {
        (self.generation > 0).then_some(CROWDS.start + self.generation % 2)
    }

    /// Makes sure that each of some frames can have a stand-in. Returns whether that took a new copy.
    /// `module` is what lldb has of `image`.
    pub fn provide(
        &mut self,
        image: &Image,
        info: &DebugInfo,
        module: &[u8],
        frames: &[Site],
    ) -> bool {
        let mut counts: BTreeMap<Site, u64> = BTreeMap::new();
        for &site in frames.iter().filter(|site| info.function_at(site.pc).is_some()) {
            *counts.entry(site).or_default() += 1;
        }
        let had = |site| {
            self.sites.get(site).map_or(0, |code: &Range<u64>| (code.end - code.start) / BYTES)
        };
        let is_short = counts.iter().any(|(site, &count)| had(site) < count.min(COUNTS.end));
        if frames.is_empty() || self.generation > 0 && (self.are_impossible || !is_short) {
            return false;
        }
        // With some to spare, a growing stack seldom needs another copy.
        let mut wanted: BTreeMap<Site, u64> =
            self.sites.keys().map(|site| (*site, had(site))).collect();
        for (site, count) in counts {
            let wanted = wanted.entry(site).or_default();
            *wanted = (2 * count).clamp(COUNTS.start, COUNTS.end).max(*wanted);
        }
        let made = make(image, info, module, &wanted).unwrap_or_else(|error| {
            say!("warning: some frames will have no variables: {error:#}");
            let (file, code_offset) = (module.to_vec(), image.code_offset);
            StandIns { file, code_offset, are_impossible: true, ..StandIns::default() }
        });
        *self = StandIns { generation: self.generation + 1, ..made };
        true
    }

    /// lldb's address for the frame that has this number among those at a site.
    pub fn address(&self, site: Site, number: u64) -> Option<u64> {
        let code = self.sites.get(&site)?;
        Some(code.start + BYTES * number + 1)
            .filter(|pc| code.contains(pc))
            .map(|pc| self.address_of(pc))
    }

    /// lldb's address for some code in this copy.
    pub fn address_of(&self, pc: u64) -> u64 {
        recursion::copy_address(self.copy().unwrap_or(CROWDS.start)) + self.code_offset + pc
    }
}

fn make(
    image: &Image,
    info: &DebugInfo,
    module: &[u8],
    counts: &BTreeMap<Site, u64>,
) -> Result<StandIns> {
    let code_end = image.functions().last().context("there is no code")?.range.end;
    let mut end = code_end;
    // A breakpoint on a site's line goes to its first address, so that is left unused.
    let place = |(&site, &count): (&Site, &u64)| {
        let start = end + BYTES;
        end = start + BYTES * count;
        (site, start..end)
    };
    let sites: BTreeMap<Site, Range<u64>> = counts.iter().map(place).collect();

    let adapted = Image::new(&image.path, module.to_vec())?;
    let mut sections = Sections::new(&adapted);
    describe(&mut sections, image, info, &sites, code_end..end)?;
    let (file, code_offset) =
        lengthen_code(&sections.into_module()?, image.code_offset, code_end, end)?;
    ensure!(file.len() as u64 <= MAX_MODULE_BYTES, "the stack is too deep");
    Ok(StandIns { file, code_offset, sites, ..StandIns::default() })
}

/// Adds a unit with the stand-ins.
fn describe(
    sections: &mut Sections<'_>,
    image: &Image,
    info: &DebugInfo,
    sites: &BTreeMap<Site, Range<u64>>,
    code: Range<u64>,
) -> Result<()> {
    let offset = sections.edit(SectionId::DebugInfo)?.len();
    let line_table = sections.edit(SectionId::DebugLine)?.len();
    let attributes = [
        (DW_AT_stmt_list, Value::Offset(line_table)),
        (DW_AT_low_pc, Value::Address(code.start)),
        (DW_AT_high_pc, Value::Address(code.end)),
    ];
    let mut unit = NewUnit::begin(sections, DW_LANG_C_plus_plus, &attributes)?;
    let base_types = BaseTypes::add(&mut unit, offset)?;
    let (binary, mut lines) = (Binary::new(&image.bytes)?, Lines::new());
    for (&site, code) in sites {
        if let Some((file, line)) = site.position(info) {
            lines.add(code.start - BYTES..code.end, &file.to_string_lossy(), line);
        }
        let outline = outline::read(&binary, info, site, &base_types)?;
        let files: Vec<u64> = outline.call_files().map(|file| lines.number(file)).collect();
        for start in code.clone().step_by(BYTES as usize) {
            outline.write(&mut unit, start..start + BYTES, &files)?;
        }
    }
    unit.finish(sections)?;
    sections.edit(SectionId::DebugLine)?.write(lines.finish()?.slice())?;
    hide_names(sections, offset)
}

/// Gives a unit an index of names that is empty, so that no breakpoint on a function goes to it.
fn hide_names(sections: &mut Sections<'_>, unit: usize) -> Result<()> {
    const VERSION: u32 = 5;
    // One unit; no type units of either kind, buckets or names; four bytes of abbreviations; no
    // augmentation. The unit follows, and the abbreviations, which end at once.
    let words = [VERSION, 1, 0, 0, 0, 0, 4, 0, u32::try_from(unit)?, 0];
    let names = sections.edit(SectionId::DebugNames)?;
    names.write_u32(4 * words.len() as u32)?;
    Ok(words.into_iter().try_for_each(|word| names.write_u32(word))?)
}

/// Pads the code section to a new length. Returns the file, and where the code is there.
fn lengthen_code(module: &[u8], offset: u64, old: u64, new: u64) -> Result<(Vec<u8>, u64)> {
    let (before, rest) = module.split_at(offset as usize);
    // The section's size comes last before it. Of that, only the last byte is without a high bit.
    let is_id = |byte: &u8| byte & 0x80 == 0;
    let id =
        before[..before.len() - 1].iter().rposition(is_id).context("the code has no header")?;
    let mut file = before[..=id].to_vec();
    gimli::leb128::write::unsigned(&mut file, new)?;
    let offset = file.len();
    let (code, after) = rest.split_at(old as usize);
    file.extend(code);
    file.resize(offset + new as usize, NOP);
    file.extend(after);
    Ok((file, offset as u64))
}

/// The stand-ins' line table.
struct Lines(LineProgram);

impl Lines {
    const ENCODING: Encoding =
        Encoding { address_size: 4, format: gimli::Format::Dwarf32, version: 4 };

    fn new() -> Lines {
        let [folder, name] = ["/", "stand-ins"].map(|text| LineString::String(text.into()));
        Lines(LineProgram::new(Self::ENCODING, LineEncoding::default(), folder, None, name, None))
    }

    fn file(&mut self, path: &str) -> FileId {
        let path = if path.is_empty() { "?" } else { path };
        self.0.add_file(LineString::String(path.into()), self.0.default_directory(), None)
    }

    /// The number by which an entry names a file.
    fn number(&mut self, path: &str) -> u64 {
        let file = self.file(path);
        self.0.files().take_while(|&(other, ..)| other != file).count() as u64 + 1
    }

    fn add(&mut self, code: Range<u64>, path: &str, line: u64) {
        let file = self.file(path);
        self.0.begin_sequence(Some(Address::Constant(code.start)));
        let row = self.0.row();
        (row.file, row.line) = (file, line);
        self.0.generate_row();
        self.0.end_sequence(code.end - code.start);
    }

    fn finish(self) -> Result<Bytes> {
        let mut section = DebugLine(Bytes::new(LittleEndian));
        self.0.write(
            &mut section,
            Self::ENCODING,
            &mut Default::default(),
            &mut Default::default(),
        )?;
        Ok(section.0)
    }
}
