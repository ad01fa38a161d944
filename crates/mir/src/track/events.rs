//! Walks the code in layout order, and tells the history calculator what happens.
//!
//! It says where a variable's range opens or moves to, and passes on each instruction's effects as
//! they are. It never ends a range because a value was lost: the calculator sees that for itself.
//! A part is looked at again only when something that its last search consulted has changed.

use cranelift_entity::{EntityRef, SecondaryMap};
use varloc_emit::{Call, Location};
use varloc_history::{Calculator, Histories};

use super::assignments::{Action, Assignments, BindingId, Part};
use super::cursor::{Cursor, State};
use super::journal::{Change, Journal, Moment};
use super::locate::{Findings, Locator, history_place};
use super::names::{Name, Names};
use super::places::Places;
use super::shared_map::{Draft, Forest, SharedMap};
use super::variables::Variables;
use super::watchers::Watchers;
use super::{Code, Effect, calls};
use crate::ir::{Block, Opcode};
use crate::pass::Availability;

struct Walker<'a, Op> {
    code: &'a Code<'a, Op>,
    names: &'a Names<'a>,
    assignments: &'a Assignments,
    calculator: Calculator<Location>,
    cursor: Cursor,
    /// From parts to their bindings.
    bindings: Draft,
    forest: Forest,
    watchers: Watchers,
    /// The parts whose location may have changed.
    stale: Vec<Part>,
    found: Findings,
    arrivals: &'a SecondaryMap<Name, Option<u8>>,
    calls: Vec<Call>,
    journal: Option<Journal>,
}

pub struct Walked {
    pub histories: Histories<Location>,
    pub calls: Vec<Call>,
    /// Empty without `--stats` or `varloc explain`.
    pub changes: Vec<Change>,
    /// The offset at which the code ends.
    pub end: u32,
}

pub fn walk<Op: Opcode>(
    code: &Code<'_, Op>,
    names: &Names<'_>,
    assignments: &Assignments,
    variables: Variables,
    arrivals: &SecondaryMap<Name, Option<u8>>,
    Places { entering, cursor }: Places,
) -> Option<Walked> {
    let mut walker = Walker {
        code,
        names,
        assignments,
        calculator: Calculator::ignoring(code.cx.options.ignored_rule),
        cursor,
        bindings: SharedMap::default().draft(&variables.forest),
        forest: variables.forest,
        watchers: Watchers::new(names.entries.len(), assignments.parts.len()),
        stale: Vec::new(),
        found: Findings::default(),
        arrivals,
        calls: Vec::new(),
        journal: Journal::if_wanted(code),
    };
    let mut end = 0;
    for &block in &code.function.layout {
        walker.enter(end, block, variables.entering[block], entering[block].unwrap_or_default());
        end = walker.walk_block(end, block)?;
        walker.calculator.end_block(end);
    }
    let histories = walker.calculator.finish(end).expect("a trace's offsets do not decrease");
    Some(Walked {
        histories,
        calls: walker.calls,
        changes: walker.journal.map_or(Vec::new(), |journal| journal.changes),
        end,
    })
}

