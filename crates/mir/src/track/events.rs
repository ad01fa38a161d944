//! Walks the code in layout order, and tells the history calculator what happens.
//!
//! It says where a variable's range opens or moves to, and passes on each instruction's effects as
//! they are. It never ends a range because a value was lost: the calculator sees that for itself.
//! A part is looked at again only when something that its last search consulted has changed.

use cranelift_entity::EntityRef;
use varloc_emit::Location;
use varloc_history::{Calculator, Histories};

use super::assignments::{Action, Assignments, BindingId, Part};
use super::locate::{Findings, Locator, history_place};
use super::names::Names;
use super::places::{Cursor, Places, State};
use super::shared_map::SharedMap;
use super::variables::Variables;
use super::{Code, Effect};
use crate::ir::{Block, Opcode};

struct Walker<'a, Op> {
    code: &'a Code<'a, Op>,
    names: &'a Names<'a>,
    assignments: &'a Assignments,
    calculator: Calculator<Location>,
    cursor: Cursor,
    /// From parts to their bindings.
    bindings: SharedMap,
    watchers: Watchers,
    /// The parts whose location may have changed.
    stale: Vec<Part>,
    found: Findings,
}

pub fn walk<Op: Opcode>(
    code: &Code<'_, Op>,
    names: &Names<'_>,
    assignments: &Assignments,
    variables: &Variables,
    Places { entering, cursor }: Places,
) -> Histories<Location> {
    let mut walker = Walker {
        code,
        names,
        assignments,
        calculator: Calculator::ignoring(code.cx.options.ignored_rule),
        cursor,
        bindings: SharedMap::new(assignments.parts.len()),
        watchers: Watchers::new(names.entries.len(), assignments.parts.len()),
        stale: Vec::new(),
        found: Findings::default(),
    };
    let mut end = 0;
    for &block in &code.function.layout {
        walker.enter(end, block, &variables.entering[block], entering[block].as_ref());
        end = walker.walk_block(end, block);
        walker.calculator.end_block(end);
    }
    walker.calculator.finish(end).expect("a trace's offsets do not decrease")
}

