//! What is known about a variable at one point, and how events and joins change that.
//!
//! The ends of its marks' fragments cut a variable into pieces, each with a [`Piece`] of state. Every
//! field of that only loses knowledge at a join. Neighbouring pieces that are shown alike form a
//! [`Run`], and each run is one record; so a variable that is all in memory is described whole.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use varloc_source::{BinaryOp, Expression, Fragment, Instance, Operation, VariableId, Yield};

use crate::ir::{
    Assignment, AssignmentId, Block, Description, Frame, Immediate, Slot, Type, Values,
};

/// An address in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    pub slot: Slot,
    pub offset: i64,
}

/// An assignment of the source, which may be linked to a store.
pub struct Mark {
    pub block: Block,
    pub after: u32,
    pub fragment: Option<Fragment>,
    pub description: Option<Description>,
    /// The id of its store, and where that puts the start of the variable.
    pub link: Option<(AssignmentId, Home)>,
    /// Whether its store goes to memory that is not in the frame, and so cannot be followed.
    pub is_elsewhere: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    pub position: u32,
    pub phase: Phase,
}

/// The order of events at one instruction. The first three come before it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Escaping,
    Clobbering,
    Calling,
    Done,
    Recording,
}

impl Time {
    /// As a record counts it.
    pub fn after(self) -> u32 {
        self.position.saturating_sub((self.phase < Phase::Done).into())
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub block: Block,
    pub time: Time,
    pub effect: Effect,
}

/// All the bytes of any slot.
pub const EVERYWHERE: Range<i64> = i64::MIN..i64::MAX;

#[derive(Clone, Debug)]
pub enum Effect {
    /// The mark of this number.
    Assigned(usize),
    /// A store that this mark is linked to.
    Stored(usize),
    /// Such a store, with no mark after it in its block. That may come later, or have been lost.
    Strayed(usize),
    /// These bytes are up to date: a store with no mark wrote them, or a callee may read them.
    Written(Slot, Range<i64>),
    /// A store that belongs to another variable wrote these bytes.
    Taken(Slot, Range<i64>),
    /// A callee may write the slot.
    Disturbed(Slot),
    /// The slot's address goes where we lose sight of it.
    Escaped(Slot),
    /// Something may write whatever has escaped.
    Clobbered,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    in_memory: bool,
    has_escaped: bool,
    /// The id of the last store, until a mark claims it.
    stored: Option<AssignmentId>,
    /// The id of the last mark.
    assigned: Option<AssignmentId>,
    value: Held,
}

/// The value of a piece, whether or not it is in memory too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Held {
    #[default]
    Unknown,
    /// As this mark gives it.
    Marked(usize),
    /// As different marks for this fragment give it, which value tracking may be able to join.
    Merged(Fragment),
}

impl Piece {
    /// All that is certain about a piece that is in memory on every path.
    pub const IN_MEMORY: Piece = Piece {
        in_memory: true,
        has_escaped: true,
        stored: None,
        assigned: None,
        value: Held::Unknown,
    };

    pub fn is_in_memory(&self) -> bool {
        self.in_memory
    }

    pub fn can_be_clobbered(&self) -> bool {
        self.has_escaped && self.value != Held::Unknown
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    bits: Fragment,
    shown: Shown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shown {
    /// Given the start of the variable.
    InMemory(Home),
    Value(Held),
}

pub type Runs = SmallVec<[Run; 4]>;

impl Run {
    /// Whether records that say `earlier`, which is in order, already say this.
    pub fn follows_from(&self, earlier: &[Run]) -> bool {
        let Ok(index) = earlier.binary_search_by_key(&self.bits, |run| run.bits) else {
            return false;
        };
        match (self.shown, earlier[index].shown) {
            (Shown::Value(Held::Merged(_)), Shown::Value(Held::Marked(_))) => true,
            (now, before) => now == before,
        }
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.shown, Shown::InMemory(_))
    }
}

/// One variable with its marks.
pub struct Subject {
    variable: Instance<VariableId>,
    pub is_parameter: bool,
    pub marks: Vec<Mark>,
    /// The bits at which pieces start, then the size of the variable.
    cuts: Vec<u32>,
    /// For each piece, the start of the variable according to the marks, if they agree.
    homes: Vec<Option<Home>>,
}

impl Subject {
    pub fn new(
        variable: Instance<VariableId>,
        size: u32,
        is_parameter: bool,
        marks: Vec<Mark>,
        frame: &Frame,
    ) -> Self {
        let fragments = marks.iter().filter_map(|mark| mark.fragment);
        let mut cuts: Vec<u32> =
            fragments.flat_map(|part| [part.offset, part.offset + part.size]).collect();
        cuts.extend([0, size]);
        cuts.sort_unstable();
        cuts.dedup();
        let mut subject = Subject { variable, is_parameter, marks, cuts, homes: Vec::new() };
        subject.homes = subject.find_homes(frame);
        subject
    }

