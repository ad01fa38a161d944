//! What a file's DWARF says of its variables: where each is in scope, and where it has a location.
//!
//! 1. `entries` reads the tree of debugging entries.
//! 2. `functions` follows the tree's references, and gives each variable its scope and locations.
//! 3. `statistics` adds up the same tree as `llvm-dwarfdump` would.

mod entries;
mod expression;
mod functions;
mod statistics;

use std::ops::Range;

use varloc_binary::{Binary, Error, Result};

use self::entries::Tree;
pub(crate) use self::expression::{Expression, Kind};
pub(crate) use self::functions::{Function, InlinedCall, Location, Variable};

/// A report on the other units alone would pass for one on the whole file.
const SPLIT: &str =
    "it has split DWARF, which is spread over several files: build without -gsplit-dwarf";

/// What a file's DWARF says.
pub(crate) struct DebugInfo<'a> {
    /// Those that have code, in the file's order.
    pub functions: Vec<Function<'a>>,
    /// The share of scope bytes that `llvm-dwarfdump --statistics` counts as covered, from 0 to 1.
    pub llvm_share: Option<f64>,
}

impl<'a> DebugInfo<'a> {
    pub fn read(binary: &'a Binary<'_>) -> Result<Self> {
        if binary.has_split_unit() {
            return Err(Error::Unsupported(SPLIT));
        } else if !binary.has_dwarf() {
            return Err(Error::Unsupported(
                "it has no DWARF: build it with -g, and do not strip it",
            ));
        }
        let tree = Tree::read(binary)?;
        if tree.has_skeletons {
            return Err(Error::Unsupported(SPLIT));
        }
        let functions = functions::read(&tree, binary)?;
        Ok(DebugInfo { functions, llvm_share: statistics::llvm_share(&tree, binary.budget())? })
    }
}

/// The number of addresses in `ranges`.
pub(crate) fn length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// The one of some sorted and disjoint `items` whose addresses include `address`.
pub(crate) fn holding<T>(
    items: &[T],
    addresses: fn(&T) -> &Range<u64>,
    address: u64,
) -> Option<&T> {
    let item = items.get(items.partition_point(|item| addresses(item).end <= address))?;
    addresses(item).contains(&address).then_some(item)
}

/// The parts of `range` that are inside `ranges`, which are sorted and disjoint.
fn overlaps(range: Range<u64>, ranges: &[Range<u64>]) -> impl Iterator<Item = Range<u64>> {
    let first = ranges.partition_point(|other| other.end <= range.start);
    let common = move |other: &Range<u64>| other.start.max(range.start)..other.end.min(range.end);
    ranges[first..].iter().map(common).take_while(|common| !common.is_empty())
}
