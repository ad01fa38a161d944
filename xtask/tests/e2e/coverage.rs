//! Each rule of the coverage figure, on DWARF small enough to work out on paper.

use anyhow::Result;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, Expression, Location, LocationList, Sections,
    UnitEntryId,
};
use gimli::{DwTag, Encoding, Format, LittleEndian};
use xtask::coverage::coverage;

/// A module with one function, at addresses 100 to 200.
struct Module {
    dwarf: DwarfUnit,
    function: UnitEntryId,
}

impl Module {
    fn new() -> Self {
        let dwarf =
            DwarfUnit::new(Encoding { format: Format::Dwarf32, version: 4, address_size: 4 });
        let root = dwarf.unit.root();
        let mut module = Self { dwarf, function: root };
        module.function = module.scope(root, gimli::DW_TAG_subprogram, 100, 100);
        module
    }

    fn scope(&mut self, parent: UnitEntryId, tag: DwTag, start: u64, length: u64) -> UnitEntryId {
        let scope = self.dwarf.unit.add(parent, tag);
        self.set(scope, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(start)));
        self.set(scope, gimli::DW_AT_high_pc, AttributeValue::Udata(length));
        scope
    }

    fn lost_variable(&mut self, scope: UnitEntryId) -> UnitEntryId {
        self.dwarf.unit.add(scope, gimli::DW_TAG_variable)
    }

    fn variable(
        &mut self,
        scope: UnitEntryId,
        start: u64,
        end: u64,
        expression: &[u8],
    ) -> UnitEntryId {
        let (begin, end) = (Address::Constant(start), Address::Constant(end));
        let location = Location::StartEnd { begin, end, data: Expression::raw(expression.into()) };
        let list = self.dwarf.unit.locations.add(LocationList(vec![location]));
        let variable = self.lost_variable(scope);
        self.set(variable, gimli::DW_AT_location, AttributeValue::LocationListRef(list));
        variable
    }

    fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn coverage(mut self) -> Result<f64> {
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
        coverage(&file)
    }
}

const REGISTER: u8 = gimli::DW_OP_reg0.0;
const PIECE: u8 = gimli::DW_OP_piece.0;

#[test]
fn a_location_counts_only_inside_its_scope() -> Result<()> {
    let mut module = Module::new();
    let block = module.scope(module.function, gimli::DW_TAG_lexical_block, 120, 40);
    module.variable(block, 150, 200, &[REGISTER]);
    assert_eq!(module.coverage()?, 25.0);
    Ok(())
}

#[test]
fn pieces_count_by_their_size() -> Result<()> {
    let mut module = Module::new();
    let sixteen_bytes =
        module.dwarf.unit.add(module.dwarf.unit.root(), gimli::DW_TAG_structure_type);
    module.set(sixteen_bytes, gimli::DW_AT_byte_size, AttributeValue::Udata(16));
    let variable = module.variable(module.function, 100, 200, &[PIECE, 4, REGISTER, PIECE, 2]);
    module.set(variable, gimli::DW_AT_type, AttributeValue::UnitRef(sixteen_bytes));
    assert_eq!(module.coverage()?, 12.5);
    Ok(())
}

#[test]
fn an_inlined_instance_answers_for_omitted_variables_but_not_for_blocks_without_locations()
-> Result<()> {
    let mut module = Module::new();
    let origin = module.dwarf.unit.add(module.dwarf.unit.root(), gimli::DW_TAG_subprogram);
    module.lost_variable(origin);
    module.lost_variable(origin);
    let instance = module.scope(module.function, gimli::DW_TAG_inlined_subroutine, 100, 50);
    module.set(instance, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
    module.variable(instance, 100, 150, &[REGISTER]);
    let block = module.scope(instance, gimli::DW_TAG_lexical_block, 110, 10);
    module.lost_variable(block);
    assert_eq!(module.coverage()?, 50.0);
    Ok(())
}

#[test]
fn a_function_that_the_linker_dropped_does_not_count() -> Result<()> {
    let mut module = Module::new();
    module.variable(module.function, 100, 175, &[REGISTER]);
    let dropped =
        module.scope(module.dwarf.unit.root(), gimli::DW_TAG_subprogram, u32::MAX.into(), 100);
    module.lost_variable(dropped);
    assert_eq!(module.coverage()?, 75.0);
    Ok(())
}
