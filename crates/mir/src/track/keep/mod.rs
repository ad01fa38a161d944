//! `keep-variables`, the only pass of the back end whose code depends on records. At `-Og` it gives
//! kept records their `anchors`, and uses each value that a kept variable names at the point
//! where the variable is done with it.
//!
//! Where paths bring a variable different values, it adds the block parameter that the optimiser
//! had no need of, so that they arrive in one place, and a record that names it.
//!
//! ```text
//! x = %a                 x = %a
//! call @f          =>    call @f
//! x = %b                 keep %a
//!                        x = %b
//! ```

mod anchors;

use std::cell::LazyCell;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use varloc_source::Instance;

use super::assignments::{self, Action, Assignments, BindingId, Part};
use super::budget::Budget;
use super::names::{Name, Names};
use super::scopes;
use super::shared_map::SharedMap;
use super::stops::Stops;
use super::variables::{self, Variables};
use crate::Result;
use crate::analysis::{Cfg, Dominators};
use crate::generic::{CallKind, Function, Inst, Op};
use crate::ir::{
    Assignment, Block, BlockData, Description, Opcode, Provenance, Record, RecordKind, Value,
};
use crate::pass::{Context, Level};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if cx.options.level != Level::Debuggable {
        return Ok(());
    }
    let cfg = Cfg::new(function);
    for &block in cfg.order() {
        anchors::add_code(cx, &mut function.values, &mut function.blocks[block]);
    }
    forget_uncomputed(function, &cfg);
    let mut names = Names::new(&function.values, |ty| ty);
    let (source, stops) = (&cx.module.source, Stops::default());
    let mut assignments =
        assignments::read(source, function, &cfg, &mut names, &stops, |record| cx.keeps(record));
    let budget = Budget::new(function);
    let Some(mut variables) =
        variables::solve(function, &cfg, &budget, &mut assignments, &mut names)
    else {
        function.has_untracked_variables = true;
        return Ok(());
    };
    function.has_untracked_variables |= assignments.is_partial;
    let mut entries = names.entries;

    // Each join becomes a parameter, in the same order as its arguments are added to every edge.
    for &source in cfg.order() {
        for join in variables.joins.out_of(source) {
            let entry = &mut entries[join.name];
            if entry.value.is_none() {
                let param = *entry.value.insert(function.values.fresh(entry.ty));
                function.blocks[join.target].params.push(param.into());
            }
        }
    }
    let value = |name: Name| entries[name].value;
    for &block in cfg.order() {
        for edge in &mut function.blocks[block].edges {
            let joins = variables.joins.on(block, edge.target);
            edge.args.extend(joins.filter_map(|join| value(join.argument)));
        }
        let mut uses =
            last_uses(cx, &cfg, &function.blocks[block], block, &assignments, &mut variables);
        uses.sort_by_key(|&(index, _)| index);
        let operands = |(index, binding)| {
            let operands = assignments.binding(binding).operands.iter();
            operands.filter_map(move |&(name, _)| Some((index, value(name)?)))
        };
        let uses = uses
            .into_iter()
            .flat_map(operands)
            .filter(|&(_, value)| !function.values.is_immediate(value));
        let uses: Vec<_> = uses.collect();
        insert_keeps(&mut function.blocks[block].insts, &uses);

        let records = variables.joined[block].iter().filter_map(|&(part, _)| {
            let binding = BindingId::new(variables.entering[block].get(&variables.forest, part))?;
            let binding = assignments.binding(binding);
            let (expression, operands) =
                (binding.expression.clone(), smallvec![value(binding.operands[0].0)?]);
            let (variable, fragment) = assignments.parts[part as usize];
            let (variable, description) = (
                assignments.variables[variable as usize],
                Some(Description { expression, operands }),
            );
            Some(Record {
                after: 0,
                kind: RecordKind::Assign(Assignment { variable, fragment, description }),
                link: None,
            })
        });
        function.blocks[block].records.splice(..0, records);
    }
    Ok(())
}

/// The last instruction before which code may be added. Nothing may come between a tail call and its return.
fn last_index(block: &BlockData<Op>) -> usize {
    let is_tail_call = |inst: &Inst| matches!(inst.op, Op::Call { kind: CallKind::MustTail, .. });
    block.insts.iter().position(is_tail_call).unwrap_or(block.insts.len() - 1)
}