impl<Op: Opcode> Walker<'_, Op> {
    /// Reopens what is the same as at the end of the block before, and opens the rest anew.
    fn enter(&mut self, address: u32, block: Block, bindings: &SharedMap, places: Option<&State>) {
        let had_frame = self.cursor.has_frame();
        self.cursor.enter(self.code, block, places, self.names);
        if self.cursor.has_frame() != had_frame {
            self.watchers.wake_frame(&mut self.stale);
        }
        self.wake_moved();
        self.bindings.differences(bindings, |part, _, _| {
            self.watchers.forget(part);
            self.stale.push(part);
        });
        self.bindings = bindings.clone();
        self.stale.sort_unstable();
        self.stale.dedup();
        self.calculator.reopen(self.stale.iter().map(|&part| self.piece(part)).collect::<Vec<_>>());
        self.relocate_stale(address);
    }

    /// Gives the address at which the block ends.
    fn walk_block(&mut self, mut address: u32, block: Block) -> u32 {
        let (insts, first) = (&self.code.function.blocks[block].insts, self.code.starts[block]);
        let markers = insts.iter().take_while(|inst| inst.op.is_marker()).count();
        let mut actions = self.assignments.actions(block).iter().peekable();
        let mut labels = Vec::new();
        for index in 0..insts.len() {
            while let Some(&(_, action)) = actions.next_if(|&&(before, _)| before <= index) {
                match action {
                    Action::Assign(part, binding) => self.assign(address, part, binding),
                    Action::Label(label) => labels.push(label),
                }
            }
            // A label's address is one that every way in executes.
            if index >= markers {
                labels.drain(..).for_each(|label| self.calculator.label(address, label));
            }
            address = self.code.trace.extent(first + index).end;
            for &effect in self.code.trace.effects_of(first + index..first + index + 1) {
                self.apply(address, effect);
            }
            self.relocate_stale(address);
        }
        address
    }

    fn assign(&mut self, address: u32, part: Part, binding: Option<BindingId>) {
        for other in self.assignments.overlapping(part) {
            self.bindings.set(other, 0);
            self.watchers.forget(other);
        }
        self.bindings.set(part, binding.map_or(0, u32::from));
        if !self.open(address, part) {
            let (variable, fragment) = self.piece(part);
            self.calculator.unassign(address, variable, fragment);
        }
    }

    fn apply(&mut self, end: u32, effect: Effect) {
        self.cursor.apply(effect, self.names);
        match effect {
            Effect::Define { place, .. }
            | Effect::Clobber(place)
            | Effect::Copy { to: place, .. } => {
                self.calculator.clobber(end, history_place(place));
            }
            Effect::Pop { depth } => self.calculator.pop(end, depth),
            Effect::Call { clobbers } => {
                self.calculator.clobber_registers(end - 1, clobbers);
                self.relocate_stale(end - 1);
            }
            Effect::FrameBuilt => self.watchers.wake_frame(&mut self.stale),
            Effect::FrameReleased => {
                self.calculator.clobber(end, varloc_history::Place::Frame);
                self.watchers.wake_frame(&mut self.stale);
            }
        }
    }

    fn wake_moved(&mut self) {
        for name in self.cursor.moved.drain(..) {
            self.watchers.wake(name.index(), &mut self.stale);
        }
    }

    fn relocate_stale(&mut self, address: u32) {
        self.wake_moved();
        while let Some(part) = self.stale.pop() {
            self.open(address, part);
        }
    }

    /// Opens a range for `part` if its binding can be described, and says whether it could.
    fn open(&mut self, address: u32, part: Part) -> bool {
        self.watchers.forget(part);
        let Some(binding) = BindingId::new(self.bindings.get(part)) else { return false };
        let mut locator = Locator {
            code: self.code,
            names: self.names,
            cursor: &self.cursor,
            found: &mut self.found,
        };
        let location = locator.locate(self.assignments.binding(binding));
        self.found.consulted.iter().for_each(|name| self.watchers.watch(name.index(), part));
        if self.found.consulted_frame {
            self.watchers.watch_frame(part);
        }
        let (variable, fragment) = self.piece(part);
        let reads = self.found.reads.iter().copied();
        location
            .map(|location| self.calculator.assign(address, variable, fragment, location, reads))
            .is_some()
    }

    fn piece(&self, part: Part) -> (u32, Option<varloc_history::Fragment>) {
        let (variable, fragment) = self.assignments.parts[part as usize];
        (
            variable,
            fragment.map(|fragment| varloc_history::Fragment {
                offset: fragment.offset,
                size: fragment.size,
            }),
        )
    }
}

/// Which parts wait for a change to each name, or to the frame.
struct Watchers {
    /// The latest watch on each name and, last, on the frame.
    latest: Vec<Option<u32>>,
    watches: Vec<Watch>,
    /// Counts up for each part, to cancel all its watches at once.
    generations: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Watch {
    part: Part,
    generation: u32,
    earlier: Option<u32>,
}

impl Watchers {
    fn new(names: usize, parts: usize) -> Self {
        Watchers { latest: vec![None; names + 1], watches: Vec::new(), generations: vec![0; parts] }
    }

    fn watch(&mut self, subject: usize, part: Part) {
        let earlier = self.latest[subject].replace(self.watches.len() as u32);
        self.watches.push(Watch { part, generation: self.generations[part as usize], earlier });
    }

    fn watch_frame(&mut self, part: Part) {
        self.watch(self.latest.len() - 1, part);
    }

    fn forget(&mut self, part: Part) {
        self.generations[part as usize] += 1;
    }

    /// Ends the watches of every part that waits for `subject`, and adds each to `stale`.
    fn wake(&mut self, subject: usize, stale: &mut Vec<Part>) {
        let mut next = self.latest[subject].take();
        while let Some(Watch { part, generation, earlier }) =
            next.map(|index| self.watches[index as usize])
        {
            if generation == self.generations[part as usize] {
                self.forget(part);
                stale.push(part);
            }
            next = earlier;
        }
    }

    fn wake_frame(&mut self, stale: &mut Vec<Part>) {
        self.wake(self.latest.len() - 1, stale);
    }
}
