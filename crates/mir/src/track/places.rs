//! Which values are in which places at the start of each block.
//!
//! A state is a set of facts, "this place holds this name", and whether the frame exists. States
//! meet by intersection. An instruction's [`Effect`]s change the state:
//!
//! - a definition or a clobber removes the place's facts, and a definition adds one;
//! - a copy gives one place the facts of another, so a value is often in several;
//! - nothing else removes a fact, so a value outlives its last use.
//!
//! On an edge, each parameter and each join loses its old facts and gains those of its argument.
//! That needs no word from the allocator, and holds under any control flow. A pad starts from the
//! state in the middle of the call that throws: after its clobbers, and before its results.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::name_sets::{EMPTY, NameSet, NameSets, only};
use super::names::{Name, Names};
use super::shared_map::SharedMap;
use super::variables::{Join, joins_towards};
use super::{Code, Effect};
use crate::ir::{Block, Edge, Place, Slot};

/// The number of a place.
type Cell = u32;

const REGISTERS: Cell = 64;

fn cell(place: Place) -> Cell {
    match place {
        Place::Register(register) => register.into(),
        Place::Slot(slot) => REGISTERS + 3 * slot.as_u32(),
        Place::Local(local) => REGISTERS + 3 * local + 1,
        Place::Stack(depth) => REGISTERS + 3 * depth + 2,
    }
}

fn place(cell: Cell) -> Place {
    match cell.checked_sub(REGISTERS).map(|cell| (cell % 3, cell / 3)) {
        None => Place::Register(cell as u8),
        Some((0, slot)) => Place::Slot(Slot::from_u32(slot)),
        Some((1, local)) => Place::Local(local),
        Some((_, depth)) => Place::Stack(depth),
    }
}

#[derive(Clone, Default)]
pub struct State {
    contents: SharedMap,
    has_frame: bool,
}

/// One state at a time, in a form that answers both "what is here?" and "where is this?".
pub struct Cursor {
    /// The state, but for the cells in `changed`.
    saved: State,
    changed: Vec<Cell>,
    contents: Vec<NameSet>,
    sets: NameSets,
    /// The places of each name. The first is the one that describes it.
    holders: Vec<SmallVec<[Cell; 4]>>,
    stack_depth: u32,
    slot_count: usize,
    /// How many times a place has been looked at.
    steps: usize,
    /// The names whose first place has changed, for the owner to drain.
    pub moved: Vec<Name>,
}

pub struct Places {
    pub entering: SecondaryMap<Block, Option<State>>,
    pub cursor: Cursor,
}

pub fn solve<Op>(
    code: &Code<'_, Op>,
    joins: &SecondaryMap<Block, Vec<Join>>,
    names: &mut Names<'_>,
) -> Option<Places> {
    name_arguments(code, names);
    let mut cursor = Cursor::new(code, names);
    let mut entering = SecondaryMap::<Block, Option<State>>::new();
    entering[code.function.entry()] = Some(cursor.save().clone());
    code.cfg.iterate(|id, make_due| {
        code.budget.spend(cursor.take_steps());
        if code.budget.is_spent() {
            return;
        }
        let block = &code.function.blocks[id];
        cursor.enter(code, id, entering[id].as_ref(), names);
        let mut take = |cursor: &mut Cursor, edge: &Edge| {
            let joins = joins_towards(&joins[id], edge.target);
            let renamed = parameters(code, edge, names)
                .chain(joins.map(|join| (join.name, Some(join.argument))));
            let state = cursor.renamed(renamed);
            if cursor.meet(&mut entering[edge.target], state) {
                make_due(edge.target);
            }
        };
        let mut edges = block.edges.iter();
        for &effect in code.trace.effects_of(code.starts[id]..code.starts[id] + block.insts.len()) {
            match effect {
                Effect::Unwind => {
                    edges.next_back().into_iter().for_each(|it| take(&mut cursor, it))
                }
                _ => cursor.apply(effect, names),
            }
        }
        cursor.moved.clear();
        edges.for_each(|edge| take(&mut cursor, edge));
    });
    (!code.budget.is_spent()).then_some(Places { entering, cursor })
}

