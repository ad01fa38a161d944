//! A short `memcmp` whose result is only compared with zero becomes loads.
//!
//! The new result is 1 where the library's may be any number but zero. So a variable that held it
//! becomes unavailable, and at `-Og` such a call stays.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;
use varloc_mir::generic::{BinaryOp, Builder, Comparison, Function, Inst, Op};
use varloc_mir::ir::{Align, Type, Value, Values};

use crate::pass::Context;

const MAX_BYTES: u64 = 32;

/// How many bytes a call compares, if that is a few.
pub fn length(values: &Values, call: &Inst) -> Option<u64> {
    values.as_constant(values.resolve(call.arg(3))).filter(|&length| length <= MAX_BYTES)
}

/// The values of which more matters than whether they are zero. None if nobody has looked.
#[derive(Default)]
pub struct Equalities(Option<EntitySet<Value>>);

impl Equalities {
    pub fn new(cx: &Context<'_>, function: &Function) -> Self {
        let (values, mut exact) = (&function.values, EntitySet::new());
        let is_test = |inst: &&Inst| {
            matches!(inst.op, Op::Compare { relation: Comparison::Eq | Comparison::Ne })
                && values.as_constant(inst.arg(1)) == Some(0)
        };
        for block in function.layout.iter().map(|&block| &function.blocks[block]) {
            exact.extend(block.insts.iter().filter(|it| !is_test(it)).flat_map(Inst::arg_values));
            exact.extend(block.edges.iter().flat_map(|edge| edge.args.iter().copied()));
            let kept = block.records.iter().filter(|it| cx.keeps(it)).flat_map(|it| it.operands());
            exact.extend(kept.map(|&value| values.resolve(value)));
        }
        Equalities(Some(exact))
    }

    /// Appends code for `call` and gives its result, or appends nothing.
    pub fn fold(&self, b: &mut Builder<'_>, call: &Inst) -> Option<Value> {
        let length = length(&b.function.values, call)?;
        self.0.as_ref().filter(|exact| !exact.contains(call.result()))?;
        let step = 1 << length.clamp(1, 8).ilog2();
        let ty = Type::int(8 * step as u32);
        let mut differences = b.constant(ty, 0);
        // The last pair of loads may overlap the one before.
        for offset in (0..length).step_by(step as usize).map(|offset| offset.min(length - step)) {
            let [x, y] = [1, 2].map(|index| {
                let address = b.field(call.arg(index), offset);
                b.load(ty, address, Align::BYTE)
            });
            let difference = b.binary(BinaryOp::Xor, x, y);
            differences = b.binary(BinaryOp::Or, differences, difference);
        }
        let differs = b.compare_with(Comparison::Ne, differences, 0);
        Some(b.resize(differs, Type::I32, false))
    }
}

/// Takes the `results` of folded calls out of the records.
pub fn hide(function: &mut Function, results: &[Value]) {
    if results.is_empty() {
        return;
    }
    let results: FxHashSet<Value> = results.iter().copied().collect();
    let Function { blocks, values, .. } = function;
    for record in blocks.values_mut().flat_map(|block| &mut block.records) {
        if record.operands().iter().any(|&operand| results.contains(&values.resolve(operand)))
            && let Some(assignment) = record.assignment_mut()
        {
            assignment.description = None;
        }
    }
}
