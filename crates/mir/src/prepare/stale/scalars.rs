//! Corrects the records of a scalar that stays in memory and has no `#dbg_assign`.
//!
//! LLVM replaces its `#dbg_declare` by a value at each load and store that names it, and by its
//! address at each call that takes that. A store through any other pointer then leaves the value
//! out of date.
//!
//! ```text
//!   #dbg_value(1, n)
//!   store 1, %n
//!   store %n, %context
//!   call @run(%context)       n is no longer 1
//! ```

use rustc_hash::FxHashMap;
use varloc_source::{Expression, Instance, VariableId};

use super::accesses::{Object, Storage};
use super::{Survey, shape};
use crate::generic::{Function, Inst, Op};
use crate::ir::{Assignment, Description, Record, RecordKind, Value, Values};

impl Survey<'_> {
    /// Describes each such variable by its address, or by nothing if no record gives that.
    pub(super) fn prefer_memory(&self, function: &mut Function) {
        // A front end that writes marks writes them for every scalar.
        if self.objects.values().any(|object| object.marks.is_some())
            || !self.objects.values().any(Object::is_shared_scalar)
        {
            return;
        }
        let (values, mut homes) = (&function.values, FxHashMap::default());
        for block in function.blocks.values() {
            for inst in &block.insts {
                if let Some(variable) = self.named_by(inst, &block.records, values) {
                    homes.entry(variable).or_insert(None);
                }
            }
        }
        let mut addresses = FxHashMap::<_, Option<Description>>::default();
        for record in function.blocks.values().flat_map(|block| &block.records) {
            if let Some((variable, home, address)) = whole(record, &Expression::ADDRESS)
                && self.shared_scalar(values, address).is_some()
            {
                let known = addresses.entry(variable).or_insert_with(|| Some(home.clone()));
                known.take_if(|known| !values.are_equal(known.operands[0], address));
            }
        }
        homes.extend(addresses);
        for record in function.blocks.values_mut().flat_map(|block| &mut block.records) {
            if let RecordKind::Assign(assignment) = &mut record.kind
                && let Some(home) = homes.get(&assignment.variable)
            {
                (assignment.fragment, assignment.description) = (None, home.clone());
            }
        }
    }

    /// The variable whose record LLVM has put just before this store, or just after this load.
    fn named_by(
        &self,
        inst: &Inst,
        records: &[Record],
        values: &Values,
    ) -> Option<Instance<VariableId>> {
        let (Op::Load { .. } | Op::Store { .. }, Some(position)) = (inst.op, inst.from.position)
        else {
            return None;
        };
        let object = self.shared_scalar(values, inst.arg(0))?;
        let (before, after) =
            records.split_at(records.partition_point(|it| it.after < position.get()));
        let (record, value) = match inst.op {
            Op::Load { .. } => {
                (after.first().filter(|it| it.after == position.get())?, inst.result())
            }
            _ => (before.last().filter(|it| it.after + 1 == position.get())?, inst.arg(1)),
        };
        let (variable, _, said) = whole(record, &Expression::VALUE)?;
        let size = shape::size(self.source, self.source.variables[variable.id].ty)?;
        (values.are_equal(said, value) && object.storage == Storage::Slot { size })
            .then_some(variable)
    }

    fn shared_scalar(&self, values: &Values, address: Value) -> Option<&Object> {
        let [pointer] = self.pointers.targets(values, address)[..] else { return None };
        let is_fixed = values.is_immediate(address) && pointer.offset == 0;
        Some(&self.objects[pointer.object]).filter(|object| is_fixed && object.is_shared_scalar())
    }
}

/// The parts of a record that gives a whole variable this expression of one operand.
fn whole<'r>(
    record: &'r Record,
    expression: &Expression,
) -> Option<(Instance<VariableId>, &'r Description, Value)> {
    let RecordKind::Assign(Assignment { variable, fragment: None, description: Some(known) }) =
        &record.kind
    else {
        return None;
    };
    Some((*variable, known, *known.operands.first()?)).filter(|_| known.expression == *expression)
}
