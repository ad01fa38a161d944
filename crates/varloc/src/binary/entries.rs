//! The tree of debugging entries, with what coverage needs to know of each.

use std::ops::Range;
use std::rc::Rc;

use gimli::{AttributeValue, DebugInfoOffset, DwAt, DwTag, Dwarf};

use super::lines::Files;
use super::{Budget, Error, Expression, Metered, Result, SourceFile};

type Unit<'u, 'd, 'b> = gimli::UnitRef<'u, Metered<'d, 'b>>;
type Die<'d, 'b> = gimli::DebuggingInformationEntry<Metered<'d, 'b>>;

/// The most bytes from the start of a scope's code to its end, leaving out the gaps.
const MAX_SCOPE_BYTES: u64 = u32::MAX as u64;

/// The addresses at which an expression that is in no list holds.
pub(super) const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// Every entry of a file, in its order. So a parent comes before its children.
#[derive(Default)]
pub(super) struct Tree<'d> {
    pub entries: Vec<Entry<'d>>,
    /// The offset in `.debug_info` of each.
    offsets: Vec<usize>,
    /// Whether some unit's entries are in another file.
    pub has_skeletons: bool,
}

pub(super) struct Entry<'d> {
    pub tag: DwTag,
    pub parent: Option<usize>,
    pub name: Option<&'d [u8]>,
    pub byte_size: Option<u64>,
    /// An offset in `.debug_info`.
    pub ty: Option<usize>,
    /// Most entries are of types, and do without.
    details: Option<Box<Details<'d>>>,
}

/// The rest of what a scope or a variable has.
pub(super) struct Details<'d> {
    pub unit: DebugInfoOffset,
    pub linkage_name: Option<&'d [u8]>,
    pub file: Option<Rc<SourceFile>>,
    pub line: Option<u64>,
    /// Offsets in `.debug_info`.
    pub origin: Option<usize>,
    pub specification: Option<usize>,
    pub is_declaration: bool,
    pub is_abstract: bool,
    /// Sorted, and none touches another.
    pub ranges: Vec<Range<u64>>,
    pub locations: Vec<(Range<u64>, Expression<'d>)>,
    /// The indices of the children that are variables or parameters.
    pub variables: Vec<usize>,
}

impl<'d> Entry<'d> {
    pub fn is_variable(&self) -> bool {
        matches!(self.tag, gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter)
    }

    pub fn is_scope(&self) -> bool {
        matches!(
            self.tag,
            gimli::DW_TAG_subprogram
                | gimli::DW_TAG_inlined_subroutine
                | gimli::DW_TAG_lexical_block
        )
    }

    /// None unless this is a scope, a variable or a constant member.
    pub fn details(&self) -> Option<&Details<'d>> {
        self.details.as_deref()
    }
}

impl<'d> Tree<'d> {
    pub fn read(dwarf: &Dwarf<Metered<'d, '_>>, budget: &Budget) -> Result<Self> {
        let (mut tree, mut headers) = (Tree::default(), dwarf.units());
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            tree.has_skeletons |= unit.dwo_id.is_some();
            tree.read_unit(unit.unit_ref(dwarf), budget)?;
        }
        Ok(tree)
    }

    /// The entry at an offset in `.debug_info`.
    pub fn at(&self, offset: Option<usize>) -> Option<&Entry<'d>> {
        Some(&self.entries[self.offsets.binary_search(&offset?).ok()?])
    }

    pub fn offset_of(&self, index: usize) -> usize {
        self.offsets[index]
    }

    fn read_unit(&mut self, unit: Unit<'_, 'd, '_>, budget: &Budget) -> Result<()> {
        let reader = UnitReader { unit, files: Files::read(unit)?, budget };
        let (mut ancestors, mut cursor) = (Vec::<usize>::new(), unit.entries());
        while let Some(die) = cursor.next_dfs()? {
            // Some attributes take no bytes.
            budget.spend(die.attrs().len())?;
            ancestors.truncate(usize::try_from(die.depth()).unwrap_or(0));
            let (entry, index) =
                (reader.entry(die, ancestors.last().copied())?, self.entries.len());
            if let Some(parent) = entry.parent.filter(|_| entry.is_variable())
                && let Some(scope) = &mut self.entries[parent].details
            {
                scope.variables.push(index);
            }
            self.offsets.push(reader.start().0 + die.offset().0);
            self.entries.push(entry);
            ancestors.push(index);
        }
        Ok(())
    }
}

struct UnitReader<'u, 'd, 'b> {
    unit: Unit<'u, 'd, 'b>,
    files: Files,
    budget: &'u Budget,
}

