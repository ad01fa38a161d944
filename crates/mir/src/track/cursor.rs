//! One state of the flow of places at a time, in a form that answers both "what is here?" and
//! "where is this?".

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::name_sets::{EMPTY, NameSet, NameSets, only};
use super::names::{Name, Names};
use super::shared_map::{Draft, Forest, Memo, SharedMap};
use super::{Code, Effect};
use crate::ir::{Block, Place, Slot};

/// Which names each place holds, and whether the frame exists. The operand stack is no part of
/// it, being empty between blocks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct State {
    contents: SharedMap,
    has_frame: bool,
}

/// The number of a place. Registers come first, then slots, locals and the operand stack.
type Cell = u32;

const FIRST_SLOT: Cell = u64::BITS;

/// The most places that a name takes from another on an edge. Hundreds of locals may hold a zero.
const MAX_TAKEN: usize = 32;

#[derive(Clone, Copy)]
struct Cells {
    first_local: Cell,
    first_stack: Cell,
    count: Cell,
}

impl Cells {
    fn new<Op>(code: &Code<'_, Op>) -> Self {
        let function = code.function;
        let params = function.layout.iter().flat_map(|&block| &function.blocks[block].params);
        let mut counts = code.trace.counts();
        params.filter_map(|param| param.place).for_each(|place| counts.include(place));
        let first_local = FIRST_SLOT + function.frame.slots.len() as u32;
        let first_stack = first_local + counts.locals;
        Cells { first_local, first_stack, count: first_stack + counts.stack_slots }
    }

    fn of(self, place: Place) -> Cell {
        match place {
            Place::Register(register) => register.into(),
            Place::Slot(slot) => FIRST_SLOT + slot.as_u32(),
            Place::Local(local) => self.first_local + local,
            Place::Stack(depth) => self.first_stack + depth,
        }
    }

    fn place(self, cell: Cell) -> Place {
        match cell {
            _ if cell >= self.first_stack => Place::Stack(cell - self.first_stack),
            _ if cell >= self.first_local => Place::Local(cell - self.first_local),
            FIRST_SLOT.. => Place::Slot(Slot::from_u32(cell - FIRST_SLOT)),
            _ => Place::Register(cell as u8),
        }
    }

    fn is_on_stack(self, cell: Cell) -> bool {
        cell >= self.first_stack
    }

    /// Orders places by how soon they are likely to be overwritten. Of the registers, those
    /// that calls preserve tend to have the higher numbers.
    fn transience(self, cell: Cell) -> (u8, u32) {
        match cell {
            ..FIRST_SLOT => (1, FIRST_SLOT - cell),
            _ if self.is_on_stack(cell) => (2, cell),
            _ => (0, cell),
        }
    }
}

pub struct Cursor {
    cells: Cells,
    forest: Forest,
    memo: Memo,
    /// The contents, but for the cells in `changed`.
    saved: Draft,
    changed: Vec<Cell>,
    has_frame: bool,
    stack_depth: u32,
    index: Index,
    /// How many times a place has been looked at.
    steps: usize,
}

/// The facts, by place and by name.
struct Index {
    contents: Vec<NameSet>,
    sets: NameSets,
    /// One bit for each register that holds a name.
    occupied: u64,
    /// The places of each name. The first is the one that describes it.
    holders: Vec<SmallVec<[Cell; 4]>>,
    /// The names whose first place has changed.
    moved: Vec<Name>,
}

impl Cursor {
    pub fn new<Op>(code: &Code<'_, Op>, names: &Names<'_>) -> Self {
        let cells = Cells::new(code);
        let forest = Forest::new(cells.first_stack as usize, 8 * code.function.layout.len());
        let index = Index {
            contents: vec![EMPTY; cells.count as usize],
            sets: NameSets::default(),
            occupied: 0,
            holders: std::iter::repeat_with(SmallVec::new).take(names.entries.len()).collect(),
            moved: Vec::new(),
        };
        Cursor {
            cells,
            saved: SharedMap::default().draft(&forest),
            forest,
            memo: Memo::new(cells.first_stack as usize),
            changed: Vec::new(),
            has_frame: false,
            stack_depth: 0,
            index,
            steps: 0,
        }
    }

    pub fn take_steps(&mut self) -> usize {
        std::mem::take(&mut self.steps) + self.forest.take_steps()
    }

    /// The names whose first place has changed since this was last asked.
    pub fn take_moved(&mut self) -> impl Iterator<Item = Name> {
        self.index.moved.drain(..)
    }

    pub fn has_moved(&self) -> bool {
        !self.index.moved.is_empty()
    }

    pub fn has_frame(&self) -> bool {
        self.has_frame
    }

    /// The place that describes `name`. It stays the same until it is overwritten, except that any
    /// other takes over from the operand stack.
    pub fn place_of(&self, name: Name) -> Option<Place> {
        self.index.holders[name.index()].first().map(|&cell| self.cells.place(cell))
    }

