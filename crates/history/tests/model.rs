//! The calculator against the model in the crate's docs, on seeded random functions.

use fastrand::Rng;
use varloc_history::{Calculator, Fragment, Histories, Piece, Place, Rule};

const VARIABLES: u32 = 4;
const LABELS: u32 = 3;

/// A variable, or a fragment of one.
type Part = (u32, Option<Fragment>);

#[derive(Clone, Debug)]
enum Event {
    Assign(Binding),
    Unassign(Part),
    Clobber(Place),
    ClobberRegisters(u64),
    Pop(u32),
    Label(u32),
    EndBlock { reopen_except: Option<Vec<Part>> },
}

#[derive(Clone, Debug)]
struct Binding {
    part: Part,
    location: u8,
    reads: Vec<Place>,
}

/// The events at each address of a function.
type Function = Vec<Vec<Event>>;

/// A variable's pieces at each address.
type Timeline = Vec<Vec<Piece<u8>>>;

fn random_part(rng: &mut Rng) -> Part {
    let variable = rng.u32(..VARIABLES);
    let fragment = Fragment { offset: 8 * rng.u32(..5), size: 8 * rng.u32(1..3) };
    (variable, (rng.u32(..VARIABLES) < variable).then_some(fragment))
}

fn random_place(rng: &mut Rng) -> Place {
    let number = rng.u32(..3);
    let places = [
        Place::Register([0, 1, 63][number as usize]),
        Place::Local(number),
        Place::Global(number),
        Place::Slot(number),
        Place::Stack(number),
        Place::Frame,
    ];
    places[rng.usize(..places.len())]
}

fn several<T>(rng: &mut Rng, most: usize, make: impl Fn(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..=most)).map(|_| make(rng)).collect()
}

fn random_event(rng: &mut Rng) -> Event {
    match rng.u8(..20) {
        0..10 => Event::Assign(Binding {
            part: random_part(rng),
            location: rng.u8(..2),
            reads: several(rng, 2, random_place),
        }),
        10 => Event::Unassign(random_part(rng)),
        11..15 => Event::Clobber(random_place(rng)),
        15 => Event::ClobberRegisters(rng.u64(..)),
        16 => Event::Pop(rng.u32(..4)),
        17 => Event::Label(rng.u32(..LABELS)),
        _ => Event::EndBlock { reopen_except: rng.bool().then(|| several(rng, 2, random_part)) },
    }
}

fn random_function(seed: u64) -> Function {
    several(&mut Rng::with_seed(seed), 40, |rng| several(rng, 3, random_event))
}

fn overlap(a: Part, b: Part) -> bool {
    let bits = |part: Part| part.1.map_or(0..64, |bits| bits.offset..bits.offset + bits.size);
    a.0 == b.0 && bits(a).any(|bit| bits(b).contains(&bit))
}

fn removes(event: &Event, binding: &Binding) -> bool {
    let mut reads = binding.reads.iter();
    match event {
        Event::Assign(Binding { part, .. }) | Event::Unassign(part) => overlap(*part, binding.part),
        Event::Clobber(place) => reads.any(|read| read == place),
        Event::ClobberRegisters(set) => {
            reads.any(|read| matches!(read, Place::Register(number) if set >> number & 1 == 1))
        }
        Event::Pop(depth) => reads.any(|read| matches!(read, Place::Stack(slot) if slot >= depth)),
        Event::Label(_) => false,
        Event::EndBlock { reopen_except } => reopen_except
            .as_ref()
            .is_none_or(|except| except.iter().any(|&part| overlap(part, binding.part))),
    }
}

fn modelled(function: &Function, variable: u32) -> Timeline {
    let mut state: Vec<Binding> = Vec::new();
    let step = |events: &Vec<Event>| {
        for event in events {
            state.retain(|binding| !removes(event, binding));
            if let Event::Assign(binding) = event {
                state.push(binding.clone());
            }
        }
        state.sort_by_key(|binding| binding.part);
        let own = state.iter().filter(|binding| binding.part.0 == variable);
        own.map(|binding| Piece { fragment: binding.part.1, location: binding.location }).collect()
    };
    function.iter().map(step).collect()
}

fn calculate(function: &Function, ignored: Option<Rule>) -> Histories<u8> {
    let mut calculator = Calculator::ignoring(ignored);
    for (address, events) in (0..).zip(function) {
        for event in events.iter().cloned() {
            match event {
                Event::Assign(Binding { part, location, reads }) => {
                    calculator.assign(address, part.0, part.1, location, reads);
                }
                Event::Unassign(part) => calculator.unassign(address, part.0, part.1),
                Event::Clobber(place) => calculator.clobber(address, place),
                Event::ClobberRegisters(set) => calculator.clobber_registers(address, set),
                Event::Pop(depth) => calculator.pop(address, depth),
                Event::Label(label) => calculator.label(address, label),
                Event::EndBlock { reopen_except } => {
                    calculator.end_block(address);
                    if let Some(except) = reopen_except {
                        calculator.reopen(except);
                    }
                }
            }
        }
    }
    calculator.finish(function.len() as u32).unwrap()
}

/// Spreads spans over their addresses, and checks that they are ordered, non-empty and longest.
fn timeline(histories: &Histories<u8>, variable: u32, length: usize) -> Timeline {
    let mut timeline = Timeline::new();
    for span in histories.variable(variable) {
        assert!(!span.addresses.is_empty() && !span.pieces.is_empty());
        assert!(span.addresses.start as usize >= timeline.len());
        timeline.resize(span.addresses.start as usize, Vec::new());
        assert_ne!(timeline.last().map(Vec::as_slice), Some(span.pieces));
        timeline.resize(span.addresses.end as usize, span.pieces.to_vec());
    }
    assert!(timeline.len() <= length);
    timeline.resize(length, Vec::new());
    timeline
}

fn agrees(function: &Function, ignored: Option<Rule>) -> bool {
    let histories = calculate(function, ignored);
    (0..VARIABLES).all(|id| timeline(&histories, id, function.len()) == modelled(function, id))
}

#[test]
fn variables_are_where_the_model_says() {
    for seed in 0..3000 {
        assert!(agrees(&random_function(seed), None), "seed {seed}");
    }
}

#[test]
fn every_rule_is_needed() {
    use Rule::*;
    for rule in [Assignment, Overlap, Clobber, ClobberSet, Pop, BlockEnd] {
        assert!((0..100).any(|seed| !agrees(&random_function(seed), Some(rule))), "{rule:?}");
    }
}

#[test]
fn a_label_has_its_first_address() {
    for function in (0..100).map(random_function) {
        let histories = calculate(&function, None);
        for label in 0..LABELS {
            let is_label = |event: &Event| matches!(event, Event::Label(other) if *other == label);
            let first = function.iter().position(|events| events.iter().any(is_label));
            assert_eq!(histories.label(label), first.map(|address| address as u32));
        }
    }
}

#[test]
fn events_out_of_order_are_an_error() {
    let mut calculator = Calculator::<u8>::new();
    calculator.pop(8, 0);
    calculator.pop(4, 0);
    let error = calculator.finish(12).unwrap_err();
    assert_eq!(error.to_string(), "an event at address 0x4 follows one at 0x8");
}
