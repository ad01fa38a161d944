//! Says whose an object's bytes are, where several variables lie in them.
//!
//! Given `b = a`, the optimiser deletes the copy and lets both variables have one slot, unless both
//! are read after one is changed. So `b` shows the value of `a` before the copy, and a change to
//! either shows in both. Nothing says where the copy was, or which variable the source changed,
//! except that an inlined function changes its own variable and not its caller's.

use std::iter::successors;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_source::{Instance, Program, ScopeId, SiteId, VariableId};

use super::pieces::Pieces;
use super::{Budget, Spent};

/// A bit for each of an object's variables.
pub type Variables = u64;

pub struct Sharers<'a> {
    source: &'a Program,
    /// Each with the pieces that it lies in.
    variables: Vec<(Instance<VariableId>, Pieces)>,
}

/// What an access means to the object's variables.
#[derive(Clone, Copy, Default)]
pub struct Handover {
    /// Those that now hold another's value, and those that no longer do.
    pub spoiled: Variables,
    pub restored: Variables,
    /// Those that hold another's value if this is the first store: their own was deleted.
    pub forestalled: Variables,
    /// The pieces that the source may have assigned already, even if no store is left of that.
    pub assigned: Pieces,
    /// The pieces whose old value is no variable's, since none of theirs is in scope.
    pub vacant: Pieces,
}

/// A variable that is in scope at a site.
struct Visible {
    bit: Variables,
    /// The number of inlined calls between the two.
    depth: usize,
    /// Its pieces, if the site is on a later line than its declaration.
    assigned: Pieces,
}

impl<'a> Sharers<'a> {
    pub fn new(source: &'a Program) -> Self {
        Sharers { source, variables: Vec::new() }
    }

    pub fn add(&mut self, variable: Instance<VariableId>, pieces: Pieces) {
        let has_room = self.variables.len() < Variables::BITS as usize;
        match self.variables.iter_mut().find(|(known, _)| *known == variable) {
            Some((_, known)) => *known |= pieces,
            None => self.variables.extend(has_room.then_some((variable, pieces))),
        }
    }

    /// The bit of each variable that can be shown at all. A local cannot if it may be the copy of one
    /// that is declared before it and is still in scope.
    pub fn bits(
        &self,
        budget: &mut Budget,
    ) -> Result<FxHashMap<Instance<VariableId>, Variables>, Spent> {
        let mut bits = FxHashMap::default();
        for (number, &(variable, pieces)) in self.variables.iter().enumerate() {
            let (own, mut is_copy) = (&self.source.variables[variable.id], false);
            for &(other, its) in self.variables.iter().filter(|_| own.argument.is_none()) {
                budget.spend(1)?;
                is_copy |= other != variable
                    && other.inlined_at == variable.inlined_at
                    && its & pieces != 0
                    && self.source.variables[other.id].declared.line <= own.declared.line
                    && self.is_in_scope(other.id, own.scope, budget)?;
            }
            bits.extend((!is_copy).then_some((variable, 1 << number)));
        }
        Ok(bits)
    }

    fn is_in_scope(
        &self,
        variable: VariableId,
        scope: Option<ScopeId>,
        budget: &mut Budget,
    ) -> Result<bool, Spent> {
        let own = self.source.variables[variable].scope;
        for scope in successors(scope, |&scope| self.source.scopes[scope].parent?.scope()) {
            budget.spend(1)?;
            if own.is_none_or(|own| own == scope) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The program would not read a variable that holds another's value.
    pub fn read(
        &self,
        pieces: Pieces,
        site: Option<SiteId>,
        budget: &mut Budget,
    ) -> Result<Handover, Spent> {
        let (_, visible) = self.at(pieces, site, budget)?;
        let restored = if let [only] = &visible[..] { only.bit } else { 0 };
        Ok(Handover { restored, ..Handover::default() })
    }

    /// A variable that is out of scope is over, or has yet to get its value.
    pub fn write(
        &self,
        pieces: Pieces,
        site: Option<SiteId>,
        budget: &mut Budget,
    ) -> Result<Handover, Spent> {
        let (all, visible) = self.at(pieces, site, budget)?;
        let assigned = visible.iter().fold(0, |all, it| all | it.assigned);
        // Merged instructions have no line, and only the scope around them both.
        let has_line = site.is_some_and(|site| self.source.sites[site].line != 0);
        if all.count_ones() < 2 {
            let vacant = if all != 0 && has_line && visible.is_empty() { pieces } else { 0 };
            return Ok(Handover { assigned, vacant, ..Handover::default() });
        }
        let forestalled = visible.iter().filter(|it| it.assigned != 0).map(|it| it.bit).sum();
        if !has_line {
            return Ok(Handover { spoiled: all, forestalled, assigned, ..Handover::default() });
        }
        let nearest = visible.iter().map(|it| it.depth).min();
        let mut innermost = visible.iter().filter(|it| Some(it.depth) == nearest);
        let owner = innermost.next().filter(|_| innermost.next().is_none()).map_or(0, |it| it.bit);
        let visible: Variables = visible.iter().map(|it| it.bit).sum();
        let (spoiled, restored) = (visible & !owner, all & !visible);
        Ok(Handover { spoiled, restored, forestalled, assigned, vacant: 0 })
    }

    /// The variables in some pieces, and those of them that are in scope.
    fn at(
        &self,
        pieces: Pieces,
        site: Option<SiteId>,
        budget: &mut Budget,
    ) -> Result<(Variables, SmallVec<[Visible; 2]>), Spent> {
        let (mut all, mut visible) = (0, SmallVec::new());
        let Program { sites, variables, .. } = self.source;
        for (number, &(variable, own)) in self.variables.iter().enumerate() {
            if own & pieces == 0 {
                continue;
            }
            all |= 1 << number;
            for (depth, site) in successors(site, |&site| sites[site].inlined_at).enumerate() {
                budget.spend(1)?;
                let site = &sites[site];
                if site.inlined_at == variable.inlined_at
                    && self.is_in_scope(variable.id, site.scope, budget)?
                {
                    let is_later = site.line > variables[variable.id].declared.line;
                    visible.push(Visible {
                        bit: 1 << number,
                        depth,
                        assigned: if is_later { own } else { 0 },
                    });
                }
            }
        }
        Ok((all, visible))
    }
}
