//! Builds the [`DebugInfo`] from a file's sections.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use gimli::{AttributeValue, DwAt, EndianSlice, LittleEndian, UnitOffset};

use super::{
    CallSite, DebugInfo, EntryId, Expression, Function, InlinedCall, Location, Scope, Variable,
};
use crate::image::Image;

pub(super) type Reader<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Unit<'a> = gimli::UnitRef<'a, Reader<'a>>;
pub(super) type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;
type Node<'a, 'tree> = gimli::EntriesTreeNode<'a, 'tree, Reader<'a>>;

/// Bounds on nested entries and on chains of origins, so that a malformed file ends in an error.
const MAX_DEPTH: u32 = 500;
const MAX_ORIGINS: usize = 8;

impl DebugInfo {
    /// Reads all the DWARF of a program.
    pub fn load(image: &Image) -> Result<DebugInfo> {
        load(image).with_context(|| format!("the DWARF of {}", image.path.display()))
    }
}

fn load(image: &Image) -> Result<DebugInfo> {
    let section =
        |id: gimli::SectionId| anyhow::Ok(Reader::new(image.section(id.name()).1, LittleEndian));
    let dwarf = gimli::Dwarf::load(section)?;
    let mut info = DebugInfo::default();
    let units = dwarf.units().map(|header| dwarf.unit(header?)).collect::<Result<Vec<_>, _>>()?;
    let units: Vec<Unit<'_>> = units.iter().map(|unit| unit.unit_ref(&dwarf)).collect();
    for &unit in &units {
        let files = info.lines.add(unit)?;
        let mut loader =
            Loader { image, units: &units, unit, files, info: &mut info, call_sites: Vec::new() };
        loader.children(unit.unit.entries_tree(None)?.root()?, &mut Scope::default(), 0)?;
    }
    info.functions.sort_by_key(|function| function.range.start);
    info.lines.sort();
    Ok(info)
}

struct Loader<'a, 'info> {
    image: &'a Image,
    units: &'info [Unit<'a>],
    /// The one that is being read.
    unit: Unit<'a>,
    files: Vec<Arc<str>>,
    info: &'info mut DebugInfo,
    /// Those of the function that is being read.
    call_sites: Vec<(u64, CallSite)>,
}

