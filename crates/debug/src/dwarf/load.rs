//! Builds the [`DebugInfo`] from a file's sections.

use anyhow::{Context, Result, ensure};
use gimli::{AttributeValue, DwAt, UnitOffset};
use varloc_binary::{Binary, EVERYWHERE, Entry, Metered, Unit, number};

use super::{
    CallSite, DebugInfo, Expression, Function, InlinedCall, Lines, Location, Scope, Variable,
};
use crate::image::Image;

type Node<'a, 'unit, 'tree> = gimli::EntriesTreeNode<'unit, 'tree, Metered<'a>>;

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
    let binary = Binary::new(&image.bytes)?;
    let units = binary.units().collect::<Result<Vec<_>, _>>()?;
    let (mut info, mut rows) = (DebugInfo::default(), Vec::new());
    for unit in &units {
        rows.extend(unit.rows()?);
        info.has_skeletons |= unit.raw().unit.dwo_id.is_some();
        let mut loader =
            Loader { image, units: &units, unit, info: &mut info, call_sites: Vec::new() };
        loader.children(unit.raw().unit.entries_tree(None)?.root()?, &mut Scope::default(), 0)?;
    }
    info.functions.sort_by_key(|function| function.range.start);
    Ok(DebugInfo { lines: Lines::new(rows), ..info })
}

struct Loader<'a, 'info> {
    image: &'info Image,
    units: &'info [Unit<'a>],
    /// The one that is being read.
    unit: &'info Unit<'a>,
    info: &'info mut DebugInfo,
    /// Those of the function that is being read.
    call_sites: Vec<(u64, CallSite)>,
}

impl<'a, 'info> Loader<'a, 'info> {
    /// Reads the entries below `node`, whose variables and blocks belong to `scope`.
    fn children(&mut self, node: Node<'a, '_, '_>, scope: &mut Scope, depth: u32) -> Result<()> {
        ensure!(depth < MAX_DEPTH, "entries are nested too deeply");
        let parent = self.unit.id(node.entry());
        let mut children = node.children();
        while let Some(child) = children.next()? {
            let entry = child.entry();
            match entry.tag() {
                gimli::DW_TAG_subprogram => self.function(child, depth)?,
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine => {
                    scope.children.push(self.scope(child, depth)?);
                }
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    let variable = self.variable(entry)?;
                    self.info.statics.extend(variable.location.fixed().map(|_| variable.clone()));
                    scope.variables.push(variable);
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

    fn function(&mut self, node: Node<'a, '_, '_>, depth: u32) -> Result<()> {
        let (name, symbol) = (self.name(node.entry())?, self.symbol(node.entry())?);
        let line = self.line(node.entry())?;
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
                line,
                range,
                scope,
                unit: self.unit.offset(),
                symbols,
                frame_base,
                call_sites,
            });
        }
        Ok(())
    }

    fn scope(&mut self, node: Node<'a, '_, '_>, depth: u32) -> Result<Scope> {
        let entry = node.entry();
        let mut scope =
            Scope { id: self.unit.id(entry), ranges: self.unit.ranges(entry)?, ..Scope::default() };
        if entry.tag() == gimli::DW_TAG_inlined_subroutine {
            let number = |name| number(entry, name).unwrap_or(0);
            let file = self.unit.file(entry, gimli::DW_AT_call_file);
            scope.inlined = Some(InlinedCall {
                name: self.name(entry)?,
                symbol: self.symbol(entry)?,
                defined_at: self.line(entry)?,
                file: file.map_or_else(String::new, |file| file.path.clone()),
                line: number(gimli::DW_AT_call_line),
                column: number(gimli::DW_AT_call_column),
            });
        }
        self.children(node, &mut scope, depth + 1)?;
        Ok(scope)
    }