/// The named parameters that an edge sets, each with the argument by which to find it. One that
/// says where it is needs none.
fn parameters<Op>(
    code: &Code<'_, Op>,
    edge: &Edge,
    names: &Names<'_>,
) -> impl Iterator<Item = (Name, Option<Name>)> {
    code.function.blocks[edge.target].params.iter().zip(&edge.args).filter_map(|(param, &arg)| {
        Some((names.find(param.name()?)?, names.find(arg).filter(|_| param.place.is_none())))
    })
}

/// Names the arguments by which named parameters are found, and so on back.
fn name_arguments<Op>(code: &Code<'_, Op>, names: &mut Names<'_>) {
    let blocks = &code.function.blocks;
    let edges = code.function.layout.iter().flat_map(|&block| &blocks[block].edges);
    let passed = edges.flat_map(|edge| blocks[edge.target].params.iter().zip(&edge.args));
    let passed = passed.filter(|(param, _)| param.place.is_none());
    let mut passed: Vec<_> =
        passed.map(|(param, &arg)| (names.representative(param.value), arg)).collect();
    passed.sort_unstable();
    let mut next = 0;
    while let Some(entry) = names.entries.get(Name::new(next)).filter(|_| !passed.is_empty()) {
        let value = entry.value;
        let first = passed.partition_point(|&(param, _)| Some(param) < value);
        for &(_, arg) in passed[first..].iter().take_while(|&&(param, _)| Some(param) == value) {
            names.intern(arg);
        }
        next += 1;
    }
}

impl Cursor {
    fn new<Op>(code: &Code<'_, Op>, names: &Names<'_>) -> Self {
        let function = code.function;
        let params = function.layout.iter().flat_map(|&block| &function.blocks[block].params);
        let written = code.trace.places().chain(params.filter_map(|param| param.place));
        let slot_count = function.frame.slots.len();
        let limit = written
            .map(|place| cell(place) as usize + 1)
            .fold(REGISTERS as usize + 3 * slot_count, usize::max);
        Cursor {
            saved: State { contents: SharedMap::new(limit), has_frame: false },
            changed: Vec::new(),
            contents: vec![EMPTY; limit],
            sets: NameSets::default(),
            holders: vec![SmallVec::new(); names.entries.len()],
            stack_depth: 0,
            slot_count,
            steps: 0,
            moved: Vec::new(),
        }
    }

    pub fn take_steps(&mut self) -> usize {
        std::mem::take(&mut self.steps)
    }

    pub fn has_frame(&self) -> bool {
        self.saved.has_frame
    }

    /// The place that describes `name`. It stays the same until it is overwritten, except that any
    /// other takes over from the operand stack.
    pub fn place_of(&self, name: Name) -> Option<Place> {
        self.holders[name.index()].first().copied().map(place)
    }

    /// Moves to the start of `block`, where the state is `state` or, if nothing reaches it, empty.
    pub fn enter<Op>(
        &mut self,
        code: &Code<'_, Op>,
        block: Block,
        state: Option<&State>,
        names: &Names<'_>,
    ) {
        let empty = || State { contents: SharedMap::new(self.contents.len()), has_frame: false };
        let state = state.cloned().unwrap_or_else(empty);
        let old = self.save().contents.clone();
        old.differences(&state.contents, |cell, _, set| self.put(cell, set));
        self.changed.clear();
        self.saved = state;
        for param in &code.function.blocks[block].params {
            if let (Some(place), Some(name)) =
                (param.place, param.name().and_then(|value| names.find(value)))
            {
                let set = self.sets.with(self.contents[cell(place) as usize], name);
                self.put(cell(place), set);
            }
        }
    }

