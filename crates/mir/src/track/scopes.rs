//! How far through a function each scope reaches, so that variables are dropped once it is over.

use rustc_hash::FxHashMap;
use varloc_source::{Instance, Parent, Program, ScopeId, ScopeKind, SiteId, VariableId};

use crate::analysis::Cfg;
use crate::ir::Function;

pub struct Scopes<'a> {
    source: &'a Program,
    /// The rank of the last block with an instruction in each scope, or in one inside it.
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

impl<'a> Scopes<'a> {
    pub fn new<Op>(source: &'a Program, function: &Function<Op>, cfg: &Cfg) -> Self {
        let mut scopes = Scopes { source, last_ranks: FxHashMap::default() };
        let mut previous = None;
        for &block in cfg.order().iter().rev() {
            for site in
                function.blocks[block].insts.iter().filter_map(|inst| inst.from.site.expand())
            {
                let mut next = scope_of(source, site);
                if std::mem::replace(&mut previous, next) == next {
                    continue;
                }
                while let Some(scope) = next.filter(|scope| !scopes.last_ranks.contains_key(scope))
                {
                    scopes.last_ranks.insert(scope, cfg.rank(block));
                    next = enclosing(source, scope);
                }
            }
        }
        scopes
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
