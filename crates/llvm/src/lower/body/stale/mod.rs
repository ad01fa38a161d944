//! Hides memory that the optimiser may have left out of date.
//!
//! The optimiser deletes a store that nothing will read, and delays one that nothing reads yet. Only
//! a `#dbg_assign` survives to say that the source assigned. So the bytes of a local object are sure
//! to be right only while some path will still read them.
//!
//! ```text
//!   #dbg_declare(%p, p)       p at %p
//!   %a = load %p              p.b at %p + 4       `p.a = 1` may have stood here
//!   %b = load %p + 4          p is unavailable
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

use cranelift_entity::{PrimaryMap, entity_impl};
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Builder, Function, Op};
use varloc_mir::ir::{Block, Module, Position, RecordKind, Slot, Value};
use varloc_source::{Instance, Program, ScopeId, ScopeKind, Unit, VariableId};

use crate::lower::attributes::ValueAttributes;
use crate::lower::effects::{Access, Effects};
use crate::lower::function_attributes::FunctionAttributes;
use crate::model::Ty;
use accesses::Object;
use pointers::Pointers;
use rewrite::Rewriter;
use shape::Shapes;
use timeline::Timeline;

/// What only the IR tells, noted while it is read. Each list is in order of position.
#[derive(Default)]
pub struct Evidence {
    is_unoptimised: bool,
    /// The parameters whose memory nobody reads after the function returns.
    owned: Vec<Value>,
    /// The addresses of the objects that are allocated as one scalar.
    scalars: Vec<Value>,
    /// Each pointer that a call takes, by its index among the instruction's arguments.
    arguments: Vec<((Position, usize), Access)>,
    /// The calls that may read any memory whose address has escaped.
    readers: Vec<Position>,
    /// The instructions with `!noalias`. An inlined function promised that they leave some memory alone.
    restricted: Vec<Position>,
    lifetime_markers: Vec<(Block, Position, Value)>,
}

impl Evidence {
    pub fn new(function: &FunctionAttributes) -> Self {
        Evidence { is_unoptimised: function.is_unoptimised, ..Evidence::default() }
    }

    pub fn parameter(&mut self, scalars: &[Value], attributes: &ValueAttributes) {
        if attributes.copied.is_some() || attributes.access.is_consumed {
            self.owned.extend(scalars.first());
        }
    }

    pub fn allocate(&mut self, address: Value, ty: Ty) {
        self.scalars.extend(matches!(ty, Ty::Scalar(_)).then_some(address));
    }

    /// Notes that the call being built takes a pointer as its scalar number `index`, from 1.
    pub fn pass(&mut self, b: &Builder, index: usize, access: Access) {
        self.arguments.extend(b.from.position.map(|position| ((position, index), access)));
    }

    /// Notes the effects of the call being built.
    pub fn call(&mut self, b: &Builder, effects: Effects) {
        self.readers.extend(b.from.position.filter(|_| !effects.never_reads_elsewhere));
    }

    pub fn restrict(&mut self, position: Position) {
        self.restricted.push(position);
    }

    /// Notes that the lifetime of the object at `address` starts or ends.
    pub fn mark_lifetime(&mut self, b: &Builder, address: Value) {
        self.lifetime_markers.extend(b.from.position.map(|position| (b.block, position, address)));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ObjectId(u32);
entity_impl!(ObjectId);

/// What the `#dbg_assign`s of a variable show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Marks {
    Plain,
    /// A copy to the variable is gone. An earlier call may now write the variable in its place.
    LostCopy,
}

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
    /// None if the function's memory is exact.
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        evidence: &Evidence,
        module: &'a Module,
    ) -> Option<Self> {
        if evidence.is_unoptimised || !may_lack_stores(function, &module.source) {
            return None;
        }
        let mut survey = Survey {
            source: &module.source,
            pointers: Pointers::default(),
            objects: PrimaryMap::new(),
            readers: Vec::new(),
            returns: Vec::new(),
            shapes: Shapes::new(&module.source),
        };
        survey.find_objects(function, evidence);
        if survey.objects.is_empty() {
            return Some(survey);
        }
        survey.follow_pointers(function, cfg);
        survey.note_aliases(function);
        survey.list_accesses(function, cfg, evidence, module);
        (!survey.is_unoptimised(function)).then_some(survey)
    }

    /// The optimiser's first act is to take variables out of memory, and to give them values.
    fn is_unoptimised(&self, function: &Function) -> bool {
        let mut records = function.blocks.values().flat_map(|block| &block.records);
        self.objects.values().any(Object::is_promotable_variable)
            && !records.any(|record| matches!(record.kind, RecordKind::Assign(_)))
    }

    /// Whether its `#dbg_assign`s say all about a variable in these slots.
    ///
    /// The front end marks only stores that name the variable, at a fixed offset. The inliner marks
    /// only those that the callee still has. Any other may have been deleted without a trace.
    pub fn trusts_marks(
        &mut self,
        variable: Instance<VariableId>,
        slots: &[Slot],
        marks: Marks,
    ) -> bool {
        let mut is_complete =
            marks == Marks::Plain && self.shapes.of_variable(variable.id).arrays.is_empty();
        for &slot in slots {
            let object = &mut self.objects[pointers::object_of(slot)];
            object.marks = object.marks.max(Some(marks));
            is_complete &= !object.is_aliased && object.writers.are_all_in(variable.inlined_at);
        }
        is_complete
    }

    /// Changes the records so that they show only memory that can be trusted.
    pub fn hide(mut self, function: &mut Function, cfg: &Cfg) {
        claims::hide_copies_of_constants(function, self.source);
        if self.objects.is_empty() {
            return;
        }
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

/// `clang -Og`, which is known by its `llvm.fake.use`, does not delete dead stores.
fn may_lack_stores(function: &Function, source: &Program) -> bool {
    unit_of(source, function.subprogram).is_some_and(|unit| unit.is_optimised)
        && !function.insts().any(|inst| inst.op == Op::Keep)
}

fn unit_of(source: &Program, subprogram: Option<ScopeId>) -> Option<&Unit> {
    let ScopeKind::Subprogram(subprogram) = &source.scopes[subprogram?].kind else { return None };
    let ScopeKind::Unit(unit) = &source.scopes[subprogram.unit?].kind else { return None };
    Some(unit)
}
