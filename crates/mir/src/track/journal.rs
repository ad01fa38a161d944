//! What the walk notes for `--stats` and `varloc explain`: each time that it looks for a part,
//! whether it found it and, if not, what took its value away. No other compilation keeps one.

use cranelift_entity::SecondaryMap;
use varloc_history::Place;

use super::Code;
use super::assignments::Part;
use super::cursor::Cursor;
use super::locate::Findings;
use super::names::{Name, Names};
use crate::ir::{Block, Opcode};
use crate::pass::Availability;

/// What the walk is passing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Entry(Block),
    Record,
    /// The instruction that starts at this address.
    Instruction(u32),
}

/// From an address on, a part is as said.
#[derive(Clone, Copy)]
pub struct Change {
    pub address: u32,
    pub part: Part,
    pub state: Availability,
    pub block: Block,
    pub moment: Moment,
    /// If it is located, the first place that it reads.
    pub place: Option<Place>,
    /// If it is lost, the address of the instruction in this block that did it.
    pub culprit: Option<u32>,
}

/// The last time that a name came to a place or left one.
#[derive(Clone, Copy)]
struct Move {
    /// How many moves there had been.
    time: usize,
    cause: Availability,
    block: Block,
    moment: Moment,
}

pub struct Journal {
    pub changes: Vec<Change>,
    moves: SecondaryMap<Name, Option<Move>>,
    time: usize,
    entry: Block,
    block: Block,
    moment: Moment,
}

impl Journal {
    pub fn if_wanted<Op: Opcode>(code: &Code<'_, Op>) -> Option<Self> {
        let Code { cx, function, .. } = code;
        let is_asked_for = cx.inquiry.is_some_and(|inquiry| inquiry.concerns(cx.module, function));
        (is_asked_for || cx.statistics.is_some()).then(|| Journal {
            changes: Vec::new(),
            moves: SecondaryMap::new(),
            time: 0,
            entry: function.entry(),
            block: function.entry(),
            moment: Moment::Entry(function.entry()),
        })
    }

    pub fn advance(&mut self, moment: Moment) {
        self.moment = moment;
        if let Moment::Entry(block) = moment {
            self.block = block;
        }
    }

    /// `name` came to a place or left one. If it is now nowhere, `cause` is why.
    pub fn moved(&mut self, name: Name, cause: Availability) {
        // The walk starts from wherever the flow of places left off.
        if self.moment == Moment::Entry(self.entry) {
            return;
        }
        self.time += 1;
        self.moves[name] =
            Some(Move { time: self.time, cause, block: self.block, moment: self.moment });
    }

    pub fn unbound(&mut self, address: u32, part: Part) {
        self.changes.push(self.change(address, part, Availability::NotInIr));
    }

    pub fn located(&mut self, address: u32, part: Part, found: &Findings) {
        let state =
            if found.asks_caller { Availability::EntryValue } else { Availability::Located };
        let place = found.reads.first().copied();
        self.changes.push(Change { place, ..self.change(address, part, state) });
    }

    /// Blames the latest loss among all the values from which the part might have been worked out.
    pub fn lost(
        &mut self,
        address: u32,
        part: Part,
        found: &Findings,
        cursor: &Cursor,
        names: &Names<'_>,
    ) {
        let missing = || found.consulted.iter().filter(|&&name| cursor.place_of(name).is_none());
        let latest = missing().filter_map(|&name| self.moves[name]).max_by_key(|loss| loss.time);
        let state = match latest {
            _ if found.consulted_frame && !cursor.has_frame() => Availability::NoFrame,
            Some(loss) => loss.cause,
            None if missing().any(|&name| names.entries[name].value.is_none()) => {
                Availability::LostOnAnotherPath
            }
            None => Availability::NotComputed,
        };
        let culprit = latest.and_then(|loss| match loss.moment {
            Moment::Instruction(start) if (loss.block, loss.cause) == (self.block, state) => {
                Some(start)
            }
            _ => None,
        });
        self.changes.push(Change { culprit, ..self.change(address, part, state) });
    }

    fn change(&self, address: u32, part: Part, state: Availability) -> Change {
        let &Journal { block, moment, .. } = self;
        Change { address, part, state, block, moment, place: None, culprit: None }
    }
}