    fn find_homes(&self, frame: &Frame) -> Vec<Option<Home>> {
        let claims =
            self.marks.iter().filter_map(|mark| Some((self.pieces_of(mark), mark.link?.1)));
        let mut claims: Vec<_> = claims.collect();
        claims.sort_unstable_by_key(|(pieces, home)| (home.slot, home.offset, pieces.start));
        // Each claim that overlaps an earlier one for the same home adds only what is new.
        let (mut homes, mut counts) =
            (vec![None; self.piece_count()], vec![0u8; self.piece_count()]);
        for same in claims.chunk_by(|a, b| a.1 == b.1) {
            let mut next = 0;
            for (pieces, home) in same {
                for piece in pieces.start.max(next)..pieces.end {
                    (homes[piece], counts[piece]) = (Some(*home), counts[piece].saturating_add(1));
                }
                next = next.max(pieces.end);
            }
        }
        let is_sound = |piece: usize, home: &Home| {
            let bytes = self.bytes(piece, *home);
            counts[piece] == 1
                && self.cuts[piece..][..2].iter().all(|cut| cut.is_multiple_of(8))
                && bytes.start >= 0
                && bytes.end <= frame.slots[home.slot].size.into()
        };
        (0..).zip(homes).map(|(piece, home)| home.filter(|home| is_sound(piece, home))).collect()
    }

    /// Forgets the values of the marks on pieces that have a home. An unmarked store may follow any.
    pub fn distrust_values(&mut self) {
        let homed: Vec<usize> =
            (0..self.piece_count()).filter(|&it| self.homes[it].is_some()).collect();
        for index in 0..self.marks.len() {
            let pieces = self.pieces_of(&self.marks[index]);
            let first = homed.get(homed.partition_point(|&piece| piece < pieces.start));
            if first.is_some_and(|piece| pieces.contains(piece)) {
                self.marks[index].description = None;
            }
        }
    }

    pub fn piece_count(&self) -> usize {
        self.cuts.len() - 1
    }