/// The bindings whose values must still exist before each instruction of a block.
fn last_uses(
    cx: &Context<'_>,
    cfg: &Cfg,
    block: &BlockData<Op>,
    id: Block,
    assignments: &Assignments,
    Variables { forest, entering, .. }: &mut Variables,
) -> Vec<(usize, BindingId)> {
    let mut uses = Vec::new();
    let mut state = entering[id].draft(forest);
    let end = last_index(block);
    let mut assigned_at = FxHashMap::default();
    for &(index, action) in assignments.actions(id).iter().take_while(|&&(index, _)| index <= end) {
        let Action::Assign(part, binding) = action else { continue };
        // The old value may be overwritten by the instruction that makes the new one, unless that
        // is a call that destroys registers: a debugger can look at this frame while it runs.
        let destroys =
            |inst: &Inst| matches!(inst.op, Op::Call { .. }) && cx.module.target().has_registers;
        let is_after_call =
            index.checked_sub(1).is_none_or(|before| destroys(&block.insts[before]));
        for ended in assignments.overlapping(part).chain([part]) {
            uses.extend(
                BindingId::new(state.get(forest, ended))
                    .map(|old| (index - usize::from(!is_after_call), old)),
            );
            state.set(forest, ended, 0);
        }
        // A use here keeps the new value from being computed any later.
        uses.extend(binding.map(|new| (index, new)));
        assigned_at.insert(part, index);
        state.set(forest, part, binding.map_or(0, u32::from));
    }

    // What goes on to a later block is used there, or later still. What only goes round may not be.
    let state = state.snapshot(forest);
    let onward = || block.successors().filter(|&next| cfg.rank(next) > cfg.rank(id));
    let following: Vec<_> = match onward().next() {
        Some(next) => vec![entering[next]],
        None if block.edges.is_empty() => vec![SharedMap::default()],
        None => block.successors().map(|next| entering[next]).collect(),
    };
    let source = &cx.module.source;
    let scope_ends = LazyCell::new(|| scopes::ends(source, &block.insts));
    let last_shown = |part: Part| {
        let variable = assignments.variables[assignments.parts[part as usize].0 as usize];
        // Code with no site at all is shown in whatever scope comes before it.
        let scope = source.variables[variable.id].scope.filter(|_| !scope_ends.is_empty());
        let Some(id) = scope else { return end };
        let scope_end = scope_ends.get(&Instance { id, inlined_at: variable.inlined_at });
        scope_end.max(assigned_at.get(&part)).map_or(0, |&index| index.min(end))
    };
    for next in following {
        forest.differences(state, next, |part, ours, theirs| {
            if theirs == 0 && onward().all(|other| entering[other].get(forest, part) == 0) {
                uses.extend(BindingId::new(ours).map(|binding| (last_shown(part), binding)));
            }
        });
    }
    uses
}

/// Adds a `keep` of each value, which is in order of index, before the instruction at that index or,
/// if that is too early, just after its definition or the start of a pad.
fn insert_keeps(insts: &mut Vec<Inst>, uses: &[(usize, Value)]) {
    let mut uses = uses.iter().peekable();
    let mut kept = Vec::new();
    for (index, inst) in std::mem::take(insts).into_iter().enumerate() {
        kept.extend(
            std::iter::from_fn(|| uses.next_if(|&&(before, _)| before <= index))
                .map(|&(_, value)| value),
        );
        kept.sort_unstable();
        kept.dedup();
        let is_ready = |value| !inst.op.is_pad() && inst.result_values().all(|own| own != value);
        let ready = kept.extract_if(.., |&mut value| is_ready(value));
        insts.extend(ready.map(|value| Inst::consuming(Op::Keep, &[value], Provenance::default())));
        insts.push(inst);
    }
}

/// A record may name a value that is computed later or never, which no instruction there could use.
/// Its variable is lost instead.
fn forget_uncomputed(function: &mut Function, cfg: &Cfg) {
    let dominators = Dominators::new(cfg);
    // Each value's block, and the first index there at which it exists.
    let mut homes = function.value_map::<Option<(Block, usize)>>();
    for &id in cfg.order() {
        let (block, values) = (&mut function.blocks[id], &function.values);
        block.param_values().for_each(|param| homes[param] = Some((id, 0)));
        for (next, inst) in (1..).zip(&block.insts) {
            inst.result_values().for_each(|result| homes[result] = Some((id, next)));
        }
        let indices: Vec<_> = block.placed_records().map(|(index, _)| index).collect();
        for (index, record) in indices.into_iter().zip(&mut block.records) {
            let exists = |value| match homes[value] {
                Some((home, first)) if home == id => first <= index,
                Some((home, _)) => dominators.dominates(home, id),
                None => values.is_immediate(value),
            };
            let is_computed = record.operands().iter().all(|&value| exists(values.resolve(value)));
            if let (false, RecordKind::Assign(assignment) | RecordKind::Declare(assignment)) =
                (is_computed, &mut record.kind)
            {
                assignment.description = None;
            }
        }
    }
}
