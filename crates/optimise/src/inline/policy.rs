//! Which calls are inlined. Sizes are in units of [`cost`], about one instruction each.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use varloc_mir::analysis::{Cfg, Line, Loops};
use varloc_mir::generic::{CallKind, Function, Inst, Op};
use varloc_mir::ir::{Attribute, Block, Immediate, Parameter, Passing, Symbol, Traits};
use varloc_mir::prepare::is_protected;

use super::callee::{Callee, Callees, Fitness, Nesting, fitness};
use super::exceptions::Tables;
use crate::analysis::{Summary, cold_blocks, cost, direct_callee};
use crate::pass::{Context, is_optimisable};

/// How much larger than the call itself a callee may be.
const USUAL: u32 = 8;
const HINTED: u32 = 20;
const WHERE_COLD: u32 = 1;
const FOR_SIZE: u32 = 4;
/// What is added to that in a loop, for an argument that is a constant, and for the address of a
/// local, which may then leave memory.
const IN_LOOP: u32 = 30;
const FOR_CONSTANT: u32 = 4;
const FOR_LOCAL: u32 = 10;
/// From this many calls in one function, as in a table's initialiser, those outside loops count as for size.
const REPEATED: u32 = 6;
/// The size of a local function that only one call names, and that therefore moves.
const NAMED_ONCE: u32 = 600;
/// The largest caller that gets a second round for any reason but `always_inline`. Each round has it
/// optimised again.
const MAX_REVISITED: u32 = 200;

/// The most that inlining adds to a function: so many times its size, and so much more.
const GROWTH: (u32, u32) = (4, 4000);
/// The same for the bytes of its frame, which matter most in a recursion.
const FRAME_GROWTH: u32 = 1024;

/// The most calls that are inlined within one another, and the most in one callee. `always_inline`
/// may take four times as many.
const MAX_NESTING: Nesting = Nesting { depth: 48, calls: 2048 };

#[derive(Clone, Copy)]
pub enum Round<'a> {
    /// With the local functions that only one call names.
    First(&'a EntitySet<Symbol>),
    /// For the calls that optimising has made direct, or has given constants.
    Later,
}

pub struct Choice<'a> {
    pub block: Block,
    pub index: usize,
    pub callee: &'a Callee,
}

/// What the caller may still gain.
struct Room {
    size: u32,
    frame_bytes: u32,
}

pub fn choose<'a>(
    cx: &Context<'_>,
    callees: &'a Callees,
    caller: &Function,
    nesting: &mut Nesting,
    round: Round<'_>,
) -> Vec<Choice<'a>> {
    let (mut choices, mut size) = (Vec::new(), 0);
    for &block in caller.layout.iter().filter(|_| caller.has(Attribute::HasStatements)) {
        for (index, inst) in caller.blocks[block].insts.iter().enumerate() {
            size += cost(caller, inst);
            let callee = direct_callee(caller, inst).and_then(|symbol| callees.get(symbol));
            let callee = callee.filter(|callee| is_possible(cx, caller, inst, callee));
            choices.extend(callee.map(|callee| Choice { block, index, callee }));
        }
    }
    if matches!(round, Round::Later) && size > MAX_REVISITED {
        let must =
            |it: &Choice<'_>| it.callee.function.signature.traits.contains(Traits::ALWAYS_INLINE);
        choices.retain(must);
    }
    if choices.is_empty() {
        return choices;
    }
    let cfg = Cfg::new(caller);
    let (loops, is_cold) = (Loops::new(&cfg), cold_blocks(caller, &cfg));
    let mut room = Room { size: GROWTH.0 * size + GROWTH.1, frame_bytes: FRAME_GROWTH };
    let mut repeats = FxHashMap::<Symbol, u32>::default();
    choices.iter().for_each(|it| *repeats.entry(it.callee.function.symbol).or_default() += 1);
    let mut tables = Tables::new(caller);
    let is_optimised = is_optimisable(caller);
    choices.retain(|&Choice { block, index, callee }| {
        let (call, symbol) = (&caller.blocks[block].insts[index], callee.function.symbol);
        let summary = cx.summaries.get(symbol).expect("a possible callee has a summary");
        let traits = traits(caller, call) | callee.function.signature.traits;
        let is_wanted = traits.contains(Traits::ALWAYS_INLINE) && is_shallow(callee, 4) || {
            let moves = matches!(round, Round::First(once) if once.contains(symbol));
            let limit = match is_cold[block] || traits.contains(Traits::COLD) {
                true => WHERE_COLD,
                false if moves => NAMED_ONCE,
                false if repeats[&symbol] >= REPEATED && loops.depth(block) == 0 => FOR_SIZE,
                false => limit(caller, call, traits, loops.depth(block)),
            };
            is_optimised
                && suits(caller, callee)
                && !would_hide(cx, call, callee)
                && room.take(summary, cost(caller, call), limit)
        };
        let is_chosen = is_wanted && tables.admit(caller, block, call, &callee.function);
        if is_chosen {
            nesting.depth = nesting.depth.max(callee.nesting.depth + 1);
            nesting.calls = nesting.calls.saturating_add(callee.nesting.calls + 1);
        }
        is_chosen
    });
    choices
}

