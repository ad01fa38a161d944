//! One unit of `.debug_info`, and the attributes of its entries in whichever form they have.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, Dwarf, UnitHeader, UnitOffset, UnitRef};

use crate::budget::{Budget, Metered, Slice};
use crate::error::Result;
use crate::lines::{self, Files, Row, SourceFile};

/// A debugging entry.
pub type Entry<'a> = gimli::DebuggingInformationEntry<Metered<'a>>;

/// The offset of an entry in `.debug_info`.
pub type EntryId = usize;

/// The addresses at which an expression that is in no list holds.
pub const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// A unit of a [`Binary`](crate::Binary).
pub struct Unit<'a> {
    dwarf: Rc<Dwarf<Metered<'a>>>,
    unit: gimli::Unit<Metered<'a>>,
    files: Files,
    budget: &'a Budget,
}

impl<'a> Unit<'a> {
    pub(crate) fn new(
        dwarf: Rc<Dwarf<Metered<'a>>>,
        header: UnitHeader<Metered<'a>>,
        budget: &'a Budget,
    ) -> Result<Self> {
        let unit = dwarf.unit(header)?;
        let files = Files::read(unit.unit_ref(&dwarf))?;
        Ok(Unit { dwarf, unit, files, budget })
    }

    /// gimli's view of the unit, which walks its entries.
    pub fn raw(&self) -> UnitRef<'_, Metered<'a>> {
        self.unit.unit_ref(&self.dwarf)
    }

    /// Where it starts in `.debug_info`.
    pub fn offset(&self) -> usize {
        self.unit.header.offset().0
    }

    /// The id of one of its entries.
    pub fn id(&self, entry: &Entry<'a>) -> EntryId {
        self.offset() + entry.offset().0
    }

    /// The entry that an attribute refers to, in this unit or in another.
    pub fn reference(&self, entry: &Entry<'a>, name: DwAt) -> Option<EntryId> {
        match entry.attr_value(name)? {
            AttributeValue::UnitRef(UnitOffset(offset)) => self.offset().checked_add(offset),
            AttributeValue::DebugInfoRef(offset) => Some(offset.0),
            _ => None,
        }
    }

    /// The text of an attribute, unless that is in a supplementary file.
    pub fn string(&self, entry: &Entry<'a>, name: DwAt) -> Result<Option<&'a [u8]>> {
        match entry.attr_value(name) {
            None | Some(AttributeValue::DebugStrRefSup(_)) => Ok(None),
            Some(value) => Ok(Some(self.raw().attr_string(value)?.read_all()?.slice())),
        }
    }

    /// The file that an attribute such as `DW_AT_decl_file` names.
    pub fn file(&self, entry: &Entry<'a>, name: DwAt) -> Option<Arc<SourceFile>> {
        self.files.get(number(entry, name)?)
    }

    /// The code of an entry, in the file's order. No range is empty.
    pub fn ranges(&self, entry: &Entry<'a>) -> Result<Vec<Range<u64>>> {
        // A linker may give one of the two highest addresses to code that it drops.
        let unused_bits = 64_u32.saturating_sub(8 * u32::from(self.unit.encoding().address_size));
        let tombstone = (u64::MAX >> unused_bits) - 1;
        let (mut ranges, mut list) = (Vec::new(), self.raw().die_ranges(entry)?);
        while let Some(range) = list.next()? {
            if range.begin < range.end.min(tombstone) {
                ranges.push(self.budget.keep(range.begin..range.end)?);
            }
        }
        Ok(ranges)
    }

    /// The bytes of an attribute that is a single expression.
    pub fn expression(&self, entry: &Entry<'a>, name: DwAt) -> Result<Option<Slice<'a>>> {
        let expression = entry.attr(name).and_then(|attribute| attribute.exprloc_value());
        Ok(expression.map(|expression| expression.0.read_all()).transpose()?)
    }

    /// Each expression of a location list, with the addresses at which it holds. An attribute that
    /// is a single expression holds [`EVERYWHERE`].
    pub fn locations(&self, entry: &Entry<'a>, name: DwAt) -> Result<Vec<(Range<u64>, Slice<'a>)>> {
        if let Some(expression) = self.expression(entry, name)? {
            return Ok(vec![self.budget.keep((EVERYWHERE, expression))?]);
        }
        let Some(value) = entry.attr_value(name) else { return Ok(Vec::new()) };
        let Some(mut list) = self.raw().attr_locations(value)? else { return Ok(Vec::new()) };
        let mut locations = Vec::new();
        while let Some(gimli::LocationListEntry { range, data }) = list.next()? {
            locations.push(self.budget.keep((range.begin..range.end, data.0.read_all()?))?);
        }
        Ok(locations)
    }

    /// The unit's rows of the line table, in the file's order.
    pub fn rows(&self) -> Result<Vec<Row>> {
        lines::rows(&self.unit, &self.files, self.budget)
    }
}

/// The value of an attribute that is an unsigned number.
pub fn number(entry: &Entry<'_>, name: DwAt) -> Option<u64> {
    entry.attr(name)?.udata_value()
}