impl<Op: Opcode> Walker<'_, Op> {
    /// Reopens what is the same as at the end of the block before, and opens the rest anew.
    fn enter(&mut self, address: u32, block: Block, bindings: SharedMap, places: State) {
        self.note(Moment::Entry(block));
        let had_frame = self.cursor.has_frame();
        self.cursor.enter(self.code, block, places, self.names);
        if self.cursor.has_frame() != had_frame {
            self.watchers.wake_frame(&mut self.stale);
        }
        self.wake_moved(Availability::LostOnAnotherPath);
        self.forest.differences(self.bindings.snapshot(&self.forest), bindings, |part, _, _| {
            self.watchers.forget(part);
            self.stale.push(part);
        });
        self.bindings = bindings.draft(&self.forest);
        self.stale.sort_unstable();
        self.stale.dedup();
        self.calculator.reopen(self.stale.iter().map(|&part| self.assignments.piece(part)));
        self.relocate_stale(address);
    }

    /// Gives the address at which the block ends, unless the budget runs out.
    fn walk_block(&mut self, mut address: u32, block: Block) -> Option<u32> {
        let (insts, first) = (&self.code.function.blocks[block].insts, self.code.starts[block]);
        let markers = insts.iter().take_while(|inst| inst.op.is_marker()).count();
        let mut actions = self.assignments.actions(block).iter().peekable();
        let mut labels = Vec::new();
        for (index, inst) in insts.iter().enumerate() {
            let mut due = std::iter::from_fn(|| actions.next_if(|&&(before, _)| before <= index))
                .map(|&(_, action)| action);
            // This takes the stop itself too.
            let before_stop = due.by_ref().take_while(|action| !matches!(action, Action::Stop));
            before_stop.for_each(|action| self.act(address, action, &mut labels));
            // A label's address is one that every way in executes.
            if index >= markers {
                labels.drain(..).for_each(|label| self.calculator.label(address, label));
            }
            // What follows a stop must not show there, but must show from a callee.
            // The first instruction may start after `address`, as it does after wasm's locals.
            let bytes = self.code.trace.extent(first + index);
            due.for_each(|action| self.act(bytes.start + 1, action, &mut labels));
            self.note(Moment::Instruction(address));
            address = bytes.end;
            let effects = self.code.trace.effects_of(first + index..first + index + 1);
            let (during, after) =
                effects.split_at(usize::from(matches!(effects, [Effect::Call { .. }, ..])));
            during.iter().for_each(|&effect| self.apply(address, effect));
            if let Some(site) = inst.op.call_site() {
                let call = calls::describe(&mut self.locator(), inst, site, address);
                self.calls.push(call);
            }
            after.iter().for_each(|&effect| self.apply(address, effect));
            self.relocate_stale(address);
            self.code.budget.spend(self.cursor.take_steps());
            if self.code.budget.is_spent() {
                return None;
            }
        }
        Some(address)
    }

    fn act(&mut self, address: u32, action: Action, labels: &mut Vec<u32>) {
        match action {
            Action::Assign(part, binding) => self.assign(address, part, binding),
            Action::Label(label) => labels.push(label),
            Action::Stop => {}
        }
    }

    fn assign(&mut self, address: u32, part: Part, binding: Option<BindingId>) {
        self.note(Moment::Record);
        for other in self.assignments.overlapping(part) {
            self.bindings.set(&mut self.forest, other, 0);
            self.open(address, other);
        }
        self.bindings.set(&mut self.forest, part, binding.map_or(0, u32::from));
        if !self.open(address, part) {
            let (variable, fragment) = self.assignments.piece(part);
            self.calculator.unassign(address, variable, fragment);
        }
    }

    fn apply(&mut self, end: u32, effect: Effect) {
        self.cursor.apply(effect, self.names);
        if self.cursor.has_moved() {
            self.wake_moved(match effect {
                Effect::Pop { .. } => Availability::Popped,
                Effect::Call { .. } => Availability::DestroyedByCall,
                Effect::FrameReleased => Availability::NoFrame,
                _ => Availability::Overwritten,
            });
        }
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
            Effect::Unwind => {}
            Effect::FrameBuilt => self.watchers.wake_frame(&mut self.stale),
            Effect::FrameReleased => {
                self.calculator.clobber(end, varloc_history::Place::Frame);
                self.watchers.wake_frame(&mut self.stale);
            }
        }
    }

    fn note(&mut self, moment: Moment) {
        self.journal.iter_mut().for_each(|journal| journal.advance(moment));
    }

    fn wake_moved(&mut self, cause: Availability) {
        for name in self.cursor.take_moved() {
            self.journal.iter_mut().for_each(|journal| journal.moved(name, cause));
            self.watchers.wake(name.index(), &mut self.stale);
        }
    }

    fn relocate_stale(&mut self, address: u32) {
        while let Some(part) = self.stale.pop() {
            self.open(address, part);
        }
    }

    /// Opens a range for `part` if its binding can be described, and says whether it could.
    fn open(&mut self, address: u32, part: Part) -> bool {
        self.code.budget.spend(1);
        self.watchers.forget(part);
        let Some(binding) = BindingId::new(self.bindings.get(&self.forest, part)) else {
            self.journal.iter_mut().for_each(|journal| journal.unbound(address, part));
            return false;
        };
        let binding = self.assignments.binding(binding);
        let location = self.locator().locate(binding);
        match (&mut self.journal, &location) {
            (None, _) => {}
            (Some(journal), Some(_)) => journal.located(address, part, &self.found),
            (Some(journal), None) => {
                journal.lost(address, part, &self.found, &self.cursor, self.names)
            }
        }
        self.found.consulted.iter().for_each(|name| self.watchers.watch(name.index(), part));
        if self.found.consulted_frame {
            self.watchers.watch_frame(part);
        }
        let (variable, fragment) = self.assignments.piece(part);
        let reads = self.found.reads.iter().copied();
        location
            .map(|location| self.calculator.assign(address, variable, fragment, location, reads))
            .is_some()
    }

    fn locator(&mut self) -> Locator<'_, Op> {
        let Walker { code, names, cursor, arrivals, found, .. } = self;
        Locator { code, names, cursor, arrivals, found }
    }
}