    pub fn slots(&self) -> Vec<Slot> {
        let mut slots: Vec<_> =
            self.marks.iter().filter_map(|mark| Some(mark.link?.1.slot)).collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    fn whole(&self) -> Fragment {
        Fragment { offset: 0, size: self.cuts[self.piece_count()] }
    }

    fn bits_of(&self, mark: &Mark) -> Fragment {
        mark.fragment.unwrap_or(self.whole())
    }

    fn pieces_of(&self, mark: &Mark) -> Range<usize> {
        let Fragment { offset, size } = self.bits_of(mark);
        let piece_at = |bit| self.cuts.partition_point(|&cut| cut < bit);
        piece_at(offset)..piece_at(offset + size)
    }

    /// Where a piece is in its slot.
    fn bytes(&self, piece: usize, home: Home) -> Range<i64> {
        let at = |cut: u32| home.offset + i64::from(cut / 8);
        at(self.cuts[piece])..at(self.cuts[piece + 1])
    }

    /// The state on entry to the function.
    pub fn initial(&self) -> Vec<Piece> {
        let has_escaped = self.marks.iter().any(|mark| mark.is_elsewhere);
        vec![Piece { has_escaped, ..Piece::default() }; self.piece_count()]
    }

    pub fn apply(&self, effect: &Effect, pieces: &mut [Piece]) {
        match *effect {
            Effect::Assigned(index) | Effect::Stored(index) | Effect::Strayed(index) => {
                let mark = &self.marks[index];
                for number in self.pieces_of(mark) {
                    let at_home = mark.link.filter(|&(_, home)| self.homes[number] == Some(home));
                    let (piece, id) = (&mut pieces[number], at_home.map(|(id, _)| id));
                    match effect {
                        Effect::Stored(_) => store(piece, id),
                        Effect::Strayed(_) => {
                            store(piece, id);
                            piece.value = if piece.in_memory { piece.value } else { Held::Unknown };
                        }
                        _ => assign(piece, id, mark.description.as_ref().map(|_| index)),
                    }
                }
            }
            Effect::Clobbered => {
                let escaped = pieces.iter_mut().filter(|piece| piece.has_escaped);
                escaped.for_each(|piece| piece.value = Held::Unknown);
            }
            Effect::Written(slot, _)
            | Effect::Taken(slot, _)
            | Effect::Disturbed(slot)
            | Effect::Escaped(slot) => {
                for (number, piece) in pieces.iter_mut().enumerate() {
                    match self.homes[number] {
                        Some(home) if home.slot == slot => {
                            touch(piece, effect, self.bytes(number, home))
                        }
                        Some(_) => {}
                        // It may be anywhere in any of the slots.
                        None => touch_homeless(piece, effect),
                    }
                }
            }
        }
    }

    pub fn join(&self, piece: Piece, other: Piece) -> Piece {
        let shape = |piece: Piece| match piece.value {
            Held::Marked(index) if !piece.in_memory => Some(self.bits_of(&self.marks[index])),
            Held::Merged(bits) if !piece.in_memory => Some(bits),
            _ => None,
        };
        let value = match shape(piece).filter(|&bits| shape(other) == Some(bits)) {
            _ if piece.value == other.value => piece.value,
            Some(bits) => Held::Merged(bits),
            None => Held::Unknown,
        };
        Piece {
            in_memory: piece.in_memory && other.in_memory,
            has_escaped: piece.has_escaped || other.has_escaped,
            stored: piece.stored.filter(|_| piece.stored == other.stored),
            assigned: piece.assigned.filter(|_| piece.assigned == other.assigned),
            value,
        }
    }

    pub fn runs(&self, pieces: &[Piece]) -> Runs {
        let mut runs = Runs::new();
        for ((piece, home), cuts) in pieces.iter().zip(&self.homes).zip(self.cuts.windows(2)) {
            let shown =
                home.filter(|_| piece.in_memory).map_or(Shown::Value(piece.value), Shown::InMemory);
            let bits = Fragment { offset: cuts[0], size: cuts[1] - cuts[0] };
            match runs.last_mut() {
                Some(last) if last.shown == shown => last.bits.size += bits.size,
                _ => runs.push(Run { bits, shown }),
            }
        }
        runs
    }

    /// The record that says `run` afresh.
    pub fn assignment(&self, run: &Run, pointer: Type, values: &mut Values) -> Assignment {
        let description = match run.shown {
            Shown::InMemory(Home { slot, offset }) => {
                let offset = (offset + i64::from(run.bits.offset / 8)) as i32;
                let address = values.immediate(pointer, Immediate::Slot { slot, offset });
                Some(Description { expression: Expression::ADDRESS, operands: smallvec![address] })
            }
            Shown::Value(Held::Marked(index)) => {
                let mark = &self.marks[index];
                let described = mark.description.as_ref();
                described.and_then(|known| part_of(known, self.bits_of(mark), run.bits, values))
            }
            Shown::Value(Held::Unknown | Held::Merged(_)) => None,
        };
        let fragment = (run.bits != self.whole()).then_some(run.bits);
        Assignment { variable: self.variable, fragment, description }
    }
}

/// `id` is none if the mark does not put this piece in its home.
fn assign(piece: &mut Piece, id: Option<AssignmentId>, mark: Option<usize>) {
    // One store answers for one mark: a copy of the mark may have lost its own.
    piece.in_memory = piece.stored.take_if(|stored| Some(*stored) == id).is_some();
    piece.assigned = id;
    piece.value = mark.map_or(Held::Unknown, Held::Marked);
}

fn store(piece: &mut Piece, id: Option<AssignmentId>) {
    let is_named = id.is_some() && piece.assigned == id;
    let was_awaited = is_named && !piece.in_memory;
    (piece.in_memory, piece.stored) = (is_named, id.filter(|_| !was_awaited));
}

/// Applies an effect on a slot to a piece that has these bytes of it.
fn touch(piece: &mut Piece, effect: &Effect, own: Range<i64>) {
    let forgotten = Piece { has_escaped: piece.has_escaped, ..Piece::default() };
    match effect {
        Effect::Written(_, bytes) | Effect::Taken(_, bytes)
            if bytes.end.min(own.end) <= bytes.start.max(own.start) => {}
        Effect::Written(_, bytes) => {
            let is_covered = bytes.start <= own.start && own.end <= bytes.end;
            *piece = Piece { in_memory: piece.in_memory || is_covered, ..forgotten };
        }
        Effect::Taken(..) => *piece = forgotten,
        _ => touch_homeless(piece, effect),
    }
}

fn touch_homeless(piece: &mut Piece, effect: &Effect) {
    match effect {
        Effect::Escaped(_) => piece.has_escaped = true,
        _ => piece.value = Held::Unknown,
    }
}

/// Given a description of `whole`, one of `part`.
fn part_of(
    known: &Description,
    whole: Fragment,
    part: Fragment,
    values: &Values,
) -> Option<Description> {
    let is_plain = known.expression == Expression::VALUE;
    if part == whole || (is_plain && values.as_constant(known.operands[0]) == Some(0)) {
        return Some(known.clone());
    }
    let bits = Some(values.ty(*known.operands.first()?)).filter(|ty| !ty.is_vector())?.bits();
    let shift = part.offset - whole.offset;
    (is_plain && bits <= 64 && shift + part.size <= bits).then(|| {
        let operations = [
            Operation::Operand(0),
            Operation::Constant { bits: bits as u8, value: shift.into() },
            Operation::Binary(BinaryOp::LShr),
            Operation::Truncate(part.size as u8),
        ];
        Description { expression: Expression::new(&operations, Yield::Value), ..known.clone() }
    })
}
