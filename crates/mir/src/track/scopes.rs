//! How far through a function each scope reaches, so that variables are dropped once it is over.

use std::iter::successors;

use rustc_hash::FxHashMap;
use varloc_source::{Instance, Parent, Program, ScopeId, ScopeKind, SiteId, VariableId};

use crate::analysis::Cfg;
use crate::ir::{BlockData, Function, Inst, Record};

/// How many loops around a scope are looked at. Inside more, its variables are followed to the end.
const MAX_LOOPS: usize = 64;

pub struct Scopes<'a> {
    source: &'a Program,
    /// The rank of the last block that has an instruction or a statement in each scope, or inside it.
    last_ranks: FxHashMap<Instance<ScopeId>, u32>,
    /// In order of their starts.
    loops: Vec<Loop>,
}

/// The ranks at which a cycle starts and ends.
struct Loop {
    start: u32,
    end: u32,
    /// The index of the nearest one before it that ends later.
    outer: Option<usize>,
}

pub fn scope_of(source: &Program, site: SiteId) -> Option<Instance<ScopeId>> {
    let site = &source.sites[site];
    Some(Instance { id: site.scope?, inlined_at: site.inlined_at })
}

/// The block or function around a block, or the scope of the call around an inlined function.
pub fn enclosing(source: &Program, scope: Instance<ScopeId>) -> Option<Instance<ScopeId>> {
    match source.scopes[scope.id].parent {
        Some(Parent::Scope(id)) if is_block(source, scope.id) => Some(Instance { id, ..scope }),
        _ => scope_of(source, scope.inlined_at?),
    }
}

fn is_block(source: &Program, scope: ScopeId) -> bool {
    matches!(source.scopes[scope].kind, ScopeKind::Block | ScopeKind::Included)
}

/// For each scope that has any of `insts`, the index after its last.
pub fn ends<Op>(source: &Program, insts: &[Inst<Op>]) -> FxHashMap<Instance<ScopeId>, usize> {
    let end = |(index, inst): (usize, &Inst<Op>)| Some((inst.from.site.expand()?, index + 1));
    first_labels(source, insts.iter().enumerate().rev().filter_map(end))
}

fn last_ranks<Op>(
    source: &Program,
    function: &Function<Op>,
    cfg: &Cfg,
) -> FxHashMap<Instance<ScopeId>, u32> {
    let sites = cfg.order().iter().rev().flat_map(|&block| {
        let BlockData { insts, records, .. } = &function.blocks[block];
        let of_insts = insts.iter().filter_map(|inst| inst.from.site.expand());
        let sites = of_insts.chain(records.iter().filter_map(Record::site));
        sites.map(move |site| (site, cfg.rank(block)))
    });
    first_labels(source, sites)
}

/// Gives each scope the label of the first site that is in it, or in a scope inside it.
fn first_labels<T: Copy>(
    source: &Program,
    sites: impl Iterator<Item = (SiteId, T)>,
) -> FxHashMap<Instance<ScopeId>, T> {
    let (mut labels, mut previous) = (FxHashMap::default(), None);
    sites.for_each(|(site, label)| {
        let mut next = scope_of(source, site);
        if std::mem::replace(&mut previous, next) != next {
            while let Some(scope) = next.filter(|scope| !labels.contains_key(scope)) {
                labels.insert(scope, label);
                next = enclosing(source, scope);
            }
        }
    });
    labels
}

impl<'a> Scopes<'a> {
    pub fn new<Op>(source: &'a Program, function: &Function<Op>, cfg: &Cfg) -> Self {
        let mut loops = Vec::<Loop>::new();
        for (start, &header) in (0..).zip(cfg.order()) {
            let end = cfg.backward_predecessors(header).next().map_or(0, |source| cfg.rank(source));
            if end > start {
                let mut around = successors(loops.len().checked_sub(1), |&it| loops[it].outer);
                let outer = around.find(|&it| loops[it].end > end);
                loops.push(Loop { start, end, outer });
            }
        }
        Scopes { source, last_ranks: last_ranks(source, function, cfg), loops }
    }

    /// The rank of the last block through which `variable` must be followed, given that of the first
    /// that assigns it. A loop that starts after that brings its value round to its scope again.
    pub fn last_rank(&self, variable: Instance<VariableId>, first: u32) -> u32 {
        let last = self.last_shown(variable);
        let latest = self.loops.partition_point(|it| it.start <= last).checked_sub(1);
        let around = successors(latest, |&it| self.loops[it].outer).map(|it| &self.loops[it]);
        let mut around = around.take_while(|it| it.start >= first).fuse();
        let last = around.by_ref().take(MAX_LOOPS).fold(last, |last, it| last.max(it.end));
        if around.next().is_some() { u32::MAX } else { last }
    }

    /// The rank of the last block in which a debugger might show `variable`.
    fn last_shown(&self, variable: Instance<VariableId>) -> u32 {
        let mut scope = self.source.variables[variable.id].scope;
        while let Some(id) = scope {
            if let Some(&rank) =
                self.last_ranks.get(&Instance { id, inlined_at: variable.inlined_at })
            {
                let is_whole_function = variable.inlined_at.is_none() && !is_block(self.source, id);
                return if is_whole_function { u32::MAX } else { rank };
            }
            // The variables of a block with no code of its own are shown in the scope around it.
            scope = self.source.scopes[id]
                .parent
                .and_then(Parent::scope)
                .filter(|_| is_block(self.source, id));
        }
        if variable.inlined_at.is_none() { u32::MAX } else { 0 }
    }
}
