//! Tells a front end's own IR from what LLVM's optimiser has been through.
//!
//! A compile unit that was meant to be optimised says so either way. But the optimiser takes whole
//! units, and its first act is to move out of memory each scalar that needs none. So one function
//! that still has such a scalar vouches for its unit.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use varloc_mir::generic::{Function, Op, Ordering};
use varloc_mir::ir::{Content, Immediate, Module, RecordKind, Slot, Traits, Value};
use varloc_source::{Expression, ScopeId};

use super::addresses::Input;
use super::body::{self, Context};

/// How many functions of a unit are asked. In a front end's IR, nearly any will do.
const TRIES: u32 = 32;

/// The units that are meant to be optimised, and are not.
pub fn unoptimised_units(input: Input, context: &Context, module: &Module) -> EntitySet<ScopeId> {
    let (mut units, mut tries) = (EntitySet::new(), FxHashMap::<ScopeId, u32>::default());
    for definition in &context.definitions {
        let heading = input.module.globals[definition.global].as_function();
        let subprogram = heading.and_then(|function| function.definition?.subprogram);
        let unit = subprogram.and_then(|it| body::optimised_unit(&module.source, it));
        let Some(unit) = unit.filter(|&unit| !units.contains(unit)) else { continue };
        let tries = tries.entry(unit).or_default();
        *tries += 1;
        if *tries <= TRIES
            && body::function(input, definition, context, module).is_ok_and(|it| vouches(&it))
        {
            units.insert(unit);
        }
    }
    units
}

/// A late pass may leave a scalar that it has just freed from memory, but never with its
/// `#dbg_declare`. One with no record counts only if no variable has been given a value.
fn vouches(function: &Function) -> bool {
    if function.signature.traits.contains(Traits::NO_OPTIMISING) {
        return false;
    }
    let (mut declared, mut named, mut has_values) = (EntitySet::new(), EntitySet::new(), false);
    for record in function.blocks.values().flat_map(|block| &block.records) {
        has_values |= matches!(record.kind, RecordKind::Assign(_));
        let is_plain = matches!(&record.kind, RecordKind::Declare(it)
            if it.description.as_ref().is_some_and(|it| it.expression == Expression::ADDRESS));
        let slots = record.operands().iter().filter_map(|&operand| slot_of(function, operand));
        if is_plain { declared.extend(slots) } else { named.extend(slots) }
    }
    needless_slots(function)
        .any(|slot| declared.contains(slot) || !has_values && !named.contains(slot))
}

/// The scalars that are stored to, and whose addresses are only for plain loads and stores.
fn needless_slots(function: &Function) -> impl Iterator<Item = Slot> {
    let (mut is_stored, mut uses) = (EntitySet::new(), SecondaryMap::<Slot, i64>::new());
    function
        .for_each_use(|value| slot_of(function, value).into_iter().for_each(|it| uses[it] += 1));
    for inst in function.insts() {
        let Some(slot) = inst.arg_values().next().and_then(|it| slot_of(function, it)) else {
            continue;
        };
        let size = function.frame.slots[slot].size;
        match inst.op {
            Op::Load { memory, ordering: Ordering::Plain, .. } if memory.bytes() == size => {}
            Op::Store { memory, ordering: Ordering::Plain, .. } if memory.bytes() == size => {
                is_stored.insert(slot);
            }
            Op::Lifetime { .. } => {}
            _ => continue,
        }
        uses[slot] -= 1;
    }
    let scalars = function.frame.slots.iter().filter(|(_, data)| data.content == Content::Scalar);
    scalars.map(|(slot, _)| slot).filter(move |&slot| is_stored.contains(slot) && uses[slot] == 0)
}

fn slot_of(function: &Function, value: Value) -> Option<Slot> {
    match function.values.as_immediate(value)? {
        Immediate::Slot { slot, .. } => Some(slot),
        _ => None,
    }
}
