//! For `varloc explain`: why some variables of a function are missing, in terms that can be matched
//! with its DWARF. Where the variables *are* is for the DWARF to say.

use std::collections::BTreeMap;
use std::iter::successors;

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_emit::FunctionDebug;
use varloc_source::{Instance, Parent, Program, ScopeId, ScopeKind, VariableId};

use super::Code;
use super::assignments::{Assignments, Part};
use super::gaps::{self, Verdict};
use super::journal::Change;
use super::scopes::{enclosing, scope_of};
use crate::ir::Opcode;
use crate::pass::Availability;
use crate::pass::{Account, Cause, Gap, History, Identity, Inquiry, Loss, Lost};

pub(super) fn new<Op: Opcode>(
    inquiry: &Inquiry,
    code: &Code<'_, Op>,
    debug: &FunctionDebug,
    assignments: &Assignments,
    changes: &[Change],
) -> Account {
    let source = &code.cx.module.source;
    let mut changes_of = vec![Vec::new(); assignments.parts.len()];
    changes.iter().for_each(|&change| changes_of[change.part as usize].push(change));
    let parts_of: FxHashMap<_, _> =
        assignments.variables.iter().zip(&assignments.siblings).collect();

    let gaps = |variable: Instance<VariableId>| {
        let parts = parts_of.get(&variable).map_or(&[][..], |parts| parts);
        let mut changes = parts.iter().flat_map(|&part| &changes_of[part as usize]);
        if changes.all(|change| change.state == Availability::NotInIr) {
            return vec![(0, Cause::NeverAssigned.into())];
        }
        let size = source.variables[variable.id].ty.and_then(|ty| source.size_in_bits(ty));
        let verdicts = parts
            .iter()
            .map(|&part| part as usize)
            .map(|part| gaps::verdicts(code, assignments.last_ranks[part], &changes_of[part]));
        combine(assignments, parts, size, verdicts)
    };
    let losses = losses(inquiry, code);
    let mut passes = FxHashMap::<VariableId, Vec<&str>>::default();
    for loss in &losses {
        if let Lost::Variable(variable) = loss.what {
            let known = passes.entry(variable).or_default();
            known.extend(Some(loss.pass).filter(|pass| !known.contains(pass)));
        }
    }
    let variables =
        entries(source, debug, assignments).into_iter().filter_map(|(variable, scope_start)| {
            let declared = &source.variables[variable.id];
            let calls = successors(variable.inlined_at, |&call| source.sites[call].inlined_at);
            let identity = Identity {
                name: declared.name.clone(),
                line: declared.declared.line.into(),
                inline_depth: calls.count(),
                scope_start: scope_start.into(),
            };
            inquiry.asks_about(&identity).then(|| {
                let passes = passes.get(&variable.id).cloned().unwrap_or_default();
                (identity, History { gaps: gaps(variable), passes })
            })
        });
    Account { variables: variables.collect(), lines: lines(code, &losses) }
}

/// What the optimiser took from the function, and from those that are inlined in it.
fn losses<Op: Opcode>(inquiry: &Inquiry, code: &Code<'_, Op>) -> Vec<Loss> {
    let source = &code.cx.module.source;
    let sites = code.function.insts().filter_map(|inst| inst.from.site.expand());
    let sites =
        sites.flat_map(|site| successors(Some(site), |&site| source.sites[site].inlined_at));
    let outer = |&scope: &ScopeId| source.scopes[scope].parent.and_then(Parent::scope);
    let scopes = sites.flat_map(|site| successors(source.sites[site].scope, outer));
    let hosts = scopes.chain(code.function.subprogram).collect();
    inquiry.losses_in(&hosts)
}

