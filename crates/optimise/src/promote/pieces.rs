//! Which slots are promoted, and how each is cut into pieces that become values.
//!
//! A slot is cut wherever an access starts or ends, so every access covers whole pieces.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use varloc_mir::generic::Function;
use varloc_mir::ir::{Slot, Type, sized_map};

use super::access::{Access, MAX_BYTES, Span, Survey};
use super::residents::Residents;
use crate::analysis::Variable;

/// How many bytes of a slot may be only copied. Beyond that, copying is cheaper in memory.
const MAX_COPIED_BYTES: u32 = 48;

/// A copy to or from memory becomes an access for each piece, and there may be this many.
const MAX_COPIED_PIECES: u32 = 16;

#[derive(Clone, Copy)]
pub struct Piece {
    pub span: Span,
    pub ty: Type,
}

pub struct Pieces {
    /// In order of slot and offset.
    all: PrimaryMap<Variable, Piece>,
    /// None for a slot that stays in memory.
    of_slots: SecondaryMap<Slot, Option<Range<usize>>>,
    has_accesses: bool,
}

/// How a slot is accessed, with a bit for each byte.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// The bytes at which an access starts, or which follow one.
    cuts: u128,
    /// The bytes that are loaded or stored, here or in a slot that they are copied to or from.
    scalars: u128,
    /// The bytes that are copied or filled.
    copied: u128,
    is_read: bool,
    is_accessed: bool,
}

impl Usage {
    fn cut(&mut self, span: Span) {
        self.cuts |= 1 << span.offset | 1u128.checked_shl(span.end()).unwrap_or(0);
        self.is_accessed = true;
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
        let mut pieces = Pieces { all: PrimaryMap::new(), of_slots, has_accesses: false };
        for slot in function.frame.slots.keys().filter(|&slot| !survey.pinned.contains(slot)) {
            let usage = &usages[slot];
            if usage.is_worth_promoting() && (usage.is_read || !residents.is_written_through(slot))
            {
                let first = pieces.all.len();
                pieces.cut(slot, usage, word);
                pieces.of_slots[slot] = Some(first..pieces.all.len());
                pieces.has_accesses |= usage.is_accessed;
            }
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
        pieces
    }

    fn cut(&mut self, slot: Slot, usage: &Usage, word: u32) {
        let mut rest = usage.scalars | usage.copied;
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
        !self.has_accesses
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn is_promoted(&self, slot: Slot) -> bool {
        self.of_slots[slot].is_some()
    }

    pub fn get(&self, piece: Variable) -> Piece {
        self.all[piece]
    }

    /// The pieces of a slot, in order. One that stays in memory has none.
    pub fn of(&self, slot: Slot) -> impl Iterator<Item = Variable> + Clone + use<> {
        self.of_slots[slot].clone().unwrap_or_default().map(Variable::new)
    }

    pub fn within(&self, span: Span) -> impl Iterator<Item = Variable> + use<> {
        let range = self.of_slots[span.slot].clone().unwrap_or_default();
        let own = &self.all.as_values_slice()[range.clone()];
        let index = |offset| range.start + own.partition_point(|it| it.span.offset < offset);
        (index(span.offset)..index(span.end())).map(Variable::new)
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
            Access::Load(span, _) | Access::Store(span, _) => {
                let usage = &mut usages[span.slot];
                usage.cut(span);
                usage.scalars |= span.mask();
                usage.is_read |= matches!(access, Access::Load(..));
            }
            Access::Copy { to, from } => {
                for span in to.into_iter().chain(from) {
                    usages[span.slot].cut(span);
                    usages[span.slot].copied |= span.mask();
                }
                from.inspect(|from| usages[from.slot].is_read = true);
                copies.extend(to.zip(from));
            }
            Access::Fill(span) => {
                usages[span.slot].cut(span);
                usages[span.slot].copied |= span.mask();
            }
            Access::Lifetime(span, _) => usages[span.slot].is_accessed = true,
        }
    }
    // Slots that are cut alike pass their pieces on as they are.
    for &(a, b) in copies.iter().chain(copies.iter().rev()) {
        for (to, from) in [(a, b), (b, a)] {
            let moved = |bits: u128| (bits & from.mask()) >> from.offset << to.offset;
            let Usage { cuts, scalars, .. } = usages[from.slot];
            usages[to.slot].cuts |= moved(cuts);
            usages[to.slot].scalars |= moved(scalars);
        }
    }
    usages
}
