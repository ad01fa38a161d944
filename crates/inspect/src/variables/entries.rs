//! The tree of debugging entries, with what coverage needs to know of each.

use std::ops::Range;
use std::sync::Arc;

use gimli::DwTag;
use varloc_binary::{
    Binary, Budget, EVERYWHERE, Entry as Die, EntryId, Error, Result, SourceFile, Unit, number,
};

use super::Expression;

/// The most bytes from the start of a scope's code to its end, leaving out the gaps.
const MAX_SCOPE_BYTES: u64 = u32::MAX as u64;

/// Every entry of a file, in its order. So a parent comes before its children.
#[derive(Default)]
pub(super) struct Tree<'d> {
    pub entries: Vec<Entry<'d>>,
    ids: Vec<EntryId>,
    /// Whether some unit's entries are in another file.
    pub has_skeletons: bool,
}

pub(super) struct Entry<'d> {
    pub tag: DwTag,
    pub parent: Option<usize>,
    pub name: Option<&'d [u8]>,
    pub byte_size: Option<u64>,
    pub ty: Option<EntryId>,
    /// Most entries are of types, and do without.
    details: Option<Box<Details<'d>>>,
}

/// The rest of what a scope or a variable has.
pub(super) struct Details<'d> {
    /// Where its unit starts.
    pub unit: usize,
    pub linkage_name: Option<&'d [u8]>,
    pub file: Option<Arc<SourceFile>>,
    pub line: Option<u64>,
    /// For an inlined instance, where the call is.
    pub call_site: Option<(Arc<SourceFile>, u64)>,
    pub origin: Option<EntryId>,
    pub specification: Option<EntryId>,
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
    pub fn read(binary: &'d Binary<'_>) -> Result<Self> {
        let mut tree = Tree::default();
        for unit in binary.units() {
            tree.read_unit(&unit?, binary.budget())?;
        }
        Ok(tree)
    }

    pub fn at(&self, id: Option<EntryId>) -> Option<&Entry<'d>> {
        Some(&self.entries[self.ids.binary_search(&id?).ok()?])
    }

    pub fn id_of(&self, index: usize) -> EntryId {
        self.ids[index]
    }

    fn read_unit(&mut self, unit: &Unit<'d>, budget: &Budget) -> Result<()> {
        let (reader, raw) = (UnitReader { unit, budget }, unit.raw());
        self.has_skeletons |= raw.dwo_id.is_some();
        let (mut ancestors, mut cursor) = (Vec::<usize>::new(), raw.entries());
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
            self.ids.push(unit.id(die));
            self.entries.push(entry);
            ancestors.push(index);
        }
        Ok(())
    }
}

struct UnitReader<'u, 'd> {
    unit: &'u Unit<'d>,
    budget: &'u Budget,
}

impl<'d> UnitReader<'_, 'd> {
    fn entry(&self, die: &Die<'d>, parent: Option<usize>) -> Result<Entry<'d>> {
        let mut entry = self.budget.keep(Entry {
            tag: die.tag(),
            parent,
            name: self.unit.string(die, gimli::DW_AT_name)?,
            byte_size: number(die, gimli::DW_AT_byte_size),
            ty: self.unit.reference(die, gimli::DW_AT_type),
            details: None,
        })?;
        let is_constant_member =
            entry.tag == gimli::DW_TAG_member && die.has_attr(gimli::DW_AT_const_value);
        if entry.is_scope() || entry.is_variable() || is_constant_member {
            entry.details = Some(Box::new(self.budget.keep(self.details(die)?)?));
        }
        Ok(entry)
    }

    fn details(&self, die: &Die<'d>) -> Result<Details<'d>> {
        let unit = self.unit;
        Ok(Details {
            unit: unit.offset(),
            linkage_name: unit.string(die, gimli::DW_AT_linkage_name)?,
            file: unit.file(die, gimli::DW_AT_decl_file),
            line: number(die, gimli::DW_AT_decl_line),
            call_site: unit
                .file(die, gimli::DW_AT_call_file)
                .zip(number(die, gimli::DW_AT_call_line)),
            origin: unit.reference(die, gimli::DW_AT_abstract_origin),
            specification: unit.reference(die, gimli::DW_AT_specification),
            is_declaration: die.has_attr(gimli::DW_AT_declaration),
            is_abstract: die.has_attr(gimli::DW_AT_inline),
            ranges: self.ranges(die)?,
            locations: self.locations(die)?,
            variables: Vec::new(),
        })
    }

    fn ranges(&self, die: &Die<'d>) -> Result<Vec<Range<u64>>> {
        let mut ranges = self.unit.ranges(die)?;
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

    fn locations(&self, die: &Die<'d>) -> Result<Vec<(Range<u64>, Expression<'d>)>> {
        if let Some(constant) = die.attr_value(gimli::DW_AT_const_value) {
            let value = constant.udata_value().map(i128::from);
            let value = value.or(constant.sdata_value().map(i128::from));
            return Ok(vec![self.budget.keep((EVERYWHERE, Expression::Constant(value)))?]);
        }
        let encoding = self.unit.raw().encoding();
        let locations = self.unit.locations(die, gimli::DW_AT_location)?.into_iter();
        Ok(locations
            .map(|(range, bytes)| (range, Expression::Operations(bytes, encoding)))
            .collect())
    }
}
