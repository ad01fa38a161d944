//! Replays one run's log of one activation, to see what each scalar of a variable held.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::log::{Event, Kind, Log};
use super::{Content, Part, Site, Tick, Twin, VariableId, Write, operand_bytes};
use crate::bits;
use crate::dwarf::Scalar;

/// What one run saw in a scalar.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub(super) tick: Tick,
    pub(super) value: u128,
    /// The bits of `value` that mean something.
    pub(super) known: u128,
    /// Whether the IR has a value, even one that we don't know.
    pub(super) present: bool,
    /// The stack object that it points into, and the offset there.
    pub(super) on_stack: Option<(u32, u64)>,
    /// The aligned word of the variable that it starts in, which may be a pointer.
    pub(super) word: u64,
}

/// One run's log of one activation.
pub(super) struct Run<'a> {
    pub(super) twin: &'a Twin,
    pub(super) log: &'a Log,
    pub(super) events: &'a [Event],
}

/// The start of a variable, as one run has it so far.
struct State {
    value: Vec<u8>,
    /// The bits of `value` that mean something.
    known: Vec<u8>,
    /// Whether the IR has a value for each byte, even one that we don't know.
    present: Vec<bool>,
    /// What is in the variable's home, which need not be its value.
    memory: Vec<Option<u8>>,
    /// The site of the home that each byte follows.
    home: Vec<Option<u32>>,
}

impl State {
    fn clip(&self, bytes: &Range<usize>) -> Range<usize> {
        bytes.start.min(self.value.len())..bytes.end.min(self.value.len())
    }

    fn set(&mut self, index: usize, byte: Option<u8>) {
        self.value[index] = byte.unwrap_or(0);
        self.known[index] = if byte.is_some() { 0xff } else { 0 };
        self.present[index] = true;
    }
}

