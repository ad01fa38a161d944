//! `hoist-invariants`: computes before a loop what would be the same on every trip round it.
//!
//! It needs no unreachable block, and leaves each loop a preheader. A hoisted instruction loses its
//! position, so it is no statement, and a variable gets its value no sooner than the source says.
//! Stores never move.
//!
//! ```text
//!                                       %n = load %p
//! loop: %n = load %p             =>     loop: call @use, %n
//!       call @use, %n                         …
//! ```

use std::iter::successors;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use varloc_mir::generic::{Function, Inst, Op, Ordering};
use varloc_mir::intrinsics::Effect;
use varloc_mir::ir::{Binding, Block, Definition, Opcode, SideEffect, Value};

use super::nest::Nest;
use crate::analysis::{Base, Location, Memory, Point, cold_blocks};
use crate::pass::Context;

/// In a loop of more blocks than this, only those that run on every trip give anything up. A value
/// from one case of many would hold a register through all the others.
const MAX_BRANCHY_BLOCKS: usize = 24;

struct Hoister<'a> {
    cx: &'a Context<'a>,
    nest: &'a Nest,
    memory: Memory<'a>,
    /// The block that defines each value, once all that is planned has moved.
    homes: SecondaryMap<Value, PackedOption<Block>>,
    /// By header.
    loops: SecondaryMap<Block, Loop>,
}

#[derive(Clone, Copy, Default)]
struct Loop {
    preheader: Option<Block>,
    /// The last block that every whole trip runs.
    last_usual: Option<Block>,
    /// How many blocks it has.
    size: usize,
}

fn loops(function: &Function, nest: &Nest) -> SecondaryMap<Block, Loop> {
    let mut loops = function.block_map::<Loop>();
    nest.cfg
        .order()
        .iter()
        .flat_map(|&block| nest.around(block))
        .for_each(|it| loops[it].size += 1);
    for &header in &nest.headers {
        let common = |a, b| {
            successors(Some(a), |&it| nest.tree.parent(it)).find(|&it| nest.tree.dominates(it, b))
        };
        loops[header].last_usual =
            nest.latches(header).reduce(|a, b| common(a, b).unwrap_or(header));
        loops[header].preheader = nest.preheader(function, header);
    }
    loops
}

pub fn run(cx: &Context<'_>, function: &mut Function) {
    let Some(nest) = Nest::with_preheaders(function) else { return };
    let memory = Memory::new(cx.module, cx.summaries, function, &nest.cfg);
    let (homes, loops) = (function.value_map(), loops(function, &nest));
    let mut hoister = Hoister { cx, nest: &nest, memory, homes, loops };
    let (is_cold, mut planned) = (cold_blocks(function, &nest.cfg), Vec::new());
    for &id in nest.cfg.order() {
        let block = &function.blocks[id];
        block.definitions().for_each(|value| hoister.homes[value] = id.into());
        // Whether entering the loop is sure to run the instruction.
        let mut is_sure = nest.loops.is_header(id);
        for (index, inst) in
            (0..).zip(&block.insts).filter(|_| nest.loops.depth(id) > 0 && !is_cold[id])
        {
            let point = Point { block: id, index };
            if let Some(preheader) = hoister.destination(function, inst, point, is_sure) {
                hoister.homes[inst.result()] = preheader.into();
                planned.push((point, preheader));
            }
            is_sure &= match inst.op {
                Op::Call { .. } | Op::Assembly { .. } | Op::Trap { .. } => false,
                Op::Intrinsic { intrinsic } => intrinsic.effect() != Effect::Other,
                _ => true,
            };
        }
    }
    carry_out(function, &planned);
}

impl Hoister<'_> {
    /// The preheader of the outermost loop that the instruction can leave.
    fn destination(
        &mut self,
        function: &Function,
        inst: &Inst,
        point: Point,
        is_sure: bool,
    ) -> Option<Block> {
        let is_load = matches!(inst.op, Op::Load { ordering: Ordering::Plain, .. });
        if !is_load && inst.op.side_effect() > SideEffect::MayTrap {
            return None;
        }
        let (nest, mut destination) = (self.nest, None);
        for (outward, header) in nest.around(point.block).enumerate() {
            let is_inside =
                |arg| self.homes[arg].expand().is_some_and(|it| nest.contains(header, it));
            let Loop { preheader: Some(preheader), last_usual, size } = self.loops[header] else {
                break;
            };
            let is_usual = || last_usual.is_some_and(|it| nest.tree.dominates(point.block, it));
            if inst.arg_values().any(is_inside)
                || !(is_sure && outward == 0 || self.cannot_trap(function, inst))
                || size > MAX_BRANCHY_BLOCKS && !is_usual()
                || is_load && !self.is_unchanged(function, inst, preheader, header)
            {
                break;
            }
            destination = Some(preheader);
        }
        destination
    }

    fn is_unchanged(
        &mut self,
        function: &Function,
        load: &Inst,
        preheader: Block,
        header: Block,
    ) -> bool {
        let points =
            [Point { block: preheader, index: u32::MAX }, Point { block: header, index: 0 }];
        Location::of(function, load).is_some_and(|it| {
            self.memory.is_unchanged(&function.values, &self.nest.cfg, it, points)
        })
    }

    fn cannot_trap(&self, function: &Function, inst: &Inst) -> bool {
        let Op::Load { memory, .. } = inst.op else {
            let divisor = || match inst.op {
                Op::Binary { .. } => function.values.as_signed_constant(inst.arg(1)),
                _ => None,
            };
            return inst.op.side_effect() == SideEffect::None || divisor().is_some_and(|it| it > 0);
        };
        let address = self.memory.addresses.of(&function.values, inst.arg(0));
        let readable = match address.base {
            Base::Slot(slot) => function.frame.slots[slot].size.into(),
            Base::Symbol(symbol) => match &self.cx.module.symbols[symbol] {
                weak if weak.binding == Binding::Weak => 0,
                strong if let Definition::Data(Some(data)) = &strong.definition => data.size,
                _ => 0,
            },
            Base::Value(value) => {
                let params = function.blocks[function.entry()].param_values();
                let declared = params.zip(&function.signature.params).find(|it| it.0 == value);
                declared.map_or(0, |(_, declared)| declared.facts.dereferenceable.into())
            }
        };
        u64::try_from(address.offset)
            .is_ok_and(|offset| offset + u64::from(memory.bytes()) <= readable)
    }
}

/// Whether its users compute it for nothing, so that it should move only if one of them does.
fn is_free(function: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Advance => function.values.is_immediate(inst.arg(1)),
        Op::Compare { .. } | Op::FloatCompare { .. } | Op::Truncate => true,
        _ => false,
    }
}

/// Moves each instruction to the end of its preheader. `planned` is in the order of the code.
fn carry_out(function: &mut Function, planned: &[(Point, Block)]) {
    let mut is_needed = function.value_map::<bool>();
    let mut moved = Vec::new();
    for &(Point { block, index }, preheader) in planned.iter().rev() {
        let inst = &function.blocks[block].insts[index as usize];
        if is_needed[inst.result()] || !is_free(function, inst) {
            inst.arg_values().for_each(|arg| is_needed[arg] = true);
            moved.push((preheader, inst.clone()));
        }
    }
    let mut is_moved = function.value_map::<bool>();
    moved.iter().for_each(|(_, inst)| is_moved[inst.result()] = true);
    function.retain_insts(|inst| !inst.result_values().any(|result| is_moved[result]));
    for (preheader, inst) in moved.into_iter().rev() {
        function.insert_moved(preheader, function.blocks[preheader].insts.len() - 1, vec![inst]);
    }
}