    fn variable(&self, entry: &Entry<'a>) -> Result<Variable> {
        let (unit, declaration) = self.declaration(entry, gimli::DW_AT_type)?;
        let constant = |bytes: &[u8]| Location(vec![(EVERYWHERE, Expression::constant(bytes))]);
        let location = match entry.attr_value(gimli::DW_AT_const_value) {
            Some(AttributeValue::Block(bytes)) => constant(&bytes.read_all()?),
            Some(AttributeValue::Sdata(value)) => constant(&i128::from(value).to_le_bytes()),
            Some(AttributeValue::Data16(value)) => constant(&value.to_le_bytes()),
            Some(value) => {
                value.udata_value().map(|v| constant(&v.to_le_bytes())).unwrap_or_default()
            }
            None => self.location(entry, gimli::DW_AT_location)?,
        };
        let (file_unit, with_file) = self.declaration(entry, gimli::DW_AT_decl_file)?;
        let file = file_unit.file(&with_file, gimli::DW_AT_decl_file);
        Ok(Variable {
            id: self.unit.id(entry),
            name: self.name(entry)?,
            file: file.map_or_else(String::new, |file| file.name().to_owned()),
            line: self.line(entry)?,
            ty: unit.reference(&declaration, gimli::DW_AT_type),
            is_external: self
                .declaration(entry, gimli::DW_AT_external)?
                .1
                .has_attr(gimli::DW_AT_external),
            location,
        })
    }

    fn location(&self, entry: &Entry<'a>, name: DwAt) -> Result<Location> {
        let decode = |(range, bytes)| Ok((range, Expression::decode(self.unit, bytes)?));
        self.unit
            .locations(entry, name)?
            .into_iter()
            .map(decode)
            .collect::<Result<_>>()
            .map(Location)
    }

    /// Reads both the DWARF 5 form and the GNU one.
    fn call_site(&mut self, node: Node<'a, '_, '_>) -> Result<()> {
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
        self.call_sites.extend(unit.raw().attr_address(back)?.map(|back| (back, site)));
        Ok(())
    }

    fn name(&self, entry: &Entry<'a>) -> Result<String> {
        Ok(self.inherited_text(entry, gimli::DW_AT_name)?.unwrap_or_default())
    }

    fn line(&self, entry: &Entry<'a>) -> Result<u64> {
        let (_, declaration) = self.declaration(entry, gimli::DW_AT_decl_line)?;
        Ok(number(&declaration, gimli::DW_AT_decl_line).unwrap_or(0))
    }

    fn symbol(&self, entry: &Entry<'a>) -> Result<String> {
        self.inherited_text(entry, gimli::DW_AT_linkage_name)?.map_or_else(|| self.name(entry), Ok)
    }

    fn inherited_text(&self, entry: &Entry<'a>, name: DwAt) -> Result<Option<String>> {
        let (unit, declaration) = self.declaration(entry, name)?;
        text(unit, &declaration, name)
    }

    /// The entry, or else the nearest of its origins, that has an attribute; with its unit.
    fn declaration(&self, entry: &Entry<'a>, name: DwAt) -> Result<(&'info Unit<'a>, Entry<'a>)> {
        const ORIGINS: [DwAt; 3] =
            [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_call_origin];
        let (mut unit, mut entry) = (self.unit, entry.clone());
        for _ in 0..MAX_ORIGINS {
            let origin = ORIGINS.into_iter().find_map(|origin| unit.reference(&entry, origin));
            let Some(origin) = origin.filter(|_| !entry.has_attr(name)) else { break };
            let after = self.units.partition_point(|unit| unit.offset() <= origin);
            unit = self.units[..after].last().context("an entry's origin is in no unit")?;
            entry = unit.raw().entry(UnitOffset(origin - unit.offset()))?;
        }
        Ok((unit, entry))
    }
}

/// The text of an attribute.
pub(super) fn text<'a>(unit: &Unit<'a>, entry: &Entry<'a>, name: DwAt) -> Result<Option<String>> {
    Ok(unit.string(entry, name)?.map(|text| String::from_utf8_lossy(text).into_owned()))
}

/// The first of these attributes that is an expression.
pub(super) fn expression<'a>(
    unit: &Unit<'a>,
    entry: &Entry<'a>,
    names: &[DwAt],
) -> Result<Option<Expression>> {
    let bytes = names.iter().find_map(|&name| unit.expression(entry, name).transpose());
    bytes.map(|bytes| Expression::decode(unit, bytes?)).transpose()
}
