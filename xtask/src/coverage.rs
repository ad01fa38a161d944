//! Coverage: the share of variables' scope bytes at which they have a location.
//!
//! `llvm-dwarfdump --statistics` rewards a compiler for leaving out the variables that it lost, and
//! counts one known piece as a whole variable. Here, instead:
//!
//! - a variable that an inlined instance leaves out counts as uncovered;
//! - a location counts only inside its variable's scope;
//! - pieces count by their size;
//! - a block in an inlined instance that has no located variable is left out, since LLVM gives such a
//!   block no addresses.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use gimli::{AttributeValue, DwTag, EndianSlice, LittleEndian, Operation};
use object::{Object, ObjectKind, ObjectSection};
use wasmparser::{Parser, Payload};

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'a, 'b> = gimli::UnitRef<'b, Reader<'a>>;

/// The coverage of a linked wasm or ELF file, in per cent.
pub fn coverage(file: &[u8]) -> Result<f64> {
    let sections = debug_sections(file)?;
    let section = |id: gimli::SectionId| sections.get(id.name()).copied().unwrap_or_default();
    let dwarf = gimli::Dwarf::load(|id| anyhow::Ok(Reader::new(section(id), LittleEndian)))?;
    let mut tree = Tree::default();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        tree.read_unit(dwarf.unit(header)?.unit_ref(&dwarf))?;
    }
    let scopes = tree.entries.iter().map(|entry| tree.covered_and_total(entry));
    let (covered, total) = scopes.fold((0.0, 0.0), |sum, scope| (sum.0 + scope.0, sum.1 + scope.1));
    ensure!(total > 0.0, "no variable is described");
    Ok(100.0 * covered / total)
}

/// The DWARF sections of a linked wasm or ELF file, by name.
pub fn debug_sections(file: &[u8]) -> Result<HashMap<&str, &[u8]>> {
    let mut sections = HashMap::new();
    let is_linked = if Parser::is_core_wasm(file) {
        for payload in Parser::new(0).parse_all(file) {
            if let Payload::CustomSection(section) = payload? {
                sections.insert(section.name(), section.data());
            }
        }
        !sections.contains_key("linking")
    } else {
        let elf = object::File::parse(file)?;
        for section in elf.sections() {
            sections.insert(section.name()?, section.data()?);
        }
        elf.kind() != ObjectKind::Relocatable
    };
    ensure!(is_linked, "this is an object, whose addresses are not yet known; link it first");
    sections.retain(|name, _| name.starts_with(".debug_"));
    Ok(sections)
}

/// What coverage needs to know of one debugging entry.
struct Entry {
    tag: DwTag,
    inlined: bool,
    /// The indices of the children that are variables or parameters.
    variables: Vec<usize>,
    byte_size: Option<u64>,
    /// An offset in `.debug_info`, as is `origin`.
    type_offset: Option<usize>,
    origin: Option<usize>,
    ranges: Vec<Range<u64>>,
    locations: Vec<(Range<u64>, Known)>,
}

/// How much of a variable one expression describes.
enum Known {
    Nothing,
    Whole,
    Pieces { known: u64, listed: u64 },
}

#[derive(Default)]
struct Tree {
    entries: Vec<Entry>,
    index_at: HashMap<usize, usize>,
}

impl Tree {
    fn read_unit(&mut self, unit: Unit<'_, '_>) -> Result<()> {
        let mut ancestors: Vec<usize> = Vec::new();
        let mut cursor = unit.entries();
        while let Some(die) = cursor.next_dfs()? {
            ancestors.truncate(usize::try_from(die.depth())?);
            let (mut entry, index) = (read_entry(unit, die)?, self.entries.len());
            if let Some(&parent) = ancestors.last() {
                entry.inlined |= self.entries[parent].inlined;
                if matches!(entry.tag, gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter) {
                    self.entries[parent].variables.push(index);
                }
            }
            self.index_at.extend(
                reference(unit, AttributeValue::UnitRef(die.offset())).map(|at| (at, index)),
            );
            self.entries.push(entry);
            ancestors.push(index);
        }
        Ok(())
    }

    fn at(&self, offset: Option<usize>) -> Option<&Entry> {
        Some(&self.entries[*self.index_at.get(&offset?)?])
    }

    /// Of a scope's own variables, the bytes of code with a location and the bytes in scope.
    fn covered_and_total(&self, scope: &Entry) -> (f64, f64) {
        let variables = || scope.variables.iter().map(|&index| &self.entries[index]);
        let counts = match scope.tag {
            gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => true,
            gimli::DW_TAG_lexical_block => {
                !scope.inlined || variables().any(|variable| !variable.locations.is_empty())
            }
            _ => false,
        };
        if !counts {
            return (0.0, 0.0);
        }
        let inside = |range: &Range<u64>| -> f64 {
            let overlap = |own: &Range<u64>| {
                own.end.min(range.end).saturating_sub(own.start.max(range.start)) as f64
            };
            scope.ranges.iter().map(overlap).sum()
        };
        let covered = variables().flat_map(|variable| {
            variable
                .locations
                .iter()
                .map(|(range, known)| inside(range) * self.share(variable, known))
        });
        let declared = self.at(scope.origin).map_or(0, |origin| origin.variables.len());
        (covered.sum(), declared.max(scope.variables.len()) as f64 * inside(&EVERYWHERE))
    }

