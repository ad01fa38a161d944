//! The walk over a function's events, which opens and closes bindings.

use smallvec::SmallVec;

use crate::histories::{Binding, Fragment, Histories, Piece};
use crate::place::{Place, Readers, entry};

/// Takes one function's events, in address order, and gives its [`Histories`].
///
/// A location `L` means nothing to the calculator, which only copies and compares it.
#[derive(Debug)]
pub struct Calculator<L> {
    /// Every binding so far, in the order of their starts.
    bindings: Vec<Binding<L>>,
    /// No binding before this one is open.
    first_open: usize,
    /// Each variable's latest bindings, open or not. They are disjoint, and sorted by offset.
    latest: Vec<SmallVec<[u32; 4]>>,
    readers: Readers,
    labels: Vec<Option<u32>>,
    /// The address of the last event.
    now: u32,
    /// Whether the last event was a block's end. Closing waits, in case the next block reopens.
    is_between_blocks: bool,
    ignored: Option<Rule>,
    fault: Option<OutOfOrder>,
}

/// An event came before one that had already been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an event at address {address:#x} follows one at {previous:#x}")]
#[non_exhaustive]
pub struct OutOfOrder {
    /// The address of the late event.
    pub address: u32,
    /// The address of the event before it.
    pub previous: u32,
}

/// One of the ways in which a range ends. Tests switch each off, to show that they depend on it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// At the next assignment to the same fragment.
    Assignment,
    /// At an assignment to another fragment that overlaps.
    Overlap,
    /// At the clobber of one place.
    Clobber,
    /// At the clobber of a set of registers.
    ClobberSet,
    /// At a pop.
    Pop,
    /// At the end of the block.
    BlockEnd,
}

impl<L> Default for Calculator<L> {
    fn default() -> Self {
        Calculator {
            bindings: Vec::new(),
            first_open: 0,
            latest: Vec::new(),
            readers: Readers::default(),
            labels: Vec::new(),
            now: 0,
            is_between_blocks: false,
            ignored: None,
            fault: None,
        }
    }
}

impl<L: Clone + Eq> Calculator<L> {
    /// A calculator at the start of a function, where no variable has a location.
    pub fn new() -> Self {
        Self::default()
    }

    /// A calculator that ignores one of its rules, and so gives ranges that are too long.
    #[doc(hidden)]
    pub fn ignoring(rule: Option<Rule>) -> Self {
        Calculator { ignored: rule, ..Self::default() }
    }

    /// From `address` on, a fragment of `variable` (with none, all of it) is at `location`, for as
    /// long as every place in `reads` keeps its content.
    pub fn assign(
        &mut self,
        address: u32,
        variable: u32,
        fragment: Option<Fragment>,
        location: L,
        reads: impl IntoIterator<Item = Place>,
    ) {
        self.advance(address);
        let Some(position) = self.make_room(variable, fragment) else { return };
        let index = self.bindings.len() as u32;
        let piece = Piece { fragment, location };
        self.bindings.push(Binding { variable, start: self.now, end: Binding::<L>::OPEN, piece });
        self.latest[variable as usize].insert(position, index);
        for place in reads {
            self.readers.add(place, index);
        }
    }

    /// From `address` on, a fragment of `variable` (with none, all of it) has a value that is
    /// nowhere to be found.
    pub fn unassign(&mut self, address: u32, variable: u32, fragment: Option<Fragment>) {
        self.advance(address);
        self.make_room(variable, fragment);
    }

    /// From `address` on, `place` has lost its content.
    pub fn clobber(&mut self, address: u32, place: Place) {
        self.advance(address);
        if self.obeys(Rule::Clobber) {
            self.close_readers(place);
        }
    }

    /// From `address` on, each register whose bit is set in `registers` has lost its content.
    ///
    /// Debuggers look up a caller's variables at its return address minus one, so give a call's
    /// clobbers that address.
    pub fn clobber_registers(&mut self, address: u32, mut registers: u64) {
        self.advance(address);
        while registers != 0 && self.obeys(Rule::ClobberSet) {
            self.close_readers(Place::Register(registers.trailing_zeros()));
            registers &= registers - 1;
        }
    }