impl Room {
    /// Says whether a callee is within `limit` and fits, and if so counts it.
    fn take(&mut self, callee: &Summary, call: u32, limit: u32) -> bool {
        let growth = callee.size.saturating_sub(call);
        let fits = weight(callee) <= call + limit
            && growth <= self.size
            && callee.frame_bytes <= self.frame_bytes;
        if fits {
            self.size -= growth;
            self.frame_bytes -= callee.frame_bytes;
        }
        fits
    }
}

fn weight(callee: &Summary) -> u32 {
    callee.warm_size + (callee.size - callee.warm_size) / 3
}

/// Whether another module might well inline the function, if it had the body.
pub fn is_worth_exporting(function: &Function, summary: &Summary) -> bool {
    let is_hinted = function.signature.traits.contains(Traits::INLINE_HINT);
    weight(summary) <= IN_LOOP + if is_hinted { HINTED } else { USUAL }
        && fitness(function) == Fitness::Fit
}

fn limit(caller: &Function, call: &Inst, traits: Traits, loop_depth: u32) -> u32 {
    if caller.signature.traits.intersects(Traits::SMALL | Traits::SMALLEST | Traits::COLD) {
        return FOR_SIZE;
    }
    let gain = |arg| match caller.values.as_immediate(arg) {
        Some(Immediate::Slot { .. }) => FOR_LOCAL,
        Some(_) => FOR_CONSTANT,
        None => 0,
    };
    let base = if traits.contains(Traits::INLINE_HINT) { HINTED } else { USUAL };
    base + IN_LOOP * loop_depth.min(2) + call.arg_values().skip(1).map(gain).sum::<u32>()
}

fn traits(caller: &Function, call: &Inst) -> Traits {
    let Op::Call { signature, .. } = call.op else { return Traits::empty() };
    caller.signatures[signature].traits
}

/// Whether inlining would keep the program's meaning.
fn is_possible(cx: &Context<'_>, caller: &Function, call: &Inst, callee: &Callee) -> bool {
    let Op::Call { signature, kind } = call.op else { return false };
    let (called, defined) = (&caller.signatures[signature], &callee.function.signature);
    let shape = |it: &Parameter| (it.ty, matches!(it.passing, Passing::Copied { .. }));
    // An old-style call may not match the definition.
    let fixed = called.params.iter().take(defined.fixed.map_or(usize::MAX, |it| it as usize));
    callee.fitness != Fitness::Unfit
        && cx.summaries.get(callee.function.symbol).is_some()
        && !matches!(kind, CallKind::MustTail | CallKind::ReturnsTwice)
        && !called.traits.contains(Traits::NO_INLINE)
        && fixed.map(shape).eq(defined.params.iter().map(shape))
        && called.results.iter().map(shape).eq(defined.results.iter().map(shape))
}

/// Whether the callee can do without `always_inline`.
fn suits(caller: &Function, callee: &Callee) -> bool {
    let binding = Traits::NO_OPTIMISING
        | Traits::STRICT_FLOATS
        | Traits::NULL_IS_VALID
        | Traits::ASSUMES_NO_BUILTINS;
    // The code of each function follows one rule throughout.
    let rules = [Attribute::StrictAlign, Attribute::GeneralRegistersOnly];
    // The caller must have every unit that the callee has.
    let units = |it: &Function| [!it.has(Attribute::NoSimd), it.has(Attribute::HalfArithmetic)];
    callee.fitness == Fitness::Fit
        && rules.into_iter().all(|rule| caller.has(rule) == callee.function.has(rule))
        && units(caller).into_iter().zip(units(&callee.function)).all(|(has, needs)| has || !needs)
        && is_shallow(callee, 1)
        && (is_protected(caller) || !is_protected(&callee.function))
        && caller.signature.traits.contains(callee.function.signature.traits & binding)
}

/// Whether `-Og` keeps the callee, and the call has no line to show it under, as in a thunk.
fn would_hide(cx: &Context<'_>, call: &Inst, callee: &Callee) -> bool {
    let (source, subprogram) = (&cx.module.source, callee.function.subprogram);
    subprogram.is_some()
        && cx.kept.has_scope(source, subprogram)
        && call.from.site.expand().and_then(|site| Line::of(source, site)).is_none()
}

fn is_shallow(callee: &Callee, leeway: u32) -> bool {
    callee.nesting.depth < leeway * MAX_NESTING.depth
        && callee.nesting.calls < leeway * MAX_NESTING.calls
}
