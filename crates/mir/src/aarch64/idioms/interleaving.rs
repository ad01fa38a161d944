//! Arrays of structures with three or four fields, which `ld3`, `ld4`, `st3` and `st4` take apart
//! and put together. Two fields need only a `zip` or an `uzp`, which leave the registers free.

use rustc_hash::FxHashMap;

use super::{Definitions, lanes_per_register};
use crate::generic::{Builder, Function, Inst, Lanes, Op, Ordering};
use crate::intrinsics::Intrinsic;
use crate::ir::{Align, Type, Value, Values};

const COUNTS: [usize; 2] = [3, 4];

/// The vector of one field, if a plain load or store of a `memory` can be one of `count` fields.
fn field_type(op: Op, count: usize) -> Option<Type> {
    let (Op::Load { memory, align, ordering, .. } | Op::Store { memory, align, ordering }) = op
    else {
        return None;
    };
    let is_plain = ordering == Ordering::Plain && align >= Align::of(memory.lane());
    let ty = memory
        .lanes()
        .is_multiple_of(count)
        .then(|| memory.lane().times(memory.lanes() / count))?;
    lanes_per_register(ty).filter(|_| is_plain).and(Some(ty))
}

/// The `start` for which each lane that `mask` names at `index` is `start + step * index`.
fn progression(mask: impl Iterator<Item = Option<usize>>, step: usize) -> Option<usize> {
    let mut starts =
        mask.enumerate().filter_map(|(index, lane)| Some(lane?.checked_sub(step * index)));
    let first = starts.next()??;
    starts.all(|start| start == Some(first)).then_some(first)
}

/// How many fields `shuffle` takes its argument to have, and which of them it picks.
fn picked_field(values: &Values, shuffle: &Inst) -> Option<(usize, usize)> {
    let (all, picked) = (values.ty(shuffle.arg(0)).lanes(), values.ty(shuffle.result()).lanes());
    let count = COUNTS.into_iter().find(|count| count * picked == all)?;
    progression(values.shuffle_mask(shuffle.arg(2)), count)
        .filter(|&it| it < count)
        .map(|it| (count, it))
}

/// The loads that shuffles pick fields from.
pub struct Fields {
    /// How many fields each loaded vector has.
    counts: FxHashMap<Value, usize>,
    /// The vector of each of them, once the load has been reached.
    loaded: FxHashMap<Value, Lanes>,
}

impl Fields {
    pub fn new(function: &Function, definitions: &Definitions) -> Self {
        let count_of_load = |shuffle: &Inst| {
            let (count, _) = picked_field(&function.values, shuffle)?;
            field_type(definitions.get(shuffle.arg(0))?.op, count)
                .and(Some((shuffle.arg(0), count)))
        };
        let shuffles = function.insts().filter(|inst| inst.op == Op::Shuffle);
        Fields {
            counts: shuffles.filter_map(count_of_load).collect(),
            loaded: FxHashMap::default(),
        }
    }

    /// Loads the fields beside a load, and gives the one that takes the place of a shuffle.
    pub fn follow(&mut self, b: &mut Builder<'_>, inst: &Inst) -> Option<Value> {
        match inst.op {
            Op::Load { .. } => {
                let fields = load(b, inst, *self.counts.get(&inst.result())?)?;
                self.loaded.insert(inst.result(), fields);
                None
            }
            Op::Shuffle => {
                let fields = self.loaded.get(&inst.arg(0))?;
                let (count, index) = picked_field(&b.function.values, inst)?;
                (count == fields.len()).then(|| fields[index])
            }
            _ => None,
        }
    }
}

fn load(b: &mut Builder<'_>, inst: &Inst, count: usize) -> Option<Lanes> {
    let ty = field_type(inst.op, count)?;
    let part = ty.lane().times(lanes_per_register(ty)?);
    let name = format!("aarch64.neon.ld{count}");
    let intrinsic = Intrinsic::find(&name, &[part; 4][..count], &[b.pointer()])?;
    let mut fields = vec![Lanes::new(); count];
    for start in (0..ty.bytes()).step_by(part.bytes() as usize) {
        let address = b.field(inst.arg(0), u64::from(start) * count as u64);
        let parts: Lanes = (0..count).map(|_| b.function.values.fresh(part)).collect();
        b.push(Inst::new(Op::Intrinsic { intrinsic }, &parts, &[address], b.from));
        fields.iter_mut().zip(parts).for_each(|(field, part)| field.push(part));
    }
    Some(fields.iter().map(|parts| b.concatenate(parts)).collect())
}

/// Takes the place of `inst` if it stores a shuffle that interleaves fields, and says whether it did.
pub fn store(b: &mut Builder<'_>, definitions: &Definitions, inst: &Inst) -> bool {
    // `track-assignments` must still find a store that assigns to a variable.
    if !matches!(inst.op, Op::Store { .. }) || b.function.facts.of(inst).assignment.is_some() {
        return false;
    }
    let Some(shuffle) = definitions.get(inst.arg(1)).filter(|it| it.op == Op::Shuffle) else {
        return false;
    };
    let mask: Vec<_> = b.function.values.shuffle_mask(shuffle.arg(2)).collect();
    let available = 2 * b.ty(shuffle.arg(0)).lanes();
    let plan = |count: usize| {
        let ty = field_type(inst.op, count)?;
        let start = |field| progression(mask.iter().copied().skip(field).step_by(count), 1);
        let starts = (0..count).map(|field| start(field).filter(|it| it + ty.lanes() <= available));
        let part = ty.lane().times(lanes_per_register(ty)?);
        let args = [&[part; 4][..count], &[b.pointer()]].concat();
        let intrinsic = Intrinsic::find(&format!("aarch64.neon.st{count}"), &[], &args)?;
        Some((intrinsic, ty, part, starts.collect::<Option<Vec<_>>>()?))
    };
    let Some((intrinsic, ty, part, starts)) = COUNTS.into_iter().find_map(plan) else {
        return false;
    };
    for first in (0..ty.lanes()).step_by(part.lanes()) {
        let pick =
            |start| b.shuffle(shuffle.arg(0), shuffle.arg(1), (start + first..).take(part.lanes()));
        let mut args: Lanes = starts.iter().copied().map(pick).collect();
        let offset = (first * starts.len()) as u64 * u64::from(ty.lane().bytes());
        args.push(b.field(inst.arg(0), offset));
        b.perform(Op::Intrinsic { intrinsic }, &args);
    }
    true
}
