//! Which slots are promoted, and how each is cut into pieces that become values.
//!
//! A slot is cut wherever an access starts or ends, so every access covers whole pieces. Only a
//! vector stays whole where its lanes are accessed too, since it is best kept in one register.
//!
//! A slot that must stay may still be *shadowed*: it is written as before, but the pieces that are
//! loaded become values too. That lets a branch on the tag of a large `Result` be decided.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use varloc_mir::analysis::Variable;
use varloc_mir::generic::Function;
use varloc_mir::ir::{Slot, Type, sized_map};

use super::access::{Access, MAX_BYTES, Span, Survey};
use super::residents::Residents;

/// How many bytes of a slot may be only copied. Beyond that, copying is cheaper in memory.
const MAX_COPIED_BYTES: u32 = 48;

/// A copy to or from memory becomes an access for each piece, and there may be this many.
const MAX_COPIED_PIECES: u32 = 16;

/// The size of the vectors that stay whole. They start at multiples of it.
const VECTOR_BYTES: u32 = 16;

#[derive(Clone, Copy)]
pub struct Piece {
    pub span: Span,
    pub ty: Type,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fate {
    #[default]
    Untouched,
    Shadowed,
    Promoted,
}

pub struct Pieces {
    /// In order of slot and offset.
    all: PrimaryMap<Variable, Piece>,
    of_slots: SecondaryMap<Slot, (Fate, Range<usize>)>,
    changes_code: bool,
}

/// How a slot is accessed, with a bit for each byte.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// The bytes at which an access starts, or which follow one.
    cuts: u128,
    /// The bytes that are loaded or stored, here or in a slot that they are copied to or from.
    scalars: u128,
    /// The bytes that are loaded, here or from a copy.
    loaded: u128,
    /// The bytes that are copied or filled.
    copied: u128,
    /// The bytes that are loaded or stored as part of such a vector.
    vectors: u128,
    /// The cuts of the accesses that are not of a vector's lanes.
    firm_cuts: u128,
    has_loads: bool,
    is_read: bool,
    is_accessed: bool,
}

fn ends(span: Span) -> u128 {
    1u128.unbounded_shl(span.offset) | 1u128.unbounded_shl(span.end())
}

impl Usage {
    fn cut(&mut self, span: Span) {
        self.cuts |= ends(span);
        self.is_accessed = true;
    }

    /// The same, without the cuts that only part a vector into its lanes.
    fn with_whole_vectors(mut self) -> Self {
        for start in (0..MAX_BYTES).step_by(VECTOR_BYTES as usize) {
            let inside = ((1 << VECTOR_BYTES) - 2) << start;
            if self.vectors >> start & 1 == 1 && self.firm_cuts & inside == 0 {
                self.cuts &= !inside;
            }
        }
        self
    }

    fn is_worth_promoting(&self) -> bool {
        !self.is_read
            || (self.copied & !self.scalars).count_ones() <= MAX_COPIED_BYTES
                && (self.copied & self.cuts).count_ones() <= MAX_COPIED_PIECES
    }
}

impl Pieces {
    /// `word` is the size of a pointer.
    pub fn new(function: &Function, survey: &Survey, residents: &Residents, word: u32) -> Self {
        let usages = usages(function, survey);
        let of_slots = sized_map(function.frame.slots.len());
        let mut pieces = Pieces { all: PrimaryMap::new(), of_slots, changes_code: false };
        for (slot, data) in function.frame.slots.iter().filter(|it| !survey.pinned.contains(it.0)) {
            let (mut usage, first) = (usages[slot], pieces.all.len());
            let can_go = data.size <= MAX_BYTES && !residents.is_pointed_to(slot);
            let (fate, bytes, changes_code) = match can_go && usage.is_worth_promoting() {
                true => (Fate::Promoted, usage.scalars | usage.copied, usage.is_accessed),
                false if usage.loaded != 0 => (Fate::Shadowed, usage.loaded, usage.has_loads),
                false => continue,
            };
            if fate == Fate::Promoted && usage.vectors != 0 {
                usage = usage.with_whole_vectors();
            }
            pieces.cut(slot, bytes, &usage, word);
            pieces.of_slots[slot] = (fate, first..pieces.all.len());
            pieces.changes_code |= changes_code;
        }
        // A piece has the type of the first access that covers just that piece.
        for &(_, access) in survey.accesses.iter().rev() {
            if let Access::Load(span, ty) | Access::Store(span, ty) = access
                && let Some(piece) = pieces.within(span).next()
                && pieces.all[piece].span.size == span.size
                && ty.bits() == 8 * span.size
            {
                pieces.all[piece].ty = ty;
            }
        }
        pieces.pass_on_vectors(survey);
        pieces
    }

    /// Gives a piece the vector type of one that it is copied to or from. As a wide integer, it
    /// would go through other registers.
    fn pass_on_vectors(&mut self, survey: &Survey) {
        if !self.all.values().any(|piece| piece.ty.is_vector()) {
            return;
        }
        let copies = survey.accesses.iter().filter_map(|&(_, access)| match access {
            Access::Copy { to, from } => to.zip(from),
            _ => None,
        });
        for (to, from) in copies.clone().chain(copies.rev()) {
            for pair in self.within(to).zip(self.within(from)) {
                for (own, other) in [pair, (pair.1, pair.0)] {
                    let (old, new) = (self.all[own].ty, self.all[other].ty);
                    if new.is_vector() && old == Type::int(new.bits()) {
                        self.all[own].ty = new;
                    }
                }
            }
        }
    }

