//! Writes a wasm module that has nothing but the DWARF that a test asks for.

use anyhow::{Context, Result};
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, Expression, Location, LocationList, Sections,
    UnitEntryId,
};
use gimli::{DwTag, Encoding, Format, LittleEndian};
use varloc_inspect::report::Report;

use crate::json;

pub const REGISTER: u8 = gimli::DW_OP_reg0.0;
pub const PIECE: u8 = gimli::DW_OP_piece.0;

/// It starts with one function, at addresses 100 to 200.
pub struct Module {
    pub dwarf: DwarfUnit,
    pub function: UnitEntryId,
}

impl Module {
    pub fn new() -> Self {
        let dwarf =
            DwarfUnit::new(Encoding { format: Format::Dwarf32, version: 4, address_size: 8 });
        let root = dwarf.unit.root();
        let mut module = Self { dwarf, function: root };
        module.function = module.scope(root, gimli::DW_TAG_subprogram, 100, 100);
        module
    }

    pub fn scope(
        &mut self,
        parent: UnitEntryId,
        tag: DwTag,
        start: u64,
        length: u64,
    ) -> UnitEntryId {
        let scope = self.dwarf.unit.add(parent, tag);
        self.set(scope, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(start)));
        self.set(scope, gimli::DW_AT_high_pc, AttributeValue::Udata(length));
        scope
    }

    pub fn lost_variable(&mut self, scope: UnitEntryId) -> UnitEntryId {
        self.dwarf.unit.add(scope, gimli::DW_TAG_variable)
    }

    pub fn variable(
        &mut self,
        scope: UnitEntryId,
        start: u64,
        end: u64,
        expression: &[u8],
    ) -> UnitEntryId {
        let variable = self.lost_variable(scope);
        self.locate(variable, [(start, end)], expression);
        variable
    }

    pub fn locate(
        &mut self,
        variable: UnitEntryId,
        ranges: impl IntoIterator<Item = (u64, u64)>,
        expression: &[u8],
    ) {
        let entries = ranges.into_iter().map(|(start, end)| Location::StartEnd {
            begin: Address::Constant(start),
            end: Address::Constant(end),
            data: Expression::raw(expression.into()),
        });
        let list = self.dwarf.unit.locations.add(LocationList(entries.collect()));
        self.set(variable, gimli::DW_AT_location, AttributeValue::LocationListRef(list));
    }

    pub fn name(&mut self, entry: UnitEntryId, name: impl Into<Vec<u8>>) {
        self.set(entry, gimli::DW_AT_name, AttributeValue::String(name.into()));
    }

    pub fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut sections = Sections::new(EndianVec::new(LittleEndian));
        self.dwarf.write(&mut sections)?;
        let mut file = b"\0asm\x01\0\0\0".to_vec();
        sections.for_each(|id, data| {
            let payload = [&[id.name().len() as u8], id.name().as_bytes(), data.slice()].concat();
            file.push(0);
            gimli::leb128::write::unsigned(&mut file, payload.len() as u64)?;
            file.extend(payload);
            anyhow::Ok(())
        })?;
        Ok(file)
    }

    pub fn report(self) -> Result<Report> {
        Ok(Report::new("module", &self.bytes()?)?)
    }

    pub fn coverage(self) -> Result<f64> {
        json(&self.report()?)["coverage"].as_f64().context("a report has a total")
    }
}
