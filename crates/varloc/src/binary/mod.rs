//! Reads back what a wasm or ELF file's DWARF says of its variables, whoever wrote it.
//!
//! 1. `wasm` or `elf` finds the debug sections, and relocates them if the file is an object.
//! 2. `entries` reads the tree of debugging entries.
//! 3. `functions` follows the tree's references, and gives each variable its scope and locations.
//!
//! No file is trusted. Every byte read and everything kept is paid for from a [`Budget`] in
//! proportion to the file's size, so references that share or repeat data cannot blow it up.

mod budget;
mod elf;
mod entries;
mod expression;
mod functions;
mod lines;
mod statistics;
mod wasm;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use gimli::{EndianSlice, RunTimeEndian, SectionId};

use self::budget::{Budget, Metered};
use self::entries::Tree;
pub(crate) use self::expression::{Expression, Kind, Slice};
pub(crate) use self::functions::{Function, Stay, Variable};
pub(crate) use self::lines::{Row, SourceFile};

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is of a kind that has no variables to measure, or that varloc does not read.
    #[error("{0}")]
    Unsupported(&'static str),
    /// It breaks a rule of its format.
    #[error("damaged {format}: {problem}")]
    Damaged {
        /// `wasm`, `ELF` or `DWARF`.
        format: &'static str,
        /// The rule.
        problem: String,
    },
    /// It claims far more than a file of its size can hold.
    #[error("too large: {0}")]
    Limit(&'static str),
}

type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn damaged(format: &'static str, problem: impl ToString) -> Self {
        Error::Damaged { format, problem: problem.to_string() }
    }
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        match error {
            Budget::SPENT => {
                Error::Limit("its debug info describes far more than a file of its size can")
            }
            _ => Error::damaged("DWARF", error),
        }
    }
}

/// A wasm or ELF file, ready for its DWARF to be read.
pub(crate) struct Binary<'a> {
    /// The debug sections by name, decompressed and relocated.
    sections: HashMap<String, Cow<'a, [u8]>>,
    endian: RunTimeEndian,
    /// Whether address 0 is what the linker gave to the functions that it dropped.
    drops_to_zero: bool,
    file: &'a [u8],
}

/// What a file's DWARF says.
pub(crate) struct DebugInfo<'a> {
    /// Those that have code, in the file's order.
    pub functions: Vec<Function<'a>>,
    /// The share of scope bytes that `llvm-dwarfdump --statistics` counts as covered, from 0 to 1.
    pub llvm_share: Option<f64>,
}

/// The code of a function in an object.
pub(crate) struct Code<'a> {
    pub bytes: &'a [u8],
    /// The address of its section, by the DWARF's reckoning.
    pub section_address: u64,
    /// Where that section's contents are in the file.
    pub section: Range<u64>,
    /// The symbol and addend that each relocation names, by its address.
    pub references: Vec<(u64, &'a str, i64)>,
}

impl<'a> Binary<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self> {
        let binary = match file {
            [0, b'a', b's', b'm', ..] => wasm::read(file)?,
            [0x7f, b'E', b'L', b'F', ..] => elf::read(file)?,
            [] => return Err(Error::Unsupported("the file is empty")),
            _ if file.starts_with(b"!<arch>") || file.starts_with(b"!<thin>") => {
                return Err(Error::Unsupported("this is an archive: link it, or name one object"));
            }
            _ => return Err(Error::Unsupported("this is neither a wasm nor an ELF file")),
        };
        match binary.section(SectionId::DebugInfo) {
            [] => Err(Error::Unsupported("it has no DWARF: build it with -g, and do not strip it")),
            _ => Ok(binary),
        }
    }

    pub fn debug_info(&self) -> Result<DebugInfo<'_>> {
        let budget = self.budget();
        let tree = Tree::read(&self.dwarf(&budget), &budget)?;
        let functions = functions::read(&tree, self.drops_to_zero, &budget)?;
        if functions.is_empty() && tree.has_skeletons {
            return Err(Error::Unsupported(
                "its DWARF is in .dwo files: build without -gsplit-dwarf",
            ));
        }
        Ok(DebugInfo { functions, llvm_share: statistics::llvm_share(&tree, &budget)? })
    }

    /// The rows of the line table that lie in `function`, in order.
    pub fn rows(&self, function: &Function<'_>) -> Result<Vec<Row>> {
        lines::rows(&self.dwarf(&self.budget()), function)
    }

    pub fn is_wasm(&self) -> bool {
        self.file.starts_with(b"\0asm")
    }

    /// The address and the name of each function that an object defines.
    pub fn symbols(&self) -> Result<Vec<(u64, &'a str)>> {
        if self.is_wasm() { wasm::symbols(self.file) } else { elf::symbols(self.file) }
    }

    /// The code at `addresses`, which are those of a function in an object.
    pub fn code(&self, addresses: Range<u64>) -> Result<Code<'a>> {
        let code = match self.is_wasm() {
            true => wasm::code(self.file, addresses),
            false => elf::code(self.file, addresses),
        };
        code?.ok_or_else(|| Error::damaged("DWARF", "a function lies outside the code"))
    }

    fn section(&self, id: SectionId) -> &[u8] {
        self.sections.get(id.name()).map_or(&[], |data| data)
    }

    fn budget(&self) -> Budget {
        let unpacked: usize = self.sections.values().map(|data| data.len()).sum();
        Budget::for_bytes(unpacked.min(self.file.len().saturating_mul(4)))
    }

    fn dwarf<'d, 'b>(&'d self, budget: &'b Budget) -> gimli::Dwarf<Metered<'d, 'b>> {
        let load = |id| Ok(Metered::new(EndianSlice::new(self.section(id), self.endian), budget));
        let Ok::<_, std::convert::Infallible>(dwarf) = gimli::Dwarf::load(load);
        dwarf
    }
}

/// The number of addresses in `ranges`.
pub(crate) fn length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// The parts of `range` that are inside `ranges`, which are sorted and disjoint.
fn overlaps(range: Range<u64>, ranges: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    let first = ranges.partition_point(|other| other.end <= range.start);
    let common = move |other: &Range<u64>| other.start.max(range.start)..other.end.min(range.end);
    ranges[first..].iter().map(common).take_while(|common| !common.is_empty())
}
