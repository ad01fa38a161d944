//! Compares one object that a debugger shows with the twin's.
//!
//! | The twin's two runs | The truth |
//! |---|---|
//! | agree | those bits |
//! | hold their filling | undefined |
//! | point to the same offset in the same object | a pointer to that place, wherever the program has it |
//! | differ otherwise | not comparable |

use std::ops::Range;

use super::sight::{Reading, Sight, heap};
use crate::bits;
use crate::dwarf::Scalar;
use crate::image::Target;
use crate::source::{Both, Bytes, Object, Pointer, Runs};

/// An object that fits in a register may be shown in a spill slot, which is not its address.
const MAX_SPILL_BYTES: usize = 16;

/// An object gets the greatest verdict of its scalars and of its pointees.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    /// It is uninitialised, so anything may be shown.
    Undefined,
    NotComparable,
    Right,
    /// A member that has a value is not shown.
    Partial,
    Wrong(Mistake),
}

/// The first scalar that is wrong.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mistake {
    /// The index of each pointer that leads to it, and then its own.
    pub(super) path: Vec<usize>,
    pub(super) shown: u128,
    /// `None` for a pointer that is not null, to an object whose address we don't know.
    pub(super) truth: Option<u128>,
}

/// Compares the values of one stop with one moment.
pub(super) struct Values<'a, 'source> {
    pub(super) runs: &'a mut Runs<'source>,
    word_bits: u32,
    heap: Range<u64>,
    /// Whether each block of the heap has the same address in the program and in the twin.
    is_same_heap: bool,
    /// Where the program has the objects that this stop has shown so far, or pointed to.
    starts: Vec<(Object, u64)>,
}

impl<'a, 'source> Values<'a, 'source> {
    pub(super) fn new(runs: &'a mut Runs<'source>, target: Target, sight: &Sight) -> Self {
        let heap = heap(target);
        let allocations = runs.memory([heap.start; 2], sight.allocations.len());
        let is_same_heap = allocations.is_none_or(|it| it.content[0] == sight.allocations);
        Values { runs, word_bits: target.pointer_bits(), heap, is_same_heap, starts: Vec::new() }
    }

    /// Compares a variable that may be any of several, as the parameters of a pack may. A guess must
    /// not decide where the program has an object.
    pub(super) fn any_of(&mut self, reading: &Reading, truths: &[Bytes]) -> Verdict {
        let certain = self.starts.len();
        let verdicts = truths.iter().map(|truth| {
            let verdict = self.variable(reading, truth);
            if truths.len() > 1 {
                self.starts.truncate(certain);
            }
            verdict
        });
        verdicts.min().unwrap_or(Verdict::NotComparable)
    }

    /// Compares a variable. If it is shown in its own memory, pointers to it must agree.
    fn variable(&mut self, reading: &Reading, truth: &Bytes) -> Verdict {
        let verdict = self.object(reading, truth, u64::MAX);
        if let ([(0, shown)], Some(address)) = (&reading.shown.addresses[..], truth.address)
            && reading.layout.span > MAX_SPILL_BYTES
            && reading.shown.missing.is_empty()
            && verdict == Verdict::Right
            && let Some(Pointer { object: object @ Object::Global(_), offset, .. }) =
                self.runs.resolve(address)
        {
            self.starts.push((object, shown.wrapping_sub(offset)));
        }
        verdict
    }