    /// Moves to the start of `block`, which is entered in `state`.
    pub fn enter<Op>(&mut self, code: &Code<'_, Op>, block: Block, state: State, names: &Names) {
        let old = self.save();
        self.forest.differences(old, state.contents, |cell, _, set| {
            self.steps += 1;
            self.index.put(self.cells, cell, set);
        });
        (self.saved, self.has_frame) = (state.contents.draft(&self.forest), state.has_frame);
        for param in &code.function.blocks[block].params {
            if let Some(place) = param.place
                && let Some(name) = param.name().and_then(|value| names.find(value))
            {
                let cell = self.cells.of(place);
                let set = self.index.sets.with(self.index.contents[cell as usize], name);
                self.put(cell, set);
            }
        }
    }

    #[inline]
    pub fn apply(&mut self, effect: Effect, names: &Names<'_>) {
        match effect {
            Effect::Define { place, value } => {
                self.write(place, names.find(value).map_or(EMPTY, only))
            }
            Effect::Clobber(place) => self.write(place, EMPTY),
            Effect::Copy { to, from, bits } => {
                let source = self.index.contents[self.cells.of(from) as usize];
                let set = self.index.sets.filter(source, |name| names.ty(name).bits() <= bits);
                self.write(to, set);
            }
            Effect::Pop { depth } => {
                while self.stack_depth > depth {
                    self.stack_depth -= 1;
                    self.put(self.cells.first_stack + self.stack_depth, EMPTY);
                }
            }
            Effect::Call { clobbers } => {
                while let lost @ 1.. = clobbers & self.index.occupied {
                    self.put(lost.trailing_zeros(), EMPTY);
                }
            }
            Effect::Unwind => {}
            Effect::FrameBuilt => self.has_frame = true,
            Effect::FrameReleased => {
                self.steps += (self.cells.first_local - FIRST_SLOT) as usize;
                (FIRST_SLOT..self.cells.first_local).for_each(|cell| self.put(cell, EMPTY));
                self.has_frame = false;
            }
        }
    }

    /// The state after an edge on which each name takes, all at once, the places of another.
    pub fn renamed(&mut self, pairs: impl Iterator<Item = (Name, Option<Name>)>) -> State {
        let before = self.save();
        let (forest, Index { sets, holders, .. }) = (&mut self.forest, &mut self.index);
        let mut after = before.draft(forest);
        pairs.for_each(|(name, argument)| {
            self.steps += 1;
            for &cell in &holders[name.index()] {
                let set = sets.filter(after.get(forest, cell), |other| other != name);
                after.set(forest, cell, set);
            }
            let taken = argument.map_or(&[][..], |argument| &holders[argument.index()]);
            for &cell in taken.iter().take(MAX_TAKEN) {
                let set = sets.with(after.get(forest, cell), name);
                after.set(forest, cell, set);
            }
        });
        State { contents: after.snapshot(forest), has_frame: self.has_frame }
    }

    /// Meets `known` with `incoming`, and says whether that changed it.
    pub fn meet(&mut self, known: &mut Option<State>, incoming: State) -> bool {
        let Some(known) = known else { return known.replace(incoming).is_none() };
        let both = (known.contents, incoming.contents);
        let contents = self.forest.meet(known.contents, both, &mut self.memo, |_, ours, theirs| {
            self.steps += 1;
            self.index.sets.intersection(ours, theirs)
        });
        let common = State { contents, has_frame: known.has_frame && incoming.has_frame };
        std::mem::replace(known, common) != common
    }

    /// Overwrites a place. Even a name that is there again has moved, since the write ends its range.
    #[inline]
    fn write(&mut self, place: Place, set: NameSet) {
        if let Place::Stack(depth) = place {
            self.stack_depth = self.stack_depth.max(depth + 1);
        }
        let cell = self.cells.of(place);
        self.put(cell, EMPTY);
        self.put(cell, set);
    }

    #[inline]
    fn put(&mut self, cell: Cell, set: NameSet) {
        if self.index.contents[cell as usize] != set {
            self.steps += 1;
            self.index.put(self.cells, cell, set);
            if !self.cells.is_on_stack(cell) && self.changed.last() != Some(&cell) {
                self.changed.push(cell);
            }
        }
    }

    fn save(&mut self) -> SharedMap {
        while let Some(cell) = self.changed.pop() {
            self.saved.set(&mut self.forest, cell, self.index.contents[cell as usize]);
        }
        self.saved.snapshot(&self.forest)
    }
}

impl Index {
    fn put(&mut self, cells: Cells, cell: Cell, set: NameSet) {
        let Index { contents, sets, occupied, holders, moved } = self;
        let old = std::mem::replace(&mut contents[cell as usize], set);
        let bit = 1u64.checked_shl(cell).unwrap_or(0);
        *occupied = if set == EMPTY { *occupied & !bit } else { *occupied | bit };
        sets.for_each_not_in(old, set, |name| {
            let holders = &mut holders[name.index()];
            let Some(index) = holders.iter().position(|&holder| holder == cell) else { return };
            holders.swap_remove(index);
            if index == 0 {
                holders.sort_unstable_by_key(|&holder| cells.transience(holder));
                moved.push(name);
            }
        });
        sets.for_each_not_in(set, old, |name| {
            let holders = &mut holders[name.index()];
            holders.push(cell);
            if holders.len() == 1 || cells.is_on_stack(holders[0]) && !cells.is_on_stack(cell) {
                let last = holders.len() - 1;
                holders.swap(0, last);
                moved.push(name);
            }
        });
    }
}
