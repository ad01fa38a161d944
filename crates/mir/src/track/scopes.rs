//! How far through a function each scope reaches, so that variables are dropped once it is over.

use rustc_hash::FxHashMap;
use varloc_source::{Instance, Parent, Program, ScopeId, ScopeKind, SiteId, VariableId};

use crate::analysis::Cfg;
use crate::ir::{Block, Function};

pub struct Scopes<'a> {
    source: &'a Program,
    /// The rank of the last block that has an instruction in each scope or in one inside it, or that
    /// is in a loop that starts there.
    last_ranks: FxHashMap<Instance<ScopeId>, u32>,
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

/// For each scope, the rank of the first of `blocks` with an instruction in it or in one inside it.
fn first_met<'b, Op>(
    source: &Program,
    function: &Function<Op>,
    cfg: &Cfg,
    blocks: impl Iterator<Item = &'b Block>,
) -> FxHashMap<Instance<ScopeId>, u32> {
    let mut ranks = FxHashMap::default();
    let mut previous = None;
    for &block in blocks {
        for site in function.blocks[block].insts.iter().filter_map(|inst| inst.from.site.expand()) {
            let mut next = scope_of(source, site);
            if std::mem::replace(&mut previous, next) == next {
                continue;
            }
            while let Some(scope) = next.filter(|scope| !ranks.contains_key(scope)) {
                ranks.insert(scope, cfg.rank(block));
                next = enclosing(source, scope);
            }
        }
    }
    ranks
}

impl<'a> Scopes<'a> {
    pub fn new<Op>(source: &'a Program, function: &Function<Op>, cfg: &Cfg) -> Self {
        let mut last_ranks = first_met(source, function, cfg, cfg.order().iter().rev());
        // The ranks at which each loop starts and ends. Its way back may have no code of the scope.
        let extent = |&header: &Block| {
            let end = cfg.rank(*cfg.predecessors(header).last()?);
            (end > cfg.rank(header)).then_some((cfg.rank(header), end))
        };
        let loops: Vec<(u32, u32)> = cfg.order().iter().filter_map(extent).collect();
        if !loops.is_empty() {
            for (scope, first) in first_met(source, function, cfg, cfg.order().iter()) {
                let last = last_ranks.entry(scope).or_default();
                let inside = &loops[loops.partition_point(|&(start, _)| start < first)..];
                let ends =
                    inside.iter().take_while(|&&(start, _)| start <= *last).map(|&(_, end)| end);
                *last = ends.fold(*last, u32::max);
            }
        }
        Scopes { source, last_ranks }
    }

    /// The rank of the last block in which a debugger might show `variable`.
    pub fn last_rank(&self, variable: Instance<VariableId>) -> u32 {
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