    fn cut(&mut self, slot: Slot, mut rest: u128, usage: &Usage, word: u32) {
        while rest != 0 {
            let offset = rest.trailing_zeros();
            let to_cut = ((usage.cuts >> offset) & !1).trailing_zeros();
            let mut size = to_cut.min((rest >> offset).trailing_ones()).min(MAX_BYTES - offset);
            if usage.scalars >> offset & 1 == 0 {
                // What is only copied goes in aligned words, which may be pointers.
                size = (1 << size.ilog2().min(offset.trailing_zeros())).min(word);
            }
            let span = Span { slot, offset, size };
            self.all.push(Piece { span, ty: Type::int(8 * size) });
            rest &= !span.mask();
        }
    }

    /// Whether promoting would leave the code as it is.
    pub fn is_empty(&self) -> bool {
        !self.changes_code
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn is_promoted(&self, slot: Slot) -> bool {
        self.of_slots[slot].0 == Fate::Promoted
    }

    /// Whether every byte of the span is in a piece that lies within it.
    pub fn cover(&self, span: Span) -> bool {
        let own = self.within(span).map(|piece| self.all[piece].span);
        own.filter(|it| it.end() <= span.end()).map(|it| it.size).sum::<u32>() == span.size
    }

    pub fn get(&self, piece: Variable) -> Piece {
        self.all[piece]
    }

    /// The pieces of a slot, in order.
    pub fn of(&self, slot: Slot) -> impl Iterator<Item = Variable> + Clone + use<> {
        self.of_slots[slot].1.clone().map(Variable::new)
    }

    pub fn within(&self, span: Span) -> impl Iterator<Item = Variable> + use<> {
        let range = self.of_slots[span.slot].1.clone();
        let own = &self.all.as_values_slice()[range.clone()];
        let index = |offset| range.start + own.partition_point(|it| it.span.offset < offset);
        (index(span.offset)..index(span.end())).map(Variable::new)
    }

    /// The vector of which the span is only some lanes.
    pub fn around(&self, span: Span) -> Option<Variable> {
        let start = Span { offset: span.offset / VECTOR_BYTES * VECTOR_BYTES, size: 1, ..span };
        let is_vector = |&piece: &Variable| self.all[piece].span.size == VECTOR_BYTES;
        let is_part = span.size < VECTOR_BYTES && self.is_promoted(span.slot);
        is_part.then(|| self.within(start).find(is_vector))?
    }

    /// Leaves in memory each slot that has a piece beyond the first `count`.
    pub fn truncate(&mut self, count: usize) {
        let Some(first) = self.all.get(Variable::new(count)).map(|piece| piece.span.slot) else {
            return;
        };
        self.all = self.all.values().copied().take_while(|it| it.span.slot < first).collect();
        self.of_slots.resize(first.index());
    }
}

fn usages(function: &Function, survey: &Survey) -> SecondaryMap<Slot, Usage> {
    let mut usages: SecondaryMap<Slot, Usage> = sized_map(function.frame.slots.len());
    let mut copies = Vec::new();
    for &(_, access) in &survey.accesses {
        match access {
            Access::Load(span, ty) | Access::Store(span, ty) => {
                let usage = &mut usages[span.slot];
                usage.cut(span);
                let is_aligned =
                    span.size.is_power_of_two() && span.offset.is_multiple_of(span.size);
                match is_aligned && ty.lane().is_legal_lane() {
                    true if span.size == VECTOR_BYTES => usage.vectors |= span.mask(),
                    true => {}
                    false => usage.firm_cuts |= ends(span),
                }
                usage.scalars |= span.mask();
                if let Access::Load(..) = access {
                    usage.is_read = true;
                    if span.end() <= MAX_BYTES {
                        (usage.loaded, usage.has_loads) = (usage.loaded | span.mask(), true);
                    }
                }
            }
            Access::Copy { to, from } => {
                for span in to.into_iter().chain(from) {
                    usages[span.slot].cut(span);
                    usages[span.slot].firm_cuts |= ends(span);
                    usages[span.slot].copied |= span.mask();
                }
                from.inspect(|from| usages[from.slot].is_read = true);
                copies.extend(to.zip(from));
            }
            Access::Fill(span) => {
                usages[span.slot].cut(span);
                usages[span.slot].firm_cuts |= ends(span);
                usages[span.slot].copied |= span.mask();
            }
            Access::Lifetime(span, _) => usages[span.slot].is_accessed = true,
        }
    }
    // Slots that are cut alike pass their pieces on as they are.
    for &(copy, original) in copies.iter().chain(copies.iter().rev()) {
        let moved = |bits: u128, from: Span, to: Span| {
            (bits & from.mask()).unbounded_shr(from.offset).unbounded_shl(to.offset)
        };
        for (to, from) in [(copy, original), (original, copy)] {
            let Usage { cuts, scalars, .. } = usages[from.slot];
            usages[to.slot].cuts |= moved(cuts, from, to);
            usages[to.slot].scalars |= moved(scalars, from, to);
        }
        if !survey.pinned.contains(copy.slot) {
            let loaded = moved(usages[copy.slot].loaded, copy, original);
            usages[original.slot].loaded |= loaded;
        }
    }
    usages
}
