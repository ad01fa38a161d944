//! The metadata of a module, or that which only one function uses, as flat arrays.

use rustc_hash::FxHashMap;

use super::layout;
use crate::bitcode::codes::metadata as code;
use crate::bitcode::stream::{Bits, Record, narrow};
use crate::error::{Fault, Result};
use crate::model::Span;
use crate::model::metadata::Kind;

/// Strings, values and nodes, in the order of their numbers. A function's are numbered on from the
/// module's, so two functions use the same numbers for different nodes.
#[derive(Default)]
pub struct Group<'a> {
    pub entries: Vec<Entry>,
    /// How many of the entries have numbers. The rest are named tuples, or the locations of instructions.
    pub numbered: usize,
    pub operands: Vec<u64>,
    pub strings: Vec<&'a [u8]>,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub content: Content,
    /// The node's kind and id. It is undefined until something is found to use the node.
    pub kind: Kind,
    pub id: u32,
}

#[derive(Clone, Copy)]
pub enum Content {
    /// An index into [`Group::strings`].
    String(u32),
    /// A constant or a local, by the numbers of its type and of itself.
    Value {
        ty: u32,
        value: u32,
    },
    /// The number of a scope, and that of a call plus 1.
    Location {
        line: u32,
        column: u16,
        scope: u32,
        inlined_at: u32,
    },
    Node {
        code: u8,
        operands: Span,
    },
}

/// All that tells two locations apart, unless one is `distinct`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location([u64; 3]);

/// The index of the entry of each location in a group.
pub type Locations = FxHashMap<Location, u32>;

impl Location {
    /// The operands are those that follow `distinct` in a node's record.
    #[inline]
    pub fn new([line, column, scope, inlined_at, is_implicit, atom, rank]: [u64; 7]) -> Self {
        // LLVM drops a column that doesn't fit.
        let column = if column > u16::MAX.into() { 0 } else { column };
        let pair = |low: u64, high: u64| u64::from(narrow(low)) | high << 32;
        let marks = u64::from(is_implicit != 0) << 16 | rank << 24;
        Location([pair(line, column | marks), pair(scope, narrow(inlined_at).into()), atom])
    }

    /// The number of its scope.
    #[inline]
    pub fn scope(self) -> usize {
        self.0[1] as u32 as usize
    }

    #[inline]
    pub fn content(self) -> Content {
        let [place, scopes, ..] = self.0;
        let (line, column) = (place as u32, (place >> 32) as u16);
        Content::Location { line, column, scope: scopes as u32, inlined_at: (scopes >> 32) as u32 }
    }
}

impl<'a> Group<'a> {
    /// Adds what a record defines. `locations` gains any location that is not `distinct`.
    pub fn add(&mut self, mut record: Record<'_, 'a>, locations: &mut Locations) -> Result<()> {
        match record.code {
            code::STRINGS => self.add_strings(&mut record)?,
            code::VALUE => {
                let [ty, value] = record.take_array()?.map(narrow);
                self.push(Content::Value { ty, value });
            }
            code::LOCATION => {
                let is_distinct = record.take()? != 0;
                let location = Location::new(record.padded());
                let index = self.push(location.content());
                if !is_distinct {
                    locations.insert(location, index);
                }
            }
            code => {
                let layout = layout::of(code).ok_or_else(|| record.unknown("metadata"))?;
                let [first] = record.padded();
                if first & layout.version != layout.version {
                    return Err(Fault::unsupported(record.pos, "metadata from before LLVM 14"));
                }
                let start = self.operands.len();
                self.operands.extend(record.operands);
                let operands = Span::new(start..self.operands.len());
                self.push(Content::Node { code: code as u8, operands });
            }
        }
        self.numbered = self.entries.len();
        Ok(())
    }

    /// Gives the index of the new entry.
    #[inline]
    pub fn push(&mut self, content: Content) -> u32 {
        self.entries.push(Entry { content, kind: Kind::Undefined, id: 0 });
        self.entries.len() as u32 - 1
    }

    /// Adds a tuple that has no number, and gives its index.
    pub fn push_tuple(&mut self, nodes: &[u64]) -> u32 {
        let start = self.operands.len();
        self.operands.extend(nodes.iter().map(|node| node.saturating_add(1)));
        let operands = Span::new(start..self.operands.len());
        self.push(Content::Node { code: code::TUPLE as u8, operands })
    }

    /// Drops the locations of instructions, and the operands of debug information. What remains is
    /// the kind and id of each numbered node, and all that a body or its lowering decodes.
    pub fn release_debug_nodes(&mut self) {
        const KEPT: [u64; 4] =
            [code::TUPLE, code::DISTINCT_TUPLE, code::EXPRESSION, code::ARGUMENT_LIST];
        let is_location = |entry: &&Entry| matches!(entry.content, Content::Location { .. });
        let located = self.entries[self.numbered..].iter().rev().take_while(is_location).count();
        self.entries = self.entries[..self.entries.len() - located].to_vec();
        let all = std::mem::take(&mut self.operands);
        for entry in &mut self.entries {
            if let Content::Node { code, operands } = &mut entry.content {
                let start = self.operands.len();
                if KEPT.contains(&(*code).into()) {
                    self.operands.extend(&all[operands.range()]);
                }
                *operands = Span::new(start..self.operands.len());
            }
        }
    }

    /// The blob holds the length of each string as a bitstream, and then all their bytes.
    fn add_strings(&mut self, record: &mut Record<'_, 'a>) -> Result<()> {
        let [count, start] = record.take_array()?;
        let invalid = || record.invalid("strings that don't fit in it");
        let parts = record.blob.split_at_checked(narrow(start) as usize);
        let (lengths, mut bytes) = parts.ok_or_else(invalid)?;
        let mut lengths = Bits::new(lengths, 0);
        for _ in 0..count {
            let string = bytes.split_off(..narrow(lengths.variable(6)) as usize);
            let string = string.filter(|_| !lengths.is_spoilt()).ok_or_else(invalid)?;
            self.push(Content::String(self.strings.len() as u32));
            self.strings.push(string);
        }
        Ok(())
    }
}
