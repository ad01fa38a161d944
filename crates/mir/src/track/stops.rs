//! Gives the statements of a function with statement records their addresses.
//!
//! A debugger stops only once at an address, and an optimiser leaves many statements with no code.
//! But between two instructions that a debugger can [notice](Exposure), any address will do for any
//! statement: memory is the same at all of them, and assignments take effect when we say so. So
//! statements that crowd together spread out over such a run, in order. Where a run has too few
//! addresses, some of its statements are no stops.
//!
//! ```text
//! #statement at 4; n = 0
//! #statement at 5
//! %s = add %a, %b              4    %s = add %a, %b      n = 0, from the next byte on
//! %t = shl %s, 1         =>    5    %t = shl %s, 1
//! #statement at 6
//! call @f %t                   6    call @f %t
//! ```

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use varloc_source::SiteId;

use super::Code;
use super::exposure::{Exposure, Stoppable, may_cover};
use crate::analysis::Line;
use crate::ir::{Attribute, Block, Inst, RecordKind};

/// A record that a statement starts or resumes.
#[derive(Clone, Copy)]
pub struct Statement {
    pub site: SiteId,
    pub is_resumed: bool,
    /// The record's index in its block.
    pub record: usize,
    /// The index of the instruction that the record comes before.
    pub index: usize,
    /// Whether an instruction that is at its own place comes before the next statement.
    has_code: bool,
    /// Whether a later statement of its run has the same line.
    is_repeated: bool,
}

#[derive(Clone, Copy)]
pub struct Stop {
    pub statement: Statement,
    /// The index of the instruction at whose address it is.
    pub index: usize,
}

#[derive(Default)]
pub struct Stops {
    stops: Vec<Stop>,
    extents: SecondaryMap<Block, Range<usize>>,
}

impl Stops {
    /// A block's stops, in order of both source and address.
    pub fn of(&self, block: Block) -> &[Stop] {
        &self.stops[self.extents[block].clone()]
    }
}

pub fn place<Op: Stoppable>(code: &Code<'_, Op>) -> Stops {
    let function = code.function;
    if !function.has(Attribute::HasStatements) {
        return Stops::default();
    }
    let mut run = Run { code, statements: Vec::new(), addresses: Vec::new(), stops: Vec::new() };
    let mut extents = function.block_map();
    for &block in &function.layout {
        let start = run.stops.len();
        run.walk(block);
        extents[block] = start..run.stops.len();
    }
    Stops { stops: run.stops, extents }
}

/// The statements and the addresses since the last instruction that a debugger can notice.
struct Run<'a, Op> {
    code: &'a Code<'a, Op>,
    statements: Vec<Statement>,
    /// Each by the index of its instruction.
    addresses: Vec<usize>,
    stops: Vec<Stop>,
}

impl<Op: Stoppable> Run<'_, Op> {
    fn walk(&mut self, block: Block) {
        let data = &self.code.function.blocks[block];
        let statements = data.placed_records().zip(0..).filter_map(|((index, it), record)| {
            let is_resumed = matches!(it.kind, RecordKind::Resume(_));
            let (site, has_code, is_repeated) = (it.site()?, false, false);
            Some(Statement { site, is_resumed, record, index, has_code, is_repeated })
        });
        let mut statements = statements.peekable();
        // The statement for which a `stop` holds the next address.
        let mut held = None;
        for (index, inst) in data.insts.iter().enumerate().skip(self.code.opening_length(block)) {
            self.statements
                .extend(std::iter::from_fn(|| statements.next_if(|it| it.index <= index)));
            let (exposure, is_placed) = (inst.op.exposure(), inst.from.position.is_some());
            if exposure == Exposure::Stop {
                held = self.statements.pop();
                self.end(None);
            }
            if self.code.bytes(block, index).is_empty() {
                continue;
            }
            let is_free = held.is_none();
            self.stops.extend(held.take().map(|statement| Stop { statement, index }));
            self.addresses.extend(is_free.then_some(index));
            self.statements.last_mut().into_iter().for_each(|last| last.has_code |= is_placed);
            if exposure == Exposure::Call || exposure == Exposure::Memory && is_placed {
                self.end(is_free.then_some(inst));
            }
        }
        self.end(None);
    }

    /// Places the statements, and starts a new run. `last` is what a debugger can notice at the
    /// run's last address.
    fn end(&mut self, last: Option<&Inst<Op>>) {
        if !self.statements.is_empty() {
            self.choose(last);
            self.spread();
            self.statements.clear();
        }
        self.addresses.clear();
    }

    /// Leaves no more statements than addresses.
    fn choose(&mut self, last: Option<&Inst<Op>>) {
        let (cx, source) = (self.code.cx, &self.code.cx.module.source);
        let is_users = |it: &Statement| !cx.kept.is_library(source, source.sites[it.site].scope);
        let covers = |it: &Statement| last.is_none_or(|last| may_cover(source, it.site, last));
        // A library's statement is not worth another's address.
        self.statements.retain(|it| it.has_code || is_users(it));
        if self.statements.len() >= self.addresses.len() {
            let mut lines = FxHashSet::default();
            let backwards = self.statements.iter_mut().rev();
            backwards.for_each(|it| it.is_repeated = !lines.insert(Line::of(source, it.site)));
        }
        // The line of a call comes before those that it inlines, which have other copies.
        let depth = |it: &Statement| Reverse(Line::frames(source, it.site).count());
        let worth = |it: &Statement| {
            (is_users(it), !it.is_repeated, covers(it), depth(it), it.has_code, it.record)
        };
        keep_best(&mut self.statements, self.addresses.len(), worth);
        if !self.statements.last().is_none_or(covers) {
            self.addresses.pop();
            keep_best(&mut self.statements, self.addresses.len(), worth);
        }
    }

    /// Puts each statement at its own place, or else as soon after it as there is room, or else before.
    fn spread(&mut self) {
        let mut next = 0;
        for (number, &statement) in self.statements.iter().enumerate() {
            let own = self.addresses.partition_point(|&index| index < statement.index);
            let latest = self.addresses.len() - (self.statements.len() - number);
            let chosen = own.max(next).min(latest);
            self.stops.push(Stop { statement, index: self.addresses[chosen] });
            next = chosen + 1;
        }
    }
}

fn keep_best<W: Ord>(
    statements: &mut Vec<Statement>,
    count: usize,
    worth: impl Fn(&Statement) -> W,
) {
    if statements.len() > count {
        statements.sort_by_cached_key(|it| Reverse(worth(it)));
        statements.truncate(count);
        statements.sort_unstable_by_key(|it| it.record);
    }
}
