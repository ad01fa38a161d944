//! `hide-stale-memory`: hides memory that LLVM's optimiser may have left out of date.
//!
//! It needs the attribute `stale-memory`, which it removes, and `track-assignments` to have run. It
//! changes only records, and leaves none that shows bytes which may differ from the source's.
//!
//! The optimiser deletes a store that nothing will read, and delays one that nothing reads yet. Only
//! a `#dbg_assign` survives to say that the source assigned. So the bytes of a local object are sure
//! to be right only while some path will still read them.
//!
//! ```text
//! #declare !p at %p            #declare !p at %p
//! %a = load %p                 %a = load %p
//!                        =>    #assign !p lost                  `p.a = 1` may have stood here
//!                              #assign !p.b at %p + 4
//! %b = load %p + 4             %b = load %p + 4
//!                              #assign !p lost
//! ```
//!
//! 1. `pointers` finds the object that each address leads into.
//! 2. `accesses` and `calls` list what the code does to each object.
//! 3. `claims` finds the records that rely on an object's bytes, once `scalars` has corrected some.
//!    `shape` says which bytes.
//! 4. `timeline` finds where those bytes can be trusted, from `events` on the object's `pieces`.
//!    `sharing` says which variable they belong to.
//! 5. `rewrite` ends each claim where the trust ends, and restates it where the trust returns.
//!    `view` words those records.
//!
//! A read counts only if the optimiser, too, had to assume it. A write counts if it may have.

mod accesses;
mod calls;
mod claims;
mod events;
mod pieces;
mod pointers;
mod rewrite;
mod scalars;
mod shape;
mod sharing;
mod timeline;
mod view;
mod work_list;

use cranelift_entity::{PrimaryMap, entity_impl};
use varloc_source::{Instance, Program, ScopeId, ScopeKind, Unit, VariableId};

use crate::Result;
use crate::analysis::Cfg;
use crate::generic::Function;
use crate::ir::{Attribute, Module, RecordKind, Slot};
use crate::pass::Context;
use accesses::Object;
use pointers::Pointers;
use rewrite::Rewriter;
use shape::Shapes;
pub use shape::bits;
use timeline::Timeline;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if !function.take_attribute(Attribute::MayLackStores) {
        return Ok(());
    }
    let mut survey = Survey::of_objects(function, cx.module);
    if survey.objects.is_empty() {
        claims::hide_copies_of_constants(function, survey.source);
        return Ok(());
    }
    function.renumber_positions();
    let cfg = Cfg::new(function);
    survey.follow(function, &cfg, cx.module);
    if !survey.is_unoptimised(function) {
        claims::hide_copies_of_constants(function, survey.source);
        survey.hide(function, &cfg);
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ObjectId(u32);
entity_impl!(ObjectId);

/// The rank of a block, and the position of one of its instructions or else 0 for its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Time {
    rank: u32,
    position: u32,
}

/// The steps that are left for one function. It keeps the time from growing as objects times blocks.
struct Budget(usize);

/// The budget is used up.
struct Spent;

impl Budget {
    fn spend(&mut self, steps: usize) -> Result<(), Spent> {
        let left = self.0.checked_sub(steps);
        self.0 = left.unwrap_or(0);
        left.map(drop).ok_or(Spent)
    }
}

/// What an optimised function does to the memory of its variables.
pub struct Survey<'a> {
    source: &'a Program,
    pointers: Pointers,
    objects: PrimaryMap<ObjectId, Object>,
    /// The calls that the optimiser takes to read every object whose address has escaped.
    readers: Vec<Time>,
    returns: Vec<Time>,
    shapes: Shapes<'a>,
}

impl<'a> Survey<'a> {
    pub fn new(function: &Function, cfg: &Cfg, module: &'a Module) -> Self {
        let mut survey = Survey::of_objects(function, module);
        survey.follow(function, cfg, module);
        survey
    }

    /// Lists the objects, but not yet what happens to them.
    fn of_objects(function: &Function, module: &'a Module) -> Self {
        let mut survey = Survey {
            source: &module.source,
            pointers: Pointers::default(),
            objects: PrimaryMap::new(),
            readers: Vec::new(),
            returns: Vec::new(),
            shapes: Shapes::new(&module.source),
        };
        survey.find_objects(function);
        survey
    }

    fn follow(&mut self, function: &Function, cfg: &Cfg, module: &Module) {
        self.follow_pointers(function, cfg);
        self.note_aliases(function);
        self.list_accesses(function, cfg, module);
    }

    /// The optimiser's first act is to take variables out of memory, and to give them values.
    fn is_unoptimised(&self, function: &Function) -> bool {
        let mut records = function.blocks.values().flat_map(|block| &block.records);
        self.objects.values().any(Object::is_promotable_variable)
            && self.objects.values().all(|object| object.marks.is_none())
            && !records.any(|record| matches!(record.kind, RecordKind::Assign(_)))
    }

    /// Whether its `#dbg_assign`s say all about a variable in these slots.
    ///
    /// The front end marks only stores that name the variable, at a fixed offset. The inliner marks
    /// only those that the callee still has. Any other may have been deleted without a trace.
    pub fn trusts_marks(&mut self, variable: Instance<VariableId>, slots: &[Slot]) -> bool {
        let mut objects = slots.iter().map(|&slot| &self.objects[pointers::object_of(slot)]);
        objects.all(|object| !object.is_aliased && object.writers.are_all_in(variable.inlined_at))
            && self.shapes.of_variable(variable.id).arrays.is_empty()
    }

    /// Changes the records so that they show only memory that can be trusted.
    fn hide(mut self, function: &mut Function, cfg: &Cfg) {
        self.prefer_memory(function);
        let claims = self.claims(function, cfg);
        if claims.is_empty() {
            return;
        }
        let mut budget = Budget((1 << 22) + 256 * function.inst_count());
        let mut rewriter = Rewriter::new(function, cfg, self.source, &claims);
        for claims in claims.chunk_by(|a, b| a.object == b.object) {
            let timeline = Timeline::new(&self, claims, rewriter.function(), cfg, &mut budget);
            for claim in claims {
                match &timeline {
                    Ok(timeline) => rewriter.follow(claim, timeline, &mut budget),
                    Err(Spent) => rewriter.give_up(claim),
                }
            }
        }
        rewriter.finish();
    }
}

fn unit_of(source: &Program, subprogram: Option<ScopeId>) -> Option<&Unit> {
    let ScopeKind::Subprogram(subprogram) = &source.scopes[subprogram?].kind else { return None };
    let ScopeKind::Unit(unit) = &source.scopes[subprogram.unit?].kind else { return None };
    Some(unit)
}
