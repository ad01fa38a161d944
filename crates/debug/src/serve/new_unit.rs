//! Adds a unit to the DWARF that lldb reads.
//!
//! gimli's writer is of no use here, since these entries and the module's own refer to each other.

use anyhow::Result;
use gimli::constants::*;
use gimli::write::Writer;
use gimli::{LittleEndian, SectionId};

use super::sections::{Bytes, Sections};

/// The value of an attribute.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Text(&'a str),
    /// An offset in `.debug_str`.
    SharedText(usize),
    Number(u64),
    Address(u64),
    /// An offset in `.debug_info`.
    Entry(usize),
    /// An offset in the section that the attribute implies.
    Offset(usize),
    Expression(&'a [u8]),
    Block(&'a [u8]),
}

pub type Attributes<'a> = [(DwAt, Value<'a>)];

/// An entry's abbreviation, without its code. Every entry has a list of children.
pub fn abbreviation(tag: DwTag, attributes: &Attributes<'_>) -> Result<Bytes> {
    let mut out = Bytes::new(LittleEndian);
    out.write_uleb128(tag.0.into())?;
    out.write_u8(DW_CHILDREN_yes.0)?;
    for (name, value) in attributes {
        let form = match value {
            Value::Text(_) => DW_FORM_string,
            Value::SharedText(_) => DW_FORM_strp,
            Value::Number(_) => DW_FORM_udata,
            Value::Address(_) => DW_FORM_addr,
            Value::Entry(_) => DW_FORM_ref_addr,
            Value::Offset(_) => DW_FORM_sec_offset,
            Value::Expression(_) => DW_FORM_exprloc,
            Value::Block(_) => DW_FORM_block,
        };
        out.write_uleb128(name.0.into())?;
        out.write_uleb128(form.0.into())?;
    }
    out.write(&[0, 0])?;
    Ok(out)
}

/// Writes an entry, up to its children.
pub fn write_entry(out: &mut Bytes, code: u64, attributes: &Attributes<'_>) -> Result<()> {
    out.write_uleb128(code)?;
    for &(_, value) in attributes {
        match value {
            Value::Text(text) => out.write(&[text.replace('\0', "").as_bytes(), &[0]].concat()),
            Value::Number(number) => out.write_uleb128(number),
            Value::Address(address) => out.write_udata(address, 4),
            Value::SharedText(offset) | Value::Entry(offset) | Value::Offset(offset) => {
                out.write_udata(offset as u64, 4)
            }
            Value::Expression(bytes) | Value::Block(bytes) => {
                out.write_uleb128(bytes.len() as u64).and_then(|()| out.write(bytes))
            }
        }?;
    }
    Ok(())
}

/// A unit that will follow all that `.debug_info` has when it is begun.
pub struct NewUnit {
    start: usize,
    entries: Bytes,
    /// Their codes count from 1.
    abbreviations: Vec<Bytes>,
}

impl NewUnit {
    const HEADER_BYTES: usize = 11;
    const VERSION: u16 = 4;

    /// Opens the unit's own entry.
    pub fn begin(
        sections: &mut Sections<'_>,
        language: DwLang,
        attributes: &Attributes<'_>,
    ) -> Result<NewUnit> {
        let start = sections.edit(SectionId::DebugInfo)?.len();
        let mut unit = NewUnit { start, entries: Bytes::new(LittleEndian), abbreviations: vec![] };
        let language = (DW_AT_language, Value::Number(language.0.into()));
        unit.open(DW_TAG_compile_unit, &[&[language], attributes].concat())?;
        Ok(unit)
    }

    /// Starts a child of the open entry, and returns its offset in `.debug_info`.
    pub fn open(&mut self, tag: DwTag, attributes: &Attributes<'_>) -> Result<usize> {
        let offset = self.start + Self::HEADER_BYTES + self.entries.len();
        let abbreviation = abbreviation(tag, attributes)?;
        let known = self.abbreviations.iter().position(|it| it.slice() == abbreviation.slice());
        let index = known.unwrap_or_else(|| {
            self.abbreviations.push(abbreviation);
            self.abbreviations.len() - 1
        });
        write_entry(&mut self.entries, index as u64 + 1, attributes)?;
        Ok(offset)
    }

    pub fn close(&mut self) -> Result<()> {
        Ok(self.entries.write_u8(0)?)
    }

    /// Adds a child that has none of its own.
    pub fn add(&mut self, tag: DwTag, attributes: &Attributes<'_>) -> Result<()> {
        self.open(tag, attributes)?;
        self.close()
    }

    pub fn finish(mut self, sections: &mut Sections<'_>) -> Result<()> {
        self.close()?;
        let table = sections.edit(SectionId::DebugAbbrev)?;
        let table_offset = table.len();
        for (code, abbreviation) in (1..).zip(&self.abbreviations) {
            table.write_uleb128(code)?;
            table.write(abbreviation.slice())?;
        }
        table.write_u8(0)?;

        let info = sections.edit(SectionId::DebugInfo)?;
        info.write_udata((Self::HEADER_BYTES - 4 + self.entries.len()) as u64, 4)?;
        info.write_u16(Self::VERSION)?;
        info.write_udata(table_offset as u64, 4)?;
        info.write_u8(4)?;
        Ok(info.write(self.entries.slice())?)
    }
}
