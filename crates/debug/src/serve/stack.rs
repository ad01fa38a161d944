//! A stop's frames, as lldb is shown them.

use rustc_hash::FxHashMap;

use super::own_code::Site;
use super::recursion::{self, CROWD, Position};
use super::stand_ins::StandIns;
use crate::image::Image;
use crate::machine::Place;

/// lldb's backtrace searches the stack from its top for each frame that has a stand-in. For all those of
/// a stack that has overflowed, that would take many minutes.
const STAND_INS_AFTER_OVERFLOW: usize = 100;

/// What the innermost frame that lldb sees is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Top {
    /// The engine's, before its next instruction.
    #[default]
    Actual,
    /// The engine's, at the instruction that has just run. Its operands are gone.
    Behind,
    /// This frame of the engine's, in the call that it is making.
    Caller(usize, Site),
}

/// Empty while the program runs.
#[derive(Default)]
pub struct Stack {
    /// As the engine reported it.
    pub actual: Vec<u64>,
    pub top: Top,
    pub has_overflowed: bool,
    /// What lldb is shown: the innermost frame's pc, then each caller's return address.
    pub frames: Vec<Position>,
    /// For each of those frames, the address of its stand-in if it has one.
    stand_ins: Vec<Option<u64>>,
}

impl Stack {
    pub fn new(image: &Image, actual: Vec<u64>) -> Stack {
        Stack { frames: recursion::place(image, &actual), actual, ..Stack::default() }
    }

    /// Hides the frames inside one, and the calls that are inlined at its site.
    pub fn show_from(&mut self, image: &Image, frame: usize, site: Site) {
        self.top = Top::Caller(frame, site);
        self.frames = recursion::place(image, &self.actual[frame..]);
        self.frames[0].pc = site.pc;
        if site.hidden_calls > 0 {
            self.frames[0].copy = CROWD;
        }
    }

    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// The frames that need stand-ins, outermost first, each with its site.
    pub fn crowd(&self) -> impl Iterator<Item = (usize, Site)> {
        let crowd = self.frames.iter().enumerate().rev().filter(|(_, at)| at.copy == CROWD);
        let limit = if self.has_overflowed { STAND_INS_AFTER_OVERFLOW } else { usize::MAX };
        crowd.take(limit).map(|(frame, at)| match (frame, self.top) {
            (0, Top::Caller(_, site)) => (frame, site),
            _ => (frame, Site { pc: at.lookup_address(frame), hidden_calls: 0 }),
        })
    }

    /// Gives those their stand-ins. A frame keeps its own for as long as it lives.
    pub fn use_stand_ins(&mut self, stand_ins: &StandIns) {
        let (mut chosen, mut counts) =
            (vec![None; self.depth()], FxHashMap::<Site, u64>::default());
        for (frame, site) in self.crowd() {
            let count = counts.entry(site).or_default();
            chosen[frame] = stand_ins.address(site, *count);
            *count += 1;
        }
        self.stand_ins = chosen;
    }

    /// lldb's address for a frame.
    pub fn address(&self, frame: usize, image: &Image, stand_ins: &StandIns) -> Option<u64> {
        let at = self.frames.get(frame)?;
        let plain = if at.copy == CROWD { stand_ins.address_of(at.pc) } else { at.address(image) };
        Some(self.stand_in(frame).unwrap_or(plain))
    }

    /// The frame whose stand-in has one of lldb's addresses.
    pub fn frame_with_stand_in(&self, address: u64) -> Option<usize> {
        self.stand_ins.iter().position(|&it| it == Some(address))
    }

    /// A frame, unless lldb can't tell that frame from others.
    pub fn readable(&self, frame: usize) -> Option<Position> {
        self.frames
            .get(frame)
            .filter(|at| at.copy != CROWD || self.stand_in(frame).is_some())
            .copied()
    }

    /// The engine's number for a frame, if a place there holds what the DWARF says.
    pub fn actual_frame(&self, frame: usize, place: Place) -> Option<usize> {
        self.readable(frame)?;
        match (self.top, frame, place) {
            (Top::Behind, 0, Place::Operand(_)) => None,
            (Top::Caller(hidden, _), ..) => Some(hidden + frame),
            _ => Some(frame),
        }
    }

    fn stand_in(&self, frame: usize) -> Option<u64> {
        *self.stand_ins.get(frame)?
    }
}