    pub fn apply(&mut self, effect: Effect, names: &Names<'_>) {
        match effect {
            Effect::Define { place, value } => {
                self.write(place, names.find(value).map_or(EMPTY, only))
            }
            Effect::Clobber(place) => self.write(place, EMPTY),
            Effect::Copy { to, from, bits } => {
                let source = self.contents.get(cell(from) as usize).copied().unwrap_or(EMPTY);
                let set = self.sets.filter(source, |name| names.ty(name).bits() <= bits);
                self.write(to, set);
            }
            Effect::Pop { depth } => {
                (depth..self.stack_depth)
                    .for_each(|depth| self.put(cell(Place::Stack(depth)), EMPTY));
                self.stack_depth = self.stack_depth.min(depth);
            }
            Effect::Call { clobbers } => {
                for cell in 0..REGISTERS {
                    if self.contents[cell as usize] != EMPTY && clobbers >> cell & 1 == 1 {
                        self.put(cell, EMPTY);
                    }
                }
            }
            Effect::Unwind => {}
            Effect::FrameBuilt => self.saved.has_frame = true,
            Effect::FrameReleased => {
                (0..self.slot_count)
                    .for_each(|slot| self.put(cell(Place::Slot(Slot::new(slot))), EMPTY));
                self.saved.has_frame = false;
            }
        }
    }

    /// Overwrites a place. Even a name that is there again has moved, since the write ends its range.
    fn write(&mut self, place: Place, set: NameSet) {
        if let Place::Stack(depth) = place {
            self.stack_depth = self.stack_depth.max(depth + 1);
        }
        self.put(cell(place), EMPTY);
        self.put(cell(place), set);
    }

    fn put(&mut self, cell: Cell, set: NameSet) {
        self.steps += 1;
        let old = std::mem::replace(&mut self.contents[cell as usize], set);
        if old == set {
            return;
        }
        let is_on_stack = |cell| matches!(place(cell), Place::Stack(_));
        if !is_on_stack(cell) {
            self.changed.push(cell);
        }
        let Cursor { sets, holders, moved, .. } = self;
        sets.for_each(old, |name| {
            let holders = &mut holders[name.index()];
            let Some(index) = holders.iter().position(|&holder| holder == cell) else { return };
            if !sets.contains(set, name) {
                holders.swap_remove(index);
                if index == 0 {
                    holders.sort_unstable_by_key(|&holder| transience(place(holder)));
                    moved.push(name);
                }
            }
        });
        sets.for_each(set, |name| {
            let holders = &mut holders[name.index()];
            if !sets.contains(old, name) {
                let is_first =
                    holders.first().is_none_or(|&first| is_on_stack(first) && !is_on_stack(cell));
                holders.insert(if is_first { 0 } else { holders.len() }, cell);
                moved.extend(is_first.then_some(name));
            }
        });
    }

    /// The current state. The operand stack is no part of it, being empty between blocks.
    fn save(&mut self) -> &State {
        for cell in self.changed.drain(..) {
            self.saved.contents.set(cell, self.contents[cell as usize]);
        }
        &self.saved
    }

    /// The state after an edge on which each name takes, all at once, the places of another.
    fn renamed(&mut self, pairs: impl Iterator<Item = (Name, Option<Name>)>) -> State {
        let mut state = self.save().clone();
        for (name, argument) in pairs {
            self.steps += 1;
            for &cell in &self.holders[name.index()] {
                let set = self.sets.filter(state.contents.get(cell), |other| other != name);
                state.contents.set(cell, set);
            }
            for &cell in argument.iter().flat_map(|argument| &self.holders[argument.index()]) {
                state.contents.set(cell, self.sets.with(state.contents.get(cell), name));
            }
        }
        state
    }

    /// Meets `known` with `incoming`, and says whether that changed it.
    fn meet(&mut self, known: &mut Option<State>, incoming: State) -> bool {
        let Some(known) = known else { return known.replace(incoming).is_none() };
        let mut has_changed = known.has_frame && !incoming.has_frame;
        let mut common = incoming.contents.clone();
        known.contents.differences(&incoming.contents, |cell, ours, theirs| {
            let set = self.sets.intersection(ours, theirs);
            has_changed |= set != ours;
            self.steps += 1;
            common.set(cell, set);
        });
        *known = State { contents: common, has_frame: known.has_frame && incoming.has_frame };
        has_changed
    }
}

/// Orders places by how soon they are likely to be overwritten. Of the registers, those
/// that calls preserve tend to have the higher numbers.
fn transience(place: Place) -> (u8, u32) {
    match place {
        Place::Slot(slot) => (0, slot.as_u32()),
        Place::Local(local) => (0, local),
        Place::Register(register) => (1, u32::MAX - u32::from(register)),
        Place::Stack(depth) => (2, depth),
    }
}
