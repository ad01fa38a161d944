//! For `--stats`: how much of their scopes variables have a value in the IR, how much of that
//! tracking kept, and why it lost the rest. The unit is one variable over one byte of code.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use varloc_emit::Row;
use varloc_source::{Instance, Program, ScopeId};

use super::assignments::{Assignments, Part};
use super::journal::Change;
use super::scopes::{enclosing, scope_of};
use crate::pass::{Availability, Statistics};

/// A variable that has records.
struct Whole<'a> {
    scope: Instance<ScopeId>,
    parts: &'a [Part],
    /// In bits.
    size: Option<u64>,
    state: Availability,
}

pub fn measure(
    statistics: &Statistics,
    source: &Program,
    subprogram: ScopeId,
    assignments: &Assignments,
    (rows, end): (&[Row], u32),
    changes: &[Change],
) {
    // For each scope, how many of its variables that have records are in each state.
    let mut counts = FxHashMap::<Instance<ScopeId>, [u64; Availability::ALL.len()]>::default();
    let (mut wholes, mut whole_of) = (Vec::new(), vec![0; assignments.parts.len()]);
    for (instance, parts) in assignments.variables.iter().zip(&assignments.siblings) {
        let variable = &source.variables[instance.id];
        let scope =
            Instance { id: variable.scope.unwrap_or(subprogram), inlined_at: instance.inlined_at };
        let size = variable.ty.and_then(|ty| source.size_in_bits(ty));
        parts.iter().for_each(|&part| whole_of[part as usize] = wholes.len());
        wholes.push(Whole { scope, parts, size, state: Availability::NotInIr });
        counts.entry(scope).or_default()[Availability::NotInIr as usize] += 1;
    }
    let declared = statistics.variable_counts.get_or_init(|| {
        let mut counts = SecondaryMap::new();
        source
            .variables
            .values()
            .filter_map(|variable| variable.scope)
            .for_each(|scope| counts[scope] += 1);
        counts
    });

    let mut totals = [0; Availability::ALL.len()];
    let mut states = vec![Availability::NotInIr; assignments.parts.len()];
    let (mut rows, mut changes) = (rows.iter().peekable(), changes.iter().peekable());
    let (mut address, mut scope) = (0, Instance::from(subprogram));
    while address < end {
        while let Some(row) = rows.next_if(|row| row.offset <= address) {
            scope = row.site.and_then(|site| scope_of(source, site)).unwrap_or(scope);
        }
        while let Some(change) = changes.next_if(|change| change.address <= address) {
            states[change.part as usize] = change.state;
            let whole = &mut wholes[whole_of[change.part as usize]];
            let own = counts.entry(whole.scope).or_default();
            own[whole.state as usize] -= 1;
            whole.state = state_of_whole(assignments, &states, whole);
            own[whole.state as usize] += 1;
        }
        let next = rows
            .peek()
            .map_or(end, |row| row.offset)
            .min(changes.peek().map_or(end, |change| change.address));
        let bytes = u64::from(next - std::mem::replace(&mut address, next));
        for scope in std::iter::successors(Some(scope), |&scope| enclosing(source, scope)) {
            let own = counts.get(&scope).copied().unwrap_or_default();
            let unrecorded = (declared[scope.id] as u64).saturating_sub(own.iter().sum());
            totals[Availability::NotInIr as usize] += bytes * unrecorded;
            totals.iter_mut().zip(own).for_each(|(total, count)| *total += bytes * count);
        }
    }
    statistics.add_availability(totals);
}

/// A variable is as badly off as the worst of the parts that the IR has.
fn state_of_whole(
    assignments: &Assignments,
    states: &[Availability],
    &Whole { parts, size, .. }: &Whole<'_>,
) -> Availability {
    let in_ir = || {
        parts
            .iter()
            .map(|&part| part as usize)
            .filter(|&part| states[part] != Availability::NotInIr)
    };
    let bits: Option<u64> = in_ir()
        .map(|part| assignments.parts[part].1.map(|fragment| u64::from(fragment.size)))
        .sum();
    match in_ir().map(|part| states[part]).max() {
        None => Availability::NotInIr,
        Some(_) if bits.zip(size).is_some_and(|(bits, size)| bits < size) => {
            Availability::PartlyInIr
        }
        Some(worst) => worst,
    }
}
