//! What a function writes, block by block, and so whether a load would give the same as before.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Function, Inst, Op, Ordering};
use varloc_mir::intrinsics::Effect;
use varloc_mir::ir::{
    AccessTag, Block, Definition, Flags, Module, Opcode, SideEffect, Value, Values,
};

use super::addresses::{Address, Addresses, Object};
use super::summary::is_written_through;
use super::{Summaries, tags};

/// How many blocks and writes one question may look at. Beyond that, memory may have changed.
const BUDGET: usize = 192;

/// Some bytes of memory.
#[derive(Clone, Copy)]
pub struct Location {
    pub address: Value,
    /// None for any part of the object.
    size: Option<u32>,
    tag: Option<AccessTag>,
    is_invariant: bool,
}

impl Location {
    /// What a load or a store accesses.
    pub fn of(function: &Function, inst: &Inst) -> Option<Location> {
        let (Op::Load { memory, .. } | Op::Store { memory, .. }) = inst.op else { return None };
        let facts = function.facts.of(inst);
        let is_invariant = facts.flags.contains(Flags::INVARIANT);
        Some(Location {
            address: inst.arg(0),
            size: Some(memory.bytes()),
            tag: facts.tag,
            is_invariant,
        })
    }

    pub fn untyped(address: Value, size: Option<u64>) -> Location {
        let size = size.and_then(|size| size.try_into().ok());
        Location { address, size, tag: None, is_invariant: false }
    }
}

#[derive(Clone, Copy)]
enum Write {
    To(Location),
    /// To anything that has escaped.
    Escaped,
}

/// The place just before the instruction that had this index when [`Memory`] was made.
#[derive(Clone, Copy)]
pub struct Point {
    pub block: Block,
    pub index: u32,
}

pub struct Memory<'a> {
    module: &'a Module,
    pub addresses: Addresses<'a>,
    /// Each with the index of its instruction.
    writes: Vec<(u32, Write)>,
    extents: SecondaryMap<Block, Range<usize>>,
    /// The number of the last question that looked at each block.
    seen: SecondaryMap<Block, u32>,
    questions: u32,
    pending: Vec<Block>,
}

impl<'a> Memory<'a> {
    pub fn new(module: &'a Module, summaries: &Summaries, function: &Function, cfg: &Cfg) -> Self {
        let (mut writes, mut extents) = (Vec::new(), function.block_map());
        for &block in cfg.order() {
            let start = writes.len();
            for (index, inst) in (0..).zip(&function.blocks[block].insts) {
                for_each_write(summaries, function, inst, |write| writes.push((index, write)));
            }
            extents[block] = start..writes.len();
        }
        let (addresses, seen) = (Addresses::new(module, function, cfg), function.block_map());
        Memory { module, addresses, writes, extents, seen, questions: 0, pending: Vec::new() }
    }

    /// Whether no way from one point to another writes to `location`. The first dominates the second.
    pub fn is_unchanged(
        &mut self,
        values: &Values,
        cfg: &Cfg,
        location: Location,
        [from, to]: [Point; 2],
    ) -> bool {
        let address = self.addresses.of(values, location.address);
        if location.is_invariant || self.is_constant(address.object) {
            return true;
        }
        let mut budget = BUDGET;
        let mut spares = |this: &Self, block: Block, indices: Range<u32>| {
            let writes = &this.writes[this.extents[block].clone()];
            let writes = &writes[writes.partition_point(|it| it.0 < indices.start)..];
            let writes = &writes[..writes.partition_point(|it| it.0 < indices.end)];
            budget = budget.saturating_sub(1 + writes.len());
            budget > 0 && !writes.iter().any(|it| this.may_change(values, it.1, location, address))
        };
        if from.block == to.block {
            return spares(self, to.block, from.index..to.index);
        }
        if !spares(self, to.block, 0..to.index) || !spares(self, from.block, from.index..u32::MAX) {
            return false;
        }
        self.questions += 1;
        self.seen[from.block] = self.questions;
        self.pending.clear();
        self.pending.push(to.block);
        while let Some(block) = self.pending.pop() {
            let sources = cfg.predecessors(block);
            if sources.len() > BUDGET {
                return false;
            }
            for &source in sources {
                if std::mem::replace(&mut self.seen[source], self.questions) != self.questions {
                    if !spares(self, source, 0..u32::MAX) {
                        return false;
                    }
                    self.pending.push(source);
                }
            }
        }
        true
    }

    fn is_constant(&self, object: Object) -> bool {
        let Object::Global(symbol) = object else { return object == Object::Frozen };
        matches!(&self.module.symbols[symbol].definition, Definition::Data(Some(it)) if it.is_constant)
    }

    fn may_change(&self, values: &Values, write: Write, read: Location, at: Address) -> bool {
        let Write::To(written) = write else { return self.addresses.has_escaped(at.object) };
        let other = self.addresses.of(values, values.resolve(written.address));
        if let (true, Some(read), Some(written)) = (other.base == at.base, read.size, written.size)
        {
            return other.offset < at.offset + i64::from(read)
                && at.offset < other.offset + i64::from(written);
        }
        self.addresses.may_be_the_same(at.object, other.object)
            && read.tag.zip(written.tag).is_none_or(|(a, b)| tags::may_overlap(self.module, a, b))
    }
}

fn for_each_write(
    summaries: &Summaries,
    function: &Function,
    inst: &Inst,
    mut visit: impl FnMut(Write),
) {
    match inst.op {
        Op::Store { ordering: Ordering::Plain | Ordering::Volatile, .. } => {
            Location::of(function, inst).map(Write::To).into_iter().for_each(visit);
        }
        Op::Store { .. } => {
            visit(Write::To(Location::untyped(inst.arg(0), None)));
            visit(Write::Escaped);
        }
        Op::MemoryCopy { .. } | Op::MemoryFill { .. } => {
            let size = function.values.as_constant(inst.arg(2));
            visit(Write::To(Location::untyped(inst.arg(0), size)));
        }
        Op::Lifetime { .. } => visit(Write::To(Location::untyped(inst.arg(0), None))),
        Op::Call { signature, .. } => {
            let effects = summaries.behaviour(function, inst).effects;
            if effects.other.writes() || effects.errno.writes() {
                return visit(Write::Escaped);
            }
            let params = &function.signatures[signature].params;
            for (arg, param) in inst.arg_values().skip(1).zip(params) {
                if is_written_through(param, effects) {
                    visit(Write::To(Location::untyped(arg, None)));
                }
            }
        }
        Op::Intrinsic { intrinsic } if intrinsic.effect() == Effect::Writes => {
            let addresses = intrinsic.addresses(inst.arg_values());
            addresses.for_each(|address| visit(Write::To(Location::untyped(address, None))));
        }
        Op::Intrinsic { intrinsic } if intrinsic.effect() == Effect::Hints => {}
        Op::Assembly { assembly, .. } if function.assemblies[assembly].is_pure => {}
        Op::Load { ordering: Ordering::Volatile, .. } | Op::Keep | Op::Pin | Op::SignalNan => {}
        op if op.is_terminator() || op.side_effect() < SideEffect::Writes => {}
        // Atomics, fences and assembly let the writes of others show.
        _ => visit(Write::Escaped),
    }
}
