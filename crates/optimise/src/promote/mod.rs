//! `promote-locals`: takes locals out of memory, member by member.
//!
//! It needs no unreachable block. It takes each slot whose address the code uses only to access
//! fixed offsets. Every store to one leaves a record, and a pointer to one becomes unavailable. At
//! `-Og`, a slot that a kept variable points to is still written, though no longer loaded from.
//!
//! ```text
//! #declare !p at &p
//! store i32 &p, %a             #assign !p fragment=(0, 32) = %a
//! store i32 &p+4, 7      =>    #assign !p fragment=(32, 32) = 7
//! %y = load i32 &p+4
//! return %y                    return 7
//! ```

mod access;
mod bytes;
mod pieces;
mod residents;
mod rewrite;
mod unread;

use cranelift_entity::EntityRef;
use varloc_mir::analysis::{Accesses, Cfg, Dominators, Join};
use varloc_mir::generic::{Boundary, Function};
use varloc_mir::ir::Block;

use self::access::{Access, Survey};
use self::pieces::Pieces;
use self::residents::Residents;
use crate::pass::Context;

/// Promoting a pointer may free the slot that it points to, so there is a round for each such step.
const MAX_ROUNDS: usize = 5;

/// The steps that placing parameters may take: so many for each access, and so many more.
const BUDGET: (usize, usize) = (64, 1 << 20);

pub fn run(cx: &Context<'_>, function: &mut Function) {
    if function.frame.slots.is_empty() {
        return;
    }
    unread::remove(cx, function);
    let cfg = Cfg::new(function);
    let mut tree = None;
    for _ in 0..MAX_ROUNDS {
        let survey = Survey::new(function, &cfg);
        if !survey.has_candidates(function) {
            return;
        }
        let mut residents = Residents::new(cx, function);
        let mut pieces = Pieces::new(function, &survey, &residents, cx.module.pointer().bytes());
        if pieces.is_empty() {
            return residents.evict(function, &pieces);
        }
        let tree = tree.get_or_insert_with(|| Dominators::new(&cfg));
        let wanted = pieces.count();
        let joins = joins(&survey, &residents, &mut pieces, &cfg, tree);
        residents.count_writes(&survey, tree);
        residents.evict(function, &pieces);
        rewrite::run(cx, function, tree, &pieces, &residents, &joins);
        // Another round would only spend the budget again.
        if pieces.count() < wanted {
            break;
        }
    }
    function.apply_replacements();
}

/// Where pieces need block parameters. The slots that would exceed the budget are left in memory.
fn joins(
    survey: &Survey,
    residents: &Residents,
    pieces: &mut Pieces,
    cfg: &Cfg,
    tree: &Dominators,
) -> Vec<(Block, Join)> {
    let mut accesses = Accesses::default();
    for &(block, access) in &survey.accesses {
        let (read, written) = match access {
            Access::Load(span, _) => (Some(span), None),
            Access::Store(span, _) | Access::Fill(span) => (None, Some(span)),
            Access::Copy { to, from } => (from, to),
            Access::Lifetime(span, Boundary::Start) => (None, Some(span)),
            // A kept variable must have its value to the end, even if it got none on some path.
            Access::Lifetime(span, Boundary::End) => {
                (residents.is_kept(span.slot).then_some(span), None)
            }
        };
        if let Access::Load(span, _) | Access::Store(span, _) = access
            && let Some(vector) = pieces.around(span)
        {
            accesses.read(vector, block);
            written.inspect(|_| accesses.define(vector, block));
            continue;
        }
        read.iter().flat_map(|&it| pieces.within(it)).for_each(|it| accesses.read(it, block));
        written.iter().flat_map(|&it| pieces.within(it)).for_each(|it| accesses.define(it, block));
    }
    let budget = BUDGET.0 * survey.accesses.len() + BUDGET.1;
    let mut joins = accesses.live_joins(pieces.count(), cfg, tree, budget);
    pieces.truncate(joins.complete);
    joins.found.retain(|(_, join)| join.variable.index() < pieces.count());
    joins.found
}
