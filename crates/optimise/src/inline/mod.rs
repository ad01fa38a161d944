//! `inline`: replaces calls with the bodies of callees that are already optimised.
//!
//! It needs no unreachable block. Each inlined call gets sites of its own, so a debugger sees a frame
//! with its parameters and statements. Functions are done in parallel, yet sites are numbered for the
//! whole module: so [`Plan::new`] first counts the new sites, and [`Plan::apply`] is told where they start.
//!
//! ```text
//! %r = call @twice, %a at 9          #assign !x inlined=!9 = %a
//!                              =>    #statement at 2 in=!twice inlined=!9
//!                                    %r = add %a, %a at 2 in=!twice inlined=!9
//! ```

mod activations;
mod callee;
mod exceptions;
mod order;
mod policy;
mod sites;
mod splice;

pub use callee::{Callee, Callees, Nesting};
pub use order::Order;
pub use policy::{Round, is_worth_exporting};
use varloc_mir::generic::Function;
use varloc_source::{Site, SiteId};

use self::activations::Activations;
use self::exceptions::Pads;
use self::policy::Choice;
use self::sites::Sites;
use crate::pass::Context;

/// Tracking follows a variable to the end of a block at least. Where more calls than this are inlined, as
/// in a table's initialiser, records end their variables so that those don't pile up.
const CROWD: usize = 64;

/// The calls of one function that are to be inlined.
pub struct Plan<'a> {
    /// Those of one block are together and in order.
    choices: Vec<Choice<'a>>,
    has_debug_info: bool,
}

impl<'a> Plan<'a> {
    pub fn new(
        cx: &Context<'_>,
        callees: &'a Callees,
        caller: &Function,
        nesting: &mut Nesting,
        round: Round<'_>,
    ) -> Self {
        let choices = policy::choose(cx, callees, caller, nesting, round);
        Plan { choices, has_debug_info: caller.subprogram.is_some() }
    }

    pub fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    /// How many sites [`apply`](Self::apply) returns.
    pub fn site_count(&self, cx: &Context<'_>) -> usize {
        let choices = self.choices.iter().filter(|_| self.has_debug_info);
        choices.map(|choice| Sites::count(cx, choice.callee)).sum()
    }

    /// Returns the new sites, which must be added to the module's so that the first is `first`.
    pub fn apply(self, cx: &Context<'_>, caller: &mut Function, first: SiteId) -> Vec<Site> {
        let (mut added, mut pads) = (Vec::with_capacity(self.site_count(cx)), Pads::default());
        cx.count("inlined calls", self.choices.len());
        // In the order that they were admitted in, which gives the types their numbers.
        self.choices
            .iter()
            .for_each(|it| exceptions::add_types(&mut caller.exceptions, &it.callee.function));
        let mut activations = Activations::new(&caller.frame);
        // From the end, so that cutting a block leaves the earlier calls where they are.
        for &Choice { block, index, callee } in self.choices.iter().rev() {
            let call = caller.blocks[block].insts[index].from.site.expand();
            let sites = Sites::new(cx, caller, call, callee, first, &mut added);
            let first_slot = caller.frame.slots.len();
            let rest =
                splice::inline(cx, caller, (block, index), &callee.function, &sites, &mut pads);
            if self.choices.len() > CROWD {
                caller.blocks[rest].records.splice(..0, sites.endings(&callee.function));
            }
            activations.add(&mut caller.frame, first_slot);
        }
        pads.join_resumes(caller);
        caller.apply_replacements();
        added
    }
}