impl<'a> Loader<'a, '_> {
    /// Reads the entries below `node`, whose variables and blocks belong to `scope`.
    fn children(&mut self, node: Node<'a, '_>, scope: &mut Scope, depth: u32) -> Result<()> {
        ensure!(depth < MAX_DEPTH, "entries are nested too deeply");
        let parent = id(self.unit, node.entry().offset());
        let mut children = node.children();
        while let Some(child) = children.next()? {
            let entry = child.entry();
            match entry.tag() {
                gimli::DW_TAG_subprogram => self.function(child, depth)?,
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine => {
                    scope.children.push(self.scope(child, depth)?);
                }
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    scope.variables.push(self.variable(entry)?);
                }
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => self.call_site(child)?,
                _ => {
                    self.info.types.add(self.unit, entry, parent)?;
                    self.children(child, &mut Scope::default(), depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn function(&mut self, node: Node<'a, '_>, depth: u32) -> Result<()> {
        let (name, symbol) = (self.name(node.entry())?, self.symbol(node.entry())?);
        let frame_base = self.location(node.entry(), gimli::DW_AT_frame_base)?;
        let outer = std::mem::take(&mut self.call_sites);
        let scope = self.scope(node, depth)?;
        let call_sites = std::mem::replace(&mut self.call_sites, outer).into_iter().collect();
        // A function that the linker dropped has an address where there is no code.
        if let Some(range) = scope.ranges.first().cloned()
            && self.image.function_at(range.start).is_some()
        {
            let aliases = self.image.names_at(range.start).map(String::from);
            let symbols = aliases.chain([symbol]).collect();
            self.info.functions.push(Function {
                name,
                range,
                scope,
                symbols,
                frame_base,
                call_sites,
            });
        }
        Ok(())
    }

    fn scope(&mut self, node: Node<'a, '_>, depth: u32) -> Result<Scope> {
        let entry = node.entry();
        let mut scope = Scope::default();
        let mut ranges = self.unit.die_ranges(entry)?;
        while let Some(range) = ranges.next()? {
            scope.ranges.push(range.begin..range.end);
        }
        if entry.tag() == gimli::DW_TAG_inlined_subroutine {
            let number = |name| number(entry, name).unwrap_or(0);
            let file = self.files.get(number(gimli::DW_AT_call_file) as usize);
            scope.inlined = Some(InlinedCall {
                name: self.name(entry)?,
                file: file.map_or_else(String::new, |file| file.to_string()),
                line: number(gimli::DW_AT_call_line),
                column: number(gimli::DW_AT_call_column),
            });
        }
        self.children(node, &mut scope, depth + 1)?;
        Ok(scope)
    }

    fn variable(&self, entry: &Entry<'a>) -> Result<Variable> {
        let (unit, declaration) = self.declaration(entry, gimli::DW_AT_type)?;
        let constant = |bytes: &[u8]| Location::everywhere(Expression::constant(bytes));
        let location = match entry.attr_value(gimli::DW_AT_const_value) {
            Some(AttributeValue::Block(bytes)) => constant(&bytes),
            Some(AttributeValue::Sdata(value)) => constant(&i128::from(value).to_le_bytes()),
            Some(AttributeValue::Data16(value)) => constant(&value.to_le_bytes()),
            Some(value) => {
                value.udata_value().map(|v| constant(&v.to_le_bytes())).unwrap_or_default()
            }
            None => self.location(entry, gimli::DW_AT_location)?,
        };
        Ok(Variable {
            id: id(self.unit, entry.offset()),
            name: self.name(entry)?,
            line: number(&declaration, gimli::DW_AT_decl_line).unwrap_or(0),
            ty: reference(unit, &declaration, gimli::DW_AT_type),
            location,
        })
    }

    fn location(&self, entry: &Entry<'a>, name: DwAt) -> Result<Location> {
        if let Some(expression) = expression(self.unit, entry, &[name])? {
            return Ok(Location::everywhere(expression));
        }
        let mut location = Location::default();
        if let Some(value) = entry.attr_value(name)
            && let Some(mut list) = self.unit.attr_locations(value)?
        {
            while let Some(gimli::LocationListEntry { range, data }) = list.next()? {
                location.0.push((range.begin..range.end, Expression::decode(self.unit, data)?));
            }
        }
        Ok(location)
    }

    /// Reads both the DWARF 5 form and the GNU one.
    fn call_site(&mut self, node: Node<'a, '_>) -> Result<()> {
        let (unit, entry) = (self.unit, node.entry());
        let first = |names: [DwAt; 2]| names.into_iter().find_map(|name| entry.attr_value(name));
        let Some(back) = first([gimli::DW_AT_call_return_pc, gimli::DW_AT_low_pc]) else {
            return Ok(());
        };
        let mut site = CallSite::default();
        if [gimli::DW_AT_call_origin, gimli::DW_AT_abstract_origin]
            .iter()
            .any(|&n| entry.has_attr(n))
        {
            site.callee = Some(self.symbol(entry)?);
        }
        let target = [gimli::DW_AT_call_target, gimli::DW_AT_GNU_call_site_target];
        site.target = expression(unit, entry, &target)?;
        let mut children = node.children();
        while let Some(child) = children.next()? {
            let place = expression(unit, child.entry(), &[gimli::DW_AT_location])?;
            let value = [gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value];
            site.parameters.extend(place.zip(expression(unit, child.entry(), &value)?));
        }
        self.call_sites.extend(unit.attr_address(back)?.map(|back| (back, site)));
        Ok(())
    }

    fn name(&self, entry: &Entry<'a>) -> Result<String> {
        Ok(self.inherited_text(entry, gimli::DW_AT_name)?.unwrap_or_default())
    }

    fn symbol(&self, entry: &Entry<'a>) -> Result<String> {
        self.inherited_text(entry, gimli::DW_AT_linkage_name)?.map_or_else(|| self.name(entry), Ok)
    }

    fn inherited_text(&self, entry: &Entry<'a>, name: DwAt) -> Result<Option<String>> {
        let (unit, declaration) = self.declaration(entry, name)?;
        text(unit, &declaration, name)
    }

    /// The entry, or else the nearest of its origins, that has an attribute; with its unit.
    fn declaration(&self, entry: &Entry<'a>, name: DwAt) -> Result<(Unit<'a>, Entry<'a>)> {
        const ORIGINS: [DwAt; 3] =
            [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_call_origin];
        let (mut unit, mut entry) = (self.unit, entry.clone());
        for _ in 0..MAX_ORIGINS {
            let origin = ORIGINS.into_iter().find_map(|origin| reference(unit, &entry, origin));
            let Some(origin) = origin.filter(|_| !entry.has_attr(name)) else { break };
            let start = |unit: &Unit<'_>| unit.header.offset().0;
            let after = self.units.partition_point(|unit| start(unit) <= origin);
            unit = *self.units[..after].last().context("an entry's origin is in no unit")?;
            entry = unit.unit.entry(UnitOffset(origin - start(&unit)))?;
        }
        Ok((unit, entry))
    }
}

pub(super) fn id(unit: Unit<'_>, offset: UnitOffset) -> EntryId {
    unit.header.offset().0.wrapping_add(offset.0)
}

pub(super) fn number(entry: &Entry<'_>, name: DwAt) -> Option<u64> {
    entry.attr(name)?.udata_value()
}

pub(super) fn reference(unit: Unit<'_>, entry: &Entry<'_>, name: DwAt) -> Option<EntryId> {
    match entry.attr_value(name)? {
        AttributeValue::UnitRef(offset) => Some(id(unit, offset)),
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        _ => None,
    }
}

pub(super) fn text<'a>(unit: Unit<'a>, entry: &Entry<'a>, name: DwAt) -> Result<Option<String>> {
    let text = entry.attr_value(name).map(|value| unit.attr_string(value)).transpose()?;
    Ok(text.map(|text| text.to_string_lossy().into_owned()))
}

/// The first of these attributes that is an expression.
pub(super) fn expression(
    unit: Unit<'_>,
    entry: &Entry<'_>,
    names: &[DwAt],
) -> Result<Option<Expression>> {
    let source = names.iter().find_map(|&name| entry.attr(name)?.exprloc_value());
    source.map(|source| Expression::decode(unit, source)).transpose()
}