/// See [`Account::lines`].
fn lines<Op: Opcode>(code: &Code<'_, Op>, losses: &[Loss]) -> BTreeMap<u32, Option<&'static str>> {
    let (function, source) = (code.function, &code.cx.module.source);
    let file_of = |scope: Option<ScopeId>| scope.and_then(|it| source.scopes[it].declared.file);
    let own = file_of(function.subprogram);
    let removed = losses.iter().filter_map(|loss| match loss.what {
        Lost::Line(file, line) if file == own => Some((line, Some(loss.pass))),
        _ => None,
    });
    let records = function.layout.iter().flat_map(|&block| &function.blocks[block].records);
    let left = records.filter_map(|record| Some(source.sites[record.site()?]));
    removed.chain(left.filter(|it| file_of(it.scope) == own).map(|it| (it.line, None))).collect()
}

/// Each variable whose scope has code, with the offset at which that starts. A scope's variables come
/// before those of the scopes inside it.
fn entries(
    source: &Program,
    debug: &FunctionDebug,
    assignments: &Assignments,
) -> Vec<(Instance<VariableId>, u32)> {
    let mut declared = FxHashMap::<ScopeId, Vec<VariableId>>::default();
    let is_included = |scope: &ScopeId| source.scopes[*scope].kind == ScopeKind::Included;
    let outer = |&scope: &ScopeId| source.scopes[scope].parent.and_then(Parent::scope);
    for (id, variable) in &source.variables {
        if let Some(host) = successors(variable.scope, outer).find(|scope| !is_included(scope)) {
            declared.entry(host).or_default().push(id);
        }
    }
    // A variable that no function declares belongs to the call that gives it a value.
    let mut homeless = FxHashMap::<_, Vec<VariableId>>::default();
    for &Instance { id, inlined_at } in &assignments.variables {
        if source.variables[id].scope.and_then(|scope| source.subprogram_of(scope)).is_none() {
            homeless.entry(inlined_at).or_default().push(id);
        }
    }

    let rows = debug.rows.iter().filter_map(|row| Some((scope_of(source, row.site?)?, row.offset)));
    let (mut entries, mut seen) = (Vec::new(), FxHashSet::default());
    for (scope, offset) in [(debug.subprogram.into(), 0)].into_iter().chain(rows) {
        let around = successors(Some(scope), |&scope| enclosing(source, scope));
        let opened: Vec<_> = around.take_while(|&scope| seen.insert(scope)).collect();
        for Instance { id, inlined_at } in opened.into_iter().rev() {
            let mut own = declared.get(&id).cloned().unwrap_or_default();
            own.sort_by_key(|&id| source.variables[id].argument.unwrap_or(u32::MAX));
            own.extend(homeless.remove(&inlined_at).unwrap_or_default());
            entries.extend(own.into_iter().map(|id| (Instance { id, inlined_at }, offset)));
        }
    }
    entries
}

/// The gaps of a variable of `size` bits, from the verdicts on each of its parts.
fn combine(
    assignments: &Assignments,
    parts: &[Part],
    size: Option<u64>,
    verdicts: impl Iterator<Item = Vec<(u32, Verdict)>>,
) -> Vec<(u32, Gap)> {
    let numbered = verdicts.enumerate().flat_map(|(index, verdicts)| {
        verdicts.into_iter().map(move |(address, verdict)| (address, index, verdict))
    });
    let mut numbered: Vec<_> = numbered.collect();
    numbered.sort_by_key(|&(address, ..)| address);

    let mut current: Vec<Verdict> = vec![Err(Cause::NotYetAssigned.into()); parts.len()];
    let whole = |changes: &[(u32, usize, Verdict)]| {
        changes.iter().for_each(|&(_, index, verdict)| current[index] = verdict);
        let worst = current.iter().filter_map(|verdict| verdict.err()).max_by_key(|gap| gap.cause);
        let located = parts.iter().zip(&current).filter(|(_, verdict)| verdict.is_ok());
        let fragments = located.map(|(&part, _)| assignments.parts[part as usize].1);
        let bits: Option<u64> = fragments.map(|fragment| Some(u64::from(fragment?.size))).sum();
        let gap = match worst {
            Some(gap) if bits == Some(0) || !gap.cause.is_in_ir() => gap,
            _ if bits.zip(size).is_some_and(|(bits, size)| bits < size) => {
                Cause::MissingPieces.into()
            }
            _ => Cause::Inexpressible.into(),
        };
        (changes[0].0, gap)
    };
    numbered.chunk_by(|a, b| a.0 == b.0).map(whole).collect()
}