impl<'d, 'b> UnitReader<'_, 'd, 'b> {
    fn start(&self) -> DebugInfoOffset {
        DebugInfoOffset(self.unit.header.offset().0)
    }

    fn entry(&self, die: &Die<'d, 'b>, parent: Option<usize>) -> Result<Entry<'d>> {
        let mut entry = self.budget.keep(Entry {
            tag: die.tag(),
            parent,
            name: self.string(die, gimli::DW_AT_name)?,
            byte_size: number(die, gimli::DW_AT_byte_size),
            ty: self.reference(die, gimli::DW_AT_type),
            details: None,
        })?;
        let is_constant_member =
            entry.tag == gimli::DW_TAG_member && die.has_attr(gimli::DW_AT_const_value);
        if entry.is_scope() || entry.is_variable() || is_constant_member {
            entry.details = Some(Box::new(self.budget.keep(self.details(die)?)?));
        }
        Ok(entry)
    }

    fn details(&self, die: &Die<'d, 'b>) -> Result<Details<'d>> {
        Ok(Details {
            unit: self.start(),
            linkage_name: self.string(die, gimli::DW_AT_linkage_name)?,
            file: number(die, gimli::DW_AT_decl_file).and_then(|file| self.files.get(file)),
            line: number(die, gimli::DW_AT_decl_line),
            origin: self.reference(die, gimli::DW_AT_abstract_origin),
            specification: self.reference(die, gimli::DW_AT_specification),
            is_declaration: die.has_attr(gimli::DW_AT_declaration),
            is_abstract: die.has_attr(gimli::DW_AT_inline),
            ranges: self.ranges(die)?,
            locations: self.locations(die)?,
            variables: Vec::new(),
        })
    }

    fn string(&self, die: &Die<'d, 'b>, name: DwAt) -> Result<Option<&'d [u8]>> {
        match die.attr_value(name) {
            None | Some(AttributeValue::DebugStrRefSup(_)) => Ok(None),
            Some(value) => Ok(Some(self.unit.attr_string(value)?.paid_for()?.slice())),
        }
    }

    fn reference(&self, die: &Die<'d, 'b>, name: DwAt) -> Option<usize> {
        match die.attr_value(name)? {
            AttributeValue::UnitRef(offset) => self.start().0.checked_add(offset.0),
            AttributeValue::DebugInfoRef(offset) => Some(offset.0),
            _ => None,
        }
    }

    fn ranges(&self, die: &Die<'d, 'b>) -> Result<Vec<Range<u64>>> {
        // A linker may give one of the two highest addresses to code that it drops.
        let unused_bits = 64_u32.saturating_sub(8 * u32::from(self.unit.encoding().address_size));
        let tombstone = (u64::MAX >> unused_bits) - 1;
        let (mut ranges, mut list) = (Vec::new(), self.unit.die_ranges(die)?);
        while let Some(range) = list.next()? {
            if range.begin < range.end.min(tombstone) {
                ranges.push(self.budget.keep(range.begin..range.end)?);
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            last.end = last.end.max(if touches { next.end } else { 0 });
            touches
        });
        if super::length(&ranges) > MAX_SCOPE_BYTES {
            return Err(Error::damaged("DWARF", "a scope claims over 4 GiB of code"));
        }
        Ok(ranges)
    }

    fn locations(&self, die: &Die<'d, 'b>) -> Result<Vec<(Range<u64>, Expression<'d>)>> {
        let expression = |bytes: gimli::Expression<Metered<'d, 'b>>| -> Result<_> {
            Ok(Expression::Operations(bytes.0.paid_for()?, self.unit.encoding()))
        };
        if let Some(constant) = die.attr_value(gimli::DW_AT_const_value) {
            let value = constant.udata_value().map(i128::from);
            let value = value.or(constant.sdata_value().map(i128::from));
            return Ok(vec![self.budget.keep((EVERYWHERE, Expression::Constant(value)))?]);
        }
        let Some(location) = die.attr_value(gimli::DW_AT_location) else { return Ok(Vec::new()) };
        if let Some(bytes) = location.exprloc_value() {
            return Ok(vec![self.budget.keep((EVERYWHERE, expression(bytes)?))?]);
        }
        let Some(mut list) = self.unit.attr_locations(location)? else { return Ok(Vec::new()) };
        let mut locations = Vec::new();
        while let Some(gimli::LocationListEntry { range, data }) = list.next()? {
            locations.push(self.budget.keep((range.begin..range.end, expression(data)?))?);
        }
        Ok(locations)
    }
}

fn number(die: &Die<'_, '_>, name: DwAt) -> Option<u64> {
    die.attr(name)?.udata_value()
}
