//! Value tracking, LLVM's instruction-referencing `LiveDebugValues`: finds where each variable is,
//! once, after the last pass that changes code. It is the same for both targets.
//!
//! `stops` gives each statement record an address, and `lines` makes the line table. Then:
//!
//! 1. `assignments` reads the records, and `names` follows each value that they name to the one
//!    that stands for it in the code.
//! 2. `variables` finds which assignment holds for each variable at the start of each block.
//! 3. `places` finds which values are in which places there, from the target's [`Trace`],
//!    which a `cursor` follows.
//! 4. `events` walks the code with both, and tells the history calculator where each variable
//!    moves to. `locate` describes one variable, recomputing what is no longer anywhere.
//!
//! Where those steps would outgrow the function's `budget`, its variables are unavailable.
//!
//! For `--stats` and `varloc explain`, the walk also keeps a `journal`. `ceiling` adds that up, and
//! `gaps` and `account` make of it the reason for each of a variable's gaps.
//!
//! Both flows keep only what is true on every path. That is why a loop can never show a value from
//! its previous round: the first time through, that value is nowhere yet.

mod account;
mod assignments;
mod budget;
mod calls;
mod ceiling;
mod cursor;
mod events;
mod exposure;
mod gaps;
mod journal;
mod keep;
mod lines;
mod locate;
mod name_sets;
mod names;
mod nops;
mod places;
mod scopes;
mod shared_map;
mod stops;
mod trace;
mod variables;
mod watchers;

use std::ops::Range;

use cranelift_entity::SecondaryMap;
pub use exposure::{Exposure, Stoppable};
pub use nops::choose_nops;
pub use trace::{Effect, Trace};
use varloc_emit::{FrameBase, FunctionDebug};

use self::budget::Budget;
use crate::analysis::Cfg;
use crate::generic;
use crate::ir::{Block, Function, Opcode, Place, SideEffect, Type};
use crate::pass::{Context, Pass};

/// What `-Og` adds. It comes while switches are whole and integers have their own widths.
pub const KEEP_VARIABLES: Pass<generic::Op> = Pass { name: "keep-variables", run: keep::run };

/// A finished function, as every step of tracking sees it.
struct Code<'a, Op> {
    cx: &'a Context<'a>,
    function: &'a Function<Op>,
    cfg: Cfg,
    trace: &'a Trace,
    /// The index in the trace of each block's first instruction.
    starts: SecondaryMap<Block, usize>,
    dwarf_register: fn(u8) -> u16,
    budget: Budget,
}

impl<Op: Opcode> Code<'_, Op> {
    fn bytes(&self, block: Block, index: usize) -> Range<u32> {
        self.trace.extent(self.starts[block] + index)
    }

    /// How many instructions of a block come before any stop. Branches may skip markers. In the entry
    /// it is those up to the last that builds the frame or stores a parameter, before any has a site.
    fn opening_length(&self, block: Block) -> usize {
        let insts = &self.function.blocks[block].insts;
        if block != self.function.entry() {
            return insts.iter().take_while(|inst| inst.op.is_marker()).count();
        }
        let unsourced = insts.iter().take_while(|inst| inst.from.site.is_none()).count();
        let is_preparation = |&index: &usize| {
            insts[index].op.side_effect() == SideEffect::Writes
                || self.trace.effects_of(index..index + 1).contains(&Effect::FrameBuilt)
        };
        (0..unsourced).rfind(is_preparation).map_or(0, |last| last + 1)
    }
}

pub struct Described {
    pub debug: FunctionDebug,
    /// Whether tracking gave up on some of the variables.
    pub is_partial: bool,
}

/// The lines and variables of a function whose code is final, if it has debug info.
pub fn describe<Op: Stoppable>(
    cx: &Context<'_>,
    function: &Function<Op>,
    trace: &Trace,
    dwarf_register: fn(u8) -> u16,
) -> Option<Described> {
    let mut debug = FunctionDebug::new(function.subprogram?);
    let (mut starts, mut count) = (function.block_map(), 0);
    for &block in &function.layout {
        starts[block] = count;
        count += function.blocks[block].insts.len();
    }
    let (cfg, budget) = (Cfg::new(function), Budget::new(function));
    let code = Code { cx, function, cfg, trace, starts, dwarf_register, budget };
    let stops = cx.timed("stops", || stops::place(&code));
    debug.rows = cx.timed("lines", || lines::rows(&code, &stops));
    debug.frame_base = Some(match function.frame.base.and_then(|base| base.place) {
        Some(Place::Local(local)) => FrameBase::Local(local),
        Some(Place::Register(register)) => FrameBase::Register(dwarf_register(register)),
        _ if cx.module.target().has_registers => FrameBase::Cfa,
        _ => FrameBase::StackPointer,
    });

    let mut names = names::Names::new(&function.values, Type::widened);
    let mut assignments = cx.timed("track-records", || {
        assignments::read(&cx.module.source, function, &code.cfg, &mut names, &stops, |_| true)
    });
    let walked = follow(&code, &mut names, &mut assignments);
    let is_partial = walked.is_none() || assignments.is_partial || function.has_untracked_variables;
    let Some(walked) = walked else {
        debug.calls = cx.module.target().has_registers.then(|| calls::without_arguments(&code));
        debug.variables = assignments.variables;
        return Some(Described { debug, is_partial });
    };
    if let Some(statistics) = cx.statistics {
        let lines = (&debug.rows[..], walked.end);
        ceiling::measure(
            statistics,
            &cx.module.source,
            debug.subprogram,
            &assignments,
            lines,
            &walked.changes,
        );
    }
    if let Some(inquiry) = cx.inquiry.filter(|inquiry| inquiry.concerns(cx.module, function)) {
        inquiry.answer(account::new(inquiry, &code, &debug, &assignments, &walked.changes));
    }
    debug.histories = walked.histories;
    debug.calls = cx.module.target().has_registers.then_some(walked.calls);
    debug.variables = assignments.variables;
    debug.labels = assignments.labels;
    Some(Described { debug, is_partial })
}

/// None if that would take more than the budget.
fn follow<Op: Opcode>(
    code: &Code<'_, Op>,
    names: &mut names::Names<'_>,
    assignments: &mut assignments::Assignments,
) -> Option<events::Walked> {
    let Code { cx, function, cfg, budget, .. } = code;
    let variables = cx
        .timed("track-variables", || variables::solve(function, cfg, budget, assignments, names))?;
    let arrivals = calls::prepare(code, names);
    let places = cx.timed("track-places", || places::solve(code, &variables.joins, names))?;
    cx.timed("track-events", || {
        events::walk(code, names, assignments, variables, &arrivals, places)
    })
}
