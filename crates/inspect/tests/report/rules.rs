//! Each rule of the coverage figure, on DWARF small enough to work out on paper.

use anyhow::Result;
use gimli::write::AttributeValue;

use crate::module::{Module, PIECE, REGISTER};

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
    let dropped = module.scope(module.dwarf.unit.root(), gimli::DW_TAG_subprogram, u64::MAX - 1, 1);
    module.lost_variable(dropped);
    let zeroed = module.scope(module.dwarf.unit.root(), gimli::DW_TAG_subprogram, 0, 100);
    module.lost_variable(zeroed);
    assert_eq!(module.coverage()?, 75.0);
    Ok(())
}

#[test]
fn an_address_counts_once_though_two_entries_of_a_list_hold_it() -> Result<()> {
    let mut module = Module::new();
    let variable = module.lost_variable(module.function);
    module.locate(variable, [(100, 150), (120, 160)], &[REGISTER]);
    assert_eq!(module.coverage()?, 60.0);
    Ok(())
}