impl<'a> Run<'a> {
    pub(super) fn events_of(
        &self,
        index: &FxHashMap<VariableId, Vec<usize>>,
        variable: VariableId,
    ) -> impl Iterator<Item = &'a Event> {
        index.get(&variable).into_iter().flatten().map(|&index| &self.events[index])
    }

    /// The object and offset of a pointer that was logged at a tick.
    pub(super) fn stack_object(&self, tick: Tick, pointer: u64) -> Option<(u32, u64)> {
        let first = self.events.partition_point(|event| event.tick < tick);
        let events = self.events[first..].iter().take_while(|event| event.tick == tick);
        events.filter(|event| event.kind == Kind::Object).find_map(|event| {
            let extent = bits::from_bytes(self.log.payload(event));
            let offset = pointer.checked_sub(extent as u64)?;
            (offset <= (extent >> 64) as u64).then_some((event.site, offset))
        })
    }

    pub(super) fn seen(&self, tick: Tick, value: u128, known: u128, present: bool) -> Seen {
        let may_be_pointer = known == bits::mask(self.twin.target.pointer_bits()) && value != 0;
        let on_stack = if may_be_pointer { self.stack_object(tick, value as u64) } else { None };
        Seen { tick, value: value & known, known, present, on_stack, word: value as u64 }
    }

    pub(super) fn replay(
        &self,
        index: &FxHashMap<VariableId, Vec<usize>>,
        variable: VariableId,
        scalars: &[Scalar],
    ) -> Vec<Vec<Seen>> {
        let size = Scalar::span(scalars);
        let mut state = State {
            value: vec![0; size],
            known: vec![0; size],
            present: vec![false; size],
            memory: vec![None; size],
            home: vec![None; size],
        };
        let mut histories: Vec<Vec<Seen>> = vec![Vec::new(); scalars.len()];
        for event in self.events_of(index, variable) {
            let changed = self.apply(event, &mut state);
            for (scalar, history) in scalars.iter().zip(&mut histories) {
                let bytes = (scalar.offset / 8) as usize..scalar.bits().end.div_ceil(8) as usize;
                if bytes.start < changed.end && changed.start < bytes.end {
                    let [value, known] = [&state.value, &state.known]
                        .map(|all| bits::extract(all, scalar.offset, scalar.width));
                    let mut seen =
                        self.seen(event.tick, value, known, state.present[bytes].contains(&true));
                    let bits = self.twin.target.pointer_bits();
                    let word_start = scalar.offset - scalar.offset % u64::from(bits);
                    seen.word = bits::extract(&state.value, word_start, bits) as u64;
                    // A record that takes its value from memory logs no objects of its own.
                    if let Some(previous) =
                        history.last().filter(|previous| previous.value == seen.value)
                    {
                        seen.on_stack = seen.on_stack.or(previous.on_stack);
                    }
                    history.push(seen);
                }
            }
        }
        histories
    }

    /// Returns the bytes that the event assigns.
    fn apply(&self, event: &Event, state: &mut State) -> Range<usize> {
        let payload = self.log.payload(event);
        match (&self.twin.sites[event.site as usize], event.kind) {
            (Site::Home(part), Kind::Home) => {
                let bytes = state.clip(&part.bytes);
                for index in bytes.clone() {
                    state.set(index, None);
                    state.home[index] = Some(event.site);
                }
                bytes
            }
            (Site::Home(part), _) => self.write(event, part, state),
            (Site::Record { part, content }, _) => {
                let bytes = state.clip(&part.bytes);
                let traits = self.twin.variables[part.variable];
                if !traits.assigned && !traits.declared {
                    state.home[bytes.clone()].fill(None);
                }
                assign(content, payload, bytes.clone(), state);
                bytes
            }
            _ => 0..0,
        }
    }

    fn write(&self, event: &Event, home: &Part, state: &mut State) -> Range<usize> {
        let (start, payload) = (home.bytes.start + event.offset as usize, self.log.payload(event));
        let write = match self.twin.sites.get(event.cause as usize) {
            Some(Site::Write(write) | Site::Call { write, .. }) => write,
            _ => &Write::Plain,
        };
        let mut changed: Option<Range<usize>> = None;
        for (index, &byte) in state.clip(&(start..start + payload.len())).zip(payload) {
            if state.home[index] != Some(event.site) {
                continue;
            }
            state.memory[index] = Some(byte);
            let byte = match write {
                Write::Plain => Some(byte),
                Write::Opaque => None,
                Write::Linked { .. } if !self.twin.variables[home.variable].assigned => Some(byte),
                Write::Linked { parts, is_paired } => {
                    let covers = |(part, _): &&(Part, bool)| {
                        part.variable == home.variable && part.bytes.contains(&index)
                    };
                    match parts.iter().find(covers) {
                        Some((_, true)) if *is_paired || state.value[index] == byte => continue,
                        // The store and the records disagree, and either may be right.
                        Some((_, true)) => None,
                        Some((_, false)) => Some(byte),
                        // The optimiser has put two variables in one place.
                        None => None,
                    }
                }
            };
            state.set(index, byte);
            changed = Some(changed.map_or(index, |changed| changed.start)..index + 1);
        }
        changed.unwrap_or(0..0)
    }
}

fn assign(content: &Content, operands: &[u8], bytes: Range<usize>, state: &mut State) {
    for index in bytes.clone() {
        let byte = match content {
            Content::Zeros => Some(0),
            Content::Memory => state.memory[index],
            Content::Computed { .. } | Content::Killed | Content::Opaque => None,
        };
        state.set(index, byte);
        state.present[index] = !matches!(content, Content::Killed);
    }
    let Content::Computed { widths, expression } = content else { return };

    let computed;
    let (value, width) = match widths[..] {
        [width] if width > 1 && expression.ops.is_empty() => (operands, width),
        _ => {
            let mut rest = operands;
            let next = |&width: &u32| {
                let operand = rest.split_off(..operand_bytes(width)).unwrap_or_default();
                (bits::from_bytes(operand), width)
            };
            let Some((value, width)) =
                expression.evaluate(&widths.iter().map(next).collect::<Vec<_>>())
            else {
                return;
            };
            computed = value.to_le_bytes();
            // A debugger reads a whole byte for a truth value.
            (&computed[..], if width == 1 { 8 } else { width })
        }
    };
    for ((index, &byte), first_bit) in bytes.zip(value).zip((0..width).step_by(8)) {
        state.value[index] = byte;
        state.known[index] = bits::mask((width - first_bit).min(8)) as u8;
    }
}