    /// At `address`, the operand stack has been popped until `depth` slots remain.
    pub fn pop(&mut self, address: u32, depth: u32) {
        self.advance(address);
        if self.obeys(Rule::Pop) {
            self.readers.drain_stack(depth, |index| self.bindings[index as usize].close(self.now));
        }
    }

    /// `label` names the code at `address`. If that code was duplicated, the first copy has it.
    pub fn label(&mut self, address: u32, label: u32) {
        self.advance(address);
        entry(&mut self.labels, label).get_or_insert(self.now);
    }

    /// A block ends at `address`, and with it every range.
    pub fn end_block(&mut self, address: u32) {
        self.advance(address);
        self.is_between_blocks = true;
    }

    /// The next block starts where the last one ended and with its bindings, apart from those that
    /// overlap one of the variable fragments in `except`.
    ///
    /// This does nothing unless the event just before it is [`end_block`](Self::end_block).
    pub fn reopen(&mut self, except: impl IntoIterator<Item = (u32, Option<Fragment>)>) {
        if !std::mem::take(&mut self.is_between_blocks) || !self.obeys(Rule::BlockEnd) {
            return;
        }
        for (variable, fragment) in except {
            let overlapping = self.overlapping(variable, fragment);
            self.remove(variable, overlapping);
        }
    }

    /// The function ends at `address`.
    pub fn finish(mut self, address: u32) -> Result<Histories<L>, OutOfOrder> {
        self.advance(address);
        self.close_all();
        match self.fault {
            Some(fault) => Err(fault),
            None => Ok(Histories::new(self.bindings, self.latest.len(), self.labels)),
        }
    }

    fn obeys(&self, rule: Rule) -> bool {
        self.ignored != Some(rule)
    }

    fn advance(&mut self, address: u32) {
        if std::mem::take(&mut self.is_between_blocks) && self.obeys(Rule::BlockEnd) {
            self.close_all();
        }
        if address < self.now {
            self.fault.get_or_insert(OutOfOrder { address, previous: self.now });
        } else {
            self.now = address;
        }
    }

    /// Closes what an assignment replaces, and gives the fragment's position in `latest`.
    ///
    /// None if an ignored rule keeps an old binding in the way.
    fn make_room(&mut self, variable: u32, fragment: Option<Fragment>) -> Option<usize> {
        let overlapping = self.overlapping(variable, fragment);
        let stays = |&index: &u32| {
            let old = &self.bindings[index as usize];
            let is_same = old.piece.fragment == fragment;
            old.is_open() && !self.obeys(if is_same { Rule::Assignment } else { Rule::Overlap })
        };
        if self.latest[variable as usize][overlapping.clone()].iter().any(stays) {
            return None;
        }
        let position = overlapping.start;
        self.remove(variable, overlapping);
        Some(position)
    }

    /// The positions in `latest` of the variable's bindings that overlap `fragment`.
    fn overlapping(&mut self, variable: u32, fragment: Option<Fragment>) -> std::ops::Range<usize> {
        let latest = entry(&mut self.latest, variable);
        let wanted = Fragment::bits(fragment);
        let bits = |index: u32| Fragment::bits(self.bindings[index as usize].piece.fragment);
        let first = latest.partition_point(|&index| bits(index).end <= wanted.start);
        let count = latest[first..].partition_point(|&index| bits(index).start < wanted.end);
        first..first + count
    }

    fn remove(&mut self, variable: u32, positions: std::ops::Range<usize>) {
        for index in self.latest[variable as usize].drain(positions) {
            self.bindings[index as usize].close(self.now);
        }
    }

    fn close_readers(&mut self, place: Place) {
        self.readers.drain(place, |index| self.bindings[index as usize].close(self.now));
    }

    fn close_all(&mut self) {
        for binding in &mut self.bindings[self.first_open..] {
            binding.close(self.now);
        }
        self.first_open = self.bindings.len();
    }
}