    fn share(&self, variable: &Entry, known: &Known) -> f64 {
        match *known {
            Known::Nothing => 0.0,
            Known::Whole => 1.0,
            Known::Pieces { known, listed } => {
                known as f64 / listed.max(self.size_of(variable)).max(1) as f64
            }
        }
    }

    /// The size in bytes where it is stated, and otherwise 0. An array's is not stated.
    fn size_of(&self, variable: &Entry) -> u64 {
        // The bound only stops a cycle.
        const LONGEST_CHAIN: usize = 256;
        let next = |entry: &&Entry| self.at(entry.type_offset.or(entry.origin));
        let mut chain = std::iter::successors(Some(variable), next).take(LONGEST_CHAIN);
        let sized =
            chain.find(|entry| entry.byte_size.is_some() || entry.tag == gimli::DW_TAG_array_type);
        sized.and_then(|entry| entry.byte_size).unwrap_or(0)
    }
}

const EVERYWHERE: Range<u64> = 0..u64::MAX;

fn read_entry<'a>(
    unit: Unit<'a, '_>,
    die: &gimli::DebuggingInformationEntry<Reader<'a>>,
) -> Result<Entry> {
    let link = |name| reference(unit, die.attr_value(name)?);
    Ok(Entry {
        tag: die.tag(),
        inlined: die.tag() == gimli::DW_TAG_inlined_subroutine,
        variables: Vec::new(),
        byte_size: die.attr_value(gimli::DW_AT_byte_size).and_then(|size| size.udata_value()),
        type_offset: link(gimli::DW_AT_type),
        origin: link(gimli::DW_AT_abstract_origin),
        ranges: read_ranges(unit, die)?,
        locations: read_locations(unit, die)?,
    })
}

fn reference(unit: Unit<'_, '_>, value: AttributeValue<Reader<'_>>) -> Option<usize> {
    match value {
        AttributeValue::UnitRef(offset) => {
            offset.to_debug_info_offset(&unit.header).map(|offset| offset.0)
        }
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        _ => None,
    }
}

fn read_ranges<'a>(
    unit: Unit<'a, '_>,
    die: &gimli::DebuggingInformationEntry<Reader<'a>>,
) -> Result<Vec<Range<u64>>> {
    // A linker gives the highest address to code that it drops.
    let tombstone = u64::MAX >> (64 - 8 * u32::from(unit.encoding().address_size));
    let start = die
        .attr_value(gimli::DW_AT_low_pc)
        .map(|value| unit.attr_address(value))
        .transpose()?
        .flatten();
    let mut ranges = Vec::new();
    if start != Some(tombstone) {
        let mut list = unit.die_ranges(die)?;
        while let Some(range) = list.next()? {
            ranges.push(range.begin..range.end);
        }
    }
    Ok(ranges)
}

fn read_locations<'a>(
    unit: Unit<'a, '_>,
    die: &gimli::DebuggingInformationEntry<Reader<'a>>,
) -> Result<Vec<(Range<u64>, Known)>> {
    let mut locations = Vec::new();
    if die.attr_value(gimli::DW_AT_const_value).is_some() {
        locations.push((EVERYWHERE, Known::Whole));
    }
    match die.attr_value(gimli::DW_AT_location) {
        None => {}
        Some(AttributeValue::Exprloc(expression)) if expression.0.is_empty() => {}
        Some(AttributeValue::Exprloc(expression)) => {
            locations.push((EVERYWHERE, known(unit, expression)?))
        }
        Some(list) => {
            let mut list = unit.attr_locations(list)?;
            while let Some(entry) = list.as_mut().map(|list| list.next()).transpose()?.flatten() {
                locations.push((entry.range.begin..entry.range.end, known(unit, entry.data)?));
            }
        }
    }
    Ok(locations)
}

fn known(unit: Unit<'_, '_>, expression: gimli::Expression<Reader<'_>>) -> Result<Known> {
    let (mut known, mut listed, mut has_source) = (0_u64, 0_u64, false);
    let mut operations = expression.operations(unit.encoding());
    while let Some(operation) = operations.next()? {
        if let Operation::Piece { size_in_bits, bit_offset: None } = operation {
            listed = listed.saturating_add(size_in_bits / 8);
            known = known.saturating_add(if has_source { size_in_bits / 8 } else { 0 });
            has_source = false;
        } else {
            has_source = true;
        }
    }
    Ok(match (listed, has_source) {
        (0, false) => Known::Nothing,
        (0, true) => Known::Whole,
        _ => Known::Pieces { known, listed },
    })
}