    /// Compares the scalars in the first `room` bytes.
    fn object(&mut self, reading: &Reading, truth: &Bytes, room: u64) -> Verdict {
        let Reading { layout, shown, pointees } = reading;
        let is_same = truth.content.iter().all(|bytes| *bytes == shown.bytes);
        if is_same && pointees.is_empty() && shown.missing.is_empty() {
            return Verdict::Right;
        }
        let mut worst = Verdict::Undefined;
        for (index, scalar) in layout.scalars.iter().enumerate() {
            if scalar.bits().end.div_ceil(8) > room || !scalar.is_part_of(shown) {
                continue;
            }
            let held =
                truth.content.each_ref().map(|it| bits::extract(it, scalar.offset, scalar.width));
            let pointee = pointees.iter().find(|(pointer, _)| *pointer == index);
            let verdict = if held == [0, bits::mask(scalar.width)] {
                Verdict::Undefined
            } else if shown.has(scalar.bits()) {
                let value = bits::extract(&shown.bytes, scalar.offset, scalar.width);
                self.scalar(scalar, value, held, pointee.map(|(_, it)| it))
            } else {
                Verdict::Partial
            };
            match verdict {
                Verdict::Wrong(_) if self.is_in_address(scalar, truth) => {}
                Verdict::Wrong(mut mistake) => {
                    mistake.path.insert(0, index);
                    return Verdict::Wrong(mistake);
                }
                verdict => worst = worst.max(verdict),
            }
        }
        worst
    }

    fn scalar(
        &mut self,
        scalar: &Scalar,
        shown: u128,
        held: Both<u128>,
        pointee: Option<&Reading>,
    ) -> Verdict {
        let wrong = |truth| Verdict::Wrong(Mistake { path: Vec::new(), shown, truth });
        let is_word = scalar.width == self.word_bits;
        let address = held.map(|bits| bits as u64);
        if held[0] == held[1] {
            let is_in_heap = is_word && self.heap.contains(&address[0]);
            return if is_in_heap && !self.is_same_heap && self.heap.contains(&(shown as u64)) {
                Verdict::NotComparable
            } else if shown != held[0] && !(scalar.is_nan(shown) && scalar.is_nan(held[0])) {
                wrong(Some(held[0]))
            } else {
                self.pointee(pointee.filter(|_| is_in_heap), address, u64::MAX).max(Verdict::Right)
            };
        }

        let Some(Pointer { object, offset, room }) =
            is_word.then(|| self.runs.resolve(address)).flatten()
        else {
            return Verdict::NotComparable;
        };
        let start = (shown as u64).wrapping_sub(offset);
        match self.starts.iter().find(|(known, _)| *known == object) {
            _ if shown == 0 => wrong(None),
            Some(&(_, known)) if known != start => wrong(Some(known.wrapping_add(offset).into())),
            Some(_) => self.pointee(pointee, address, room).max(Verdict::Right),
            None => {
                let verdict = self.pointee(pointee, address, room);
                self.starts.extend((verdict == Verdict::Right).then_some((object, start)));
                verdict.max(Verdict::NotComparable)
            }
        }
    }

    fn pointee(&mut self, reading: Option<&Reading>, address: Both<u64>, room: u64) -> Verdict {
        let both = reading.and_then(|it| Some((it, self.runs.memory(address, it.layout.span)?)));
        both.map_or(Verdict::NotComparable, |(reading, truth)| self.object(reading, &truth, room))
    }

    /// Whether a scalar overlaps only a part of an address, or more than one. The runs may agree on
    /// such bytes by chance.
    fn is_in_address(&mut self, scalar: &Scalar, truth: &Bytes) -> bool {
        let word_bytes = u64::from(self.word_bits / 8);
        let Some(address) = truth.address.filter(|_| scalar.width != self.word_bits) else {
            return false;
        };
        let start = address.map(|it| (it + scalar.offset / 8) / word_bytes * word_bytes);
        if start[0] != start[1] && self.runs.resolve(start).is_none_or(|it| it.room < word_bytes) {
            return false;
        }
        let Some(Bytes { content: [first, second], .. }) =
            self.runs.memory(start, word_bytes as usize)
        else {
            return false;
        };
        let has_moved =
            !self.is_same_heap && self.heap.contains(&(bits::from_bytes(&first) as u64));
        // An undefined bit is clear in the first run, and set in the second.
        has_moved || first.iter().zip(second).any(|(&a, b)| a & !b != 0)
    }
}
