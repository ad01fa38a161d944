//! Forgets the variables that name a vector with an undefined lane.
//!
//! LLVM's optimiser makes a lane poison once no code needs it, and keeps the record. A register
//! has junk in that lane, where the source has a value.
//!
//! ```text
//! %s = shuffle %a, %b, <1, undef>        %s = shuffle %a, %b, <1, undef>
//! %t = add %s, %b                  =>    %t = add %s, %b
//! #assign !t = %t                        #assign !t lost
//! ```

use cranelift_entity::SecondaryMap;

use crate::analysis::{Use, User, Uses};
use crate::generic::{Function, Inst, Op};
use crate::ir::{Value, Values};

/// A bit for each lane that may be undefined. The last bit stands for all later lanes too.
type Mask = u64;

fn bit(lane: usize) -> Mask {
    1 << lane.min(Mask::BITS as usize - 1)
}

struct Poison<'a> {
    values: &'a Values,
    masks: SecondaryMap<Value, Mask>,
}

pub fn forget_records(function: &mut Function) {
    let mut poison = Poison { values: &function.values, masks: function.value_map() };
    let (uses, mut pending) = (Uses::new(function), Vec::new());
    for &block in function.layout.iter().rev() {
        let data = &function.blocks[block];
        let insts = (0..data.insts.len() as u32).map(User::Inst);
        let users = insts.chain((0..data.edges.len() as u32).map(User::Edge));
        pending.extend(users.rev().map(|user| Use { block, user }));
    }
    while let Some(Use { block, user }) = pending.pop() {
        let block = &function.blocks[block];
        let found: Vec<_> = match user {
            User::Inst(index) => {
                let inst = &block.insts[index as usize];
                let vectors = inst.result_values().filter(|&it| poison.values.ty(it).is_vector());
                vectors.map(|result| (result, poison.of_result(inst, result))).collect()
            }
            User::Edge(index) => {
                let edge = &block.edges[index as usize];
                let params = function.blocks[edge.target].param_values();
                params.zip(edge.args.iter().map(|&arg| poison.of(arg))).collect()
            }
        };
        for (value, mask) in found {
            if mask & !poison.masks[value] != 0 {
                poison.masks[value] |= mask;
                pending.extend(uses.of(value));
            }
        }
    }
    let masks = poison.masks;
    for &block in &function.layout {
        for record in &mut function.blocks[block].records {
            if record.operands().iter().any(|&it| masks[function.values.resolve(it)] != 0) {
                record.assignment_mut().into_iter().for_each(|it| it.description = None);
            }
        }
    }
}

impl Poison<'_> {
    fn lanes(&self, vector: Value, is_poison: impl Fn(usize) -> bool) -> Mask {
        let lanes = 0..self.values.ty(vector).lanes();
        lanes.filter(|&lane| is_poison(lane)).fold(0, |mask, lane| mask | bit(lane))
    }

    fn of(&self, value: Value) -> Mask {
        let values = self.values;
        match values.lanes(value) {
            _ if !values.ty(value).is_vector() => 0,
            Some(lanes) => self.lanes(value, |lane| values.is_undefined(lanes[lane])),
            None if values.is_undefined(value) => self.lanes(value, |_| true),
            None => self.masks[value],
        }
    }

    fn of_result(&self, inst: &Inst, result: Value) -> Mask {
        let (values, count) = (self.values, self.values.ty(result).lanes());
        match inst.op {
            Op::Call { .. } | Op::Assembly { .. } => 0,
            Op::Insert => {
                let lane =
                    values.as_constant(inst.arg(2)).filter(|&it| it < u64::from(Mask::BITS - 1));
                self.of(inst.arg(0)) & !lane.map_or(0, |lane| bit(lane as usize))
            }
            Op::Shuffle => {
                let (sources, indices) = ([0, 1].map(|it| self.of(inst.arg(it))), inst.arg(2));
                let own = values.ty(inst.arg(0)).lanes();
                self.lanes(result, |lane| {
                    let index =
                        values.as_constant(values.lanes(indices).map_or(indices, |it| it[lane]));
                    index.is_none_or(|at| sources[at as usize / own] & bit(at as usize % own) != 0)
                })
            }
            _ => inst.arg_values().fold(0, |mask, arg| match self.of(arg) {
                0 => mask,
                own if values.ty(arg).lanes() == count => mask | own,
                _ => self.lanes(result, |_| true),
            }),
        }
    }
}
