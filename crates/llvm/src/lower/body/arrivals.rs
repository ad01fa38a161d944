//! Gives back their first values to the small structures that arrive in registers.
//!
//! clang passes such a parameter as an array. LLVM's optimiser deletes each `extractvalue` that only
//! a record uses, and leaves the record with no value.
//!
//! ```text
//! entry(%a, %b):                               entry(%a, %b):
//!   #assign !p fragment=(0, 64) lost             #assign !p fragment=(0, 64) = %a
//!   #assign !p fragment=(64, 64) lost     =>     #assign !p fragment=(64, 64) = %b
//!   call @use(%a, %b)                            call @use(%a, %b)
//!                                                #assign !p lost
//! ```
//!
//! The record of a later `p = q` looks the same, and may have been merged with the first. So the values
//! hold only until the function's first line is over, and not at all for a line that follows a gap.

use std::collections::BTreeMap;

use varloc_mir::generic::{Inst, Op};
use varloc_mir::ir::{Assignment, Opcode, Record, RecordKind, Value};
use varloc_source::{Fragment, Program, ScopeKind, TypeKind, VariableId};

use super::Lowering;
use super::record::plain;
use crate::lower::prototype::Prototype;
use crate::model::Shape;

impl Lowering<'_, '_> {
    pub(super) fn restore_arrivals(&mut self, prototype: &Prototype) {
        for (variable, members) in self.arrays_by_variable(prototype).unwrap_or_default() {
            // Callers pass anything in the place of an argument that is never used.
            let mut is_used = false;
            self.b.function.for_each_use(|value| is_used |= members.contains(&value));
            if is_used {
                self.restore(variable, &members);
            }
        }
    }

    /// Pairs the parameters that are arrays with their variables, if there is no doubt how.
    fn arrays_by_variable(&self, prototype: &Prototype) -> Option<Vec<(VariableId, Vec<Value>)>> {
        let (function, source) = (&*self.b.function, &self.b.module.source);
        let is_array = |ty| matches!(self.types.shape(ty), Some(Shape::Array { .. }));
        prototype.parameters.iter().find(|formal| is_array(formal.ty))?;

        let entry = &function.blocks[function.entry()];
        let variables = entry.records.iter().filter_map(Record::assignment).map(|it| it.variable);
        let by_number: BTreeMap<_, _> = (variables.filter(|it| it.inlined_at.is_none()))
            .filter_map(|it| Some((source.variables[it.id].argument?, it.id)))
            .collect();
        let (mut passed, mut pairs, mut number) = (entry.param_values(), Vec::new(), 0);
        for formal in &prototype.parameters {
            let members: Vec<_> = passed.by_ref().take(self.types.value_count(formal.ty)).collect();
            number += u32::from(!formal.attributes.is_result_address);
            let variable = by_number.get(&number).copied();
            let bits = variable.and_then(|it| self.context.debug.extent(it).bits);
            let room: u64 = members.iter().map(|&it| u64::from(self.b.ty(it).bits())).sum();
            match (is_array(formal.ty), variable.zip(bits)) {
                (true, Some((variable, bits))) if bits <= room && room < bits + 64 => {
                    pairs.push((variable, members));
                }
                (true, Some(_)) => return None,
                _ => {}
            }
        }
        // The optimiser may have removed some parameters, and split others.
        let ScopeKind::Subprogram(subprogram) = &source.scopes[function.subprogram?].kind else {
            return None;
        };
        let TypeKind::Function { parameters, .. } = &source.types[subprogram.ty?].kind else {
            return None;
        };
        (parameters.len() == number as usize).then_some(pairs)
    }

    fn restore(&mut self, variable: VariableId, members: &[Value]) {
        let (size, step) = (self.context.debug.extent(variable).bits, self.b.ty(members[0]).bits());
        let (size, end) = (size.unwrap_or_default() as u32, self.end_of_first_line(members));
        let entry = self.b.function.entry();
        let records = &mut self.b.function.blocks[entry].records;
        let is_own = |it: &Record| it.assignment().is_some_and(|it| it.variable == variable.into());
        let is_lost = |it: &Record| is_own(it) && it.operands().is_empty();
        let later = records.split_off(records.partition_point(|record| record.after <= end));
        let is_plain = |it: &Record| it.link.is_none() && matches!(it.kind, RecordKind::Assign(_));
        if records.iter().any(is_lost) && records.iter().filter(|it| is_own(it)).all(is_plain) {
            let assign = |after, fragment, description| {
                let variable = variable.into();
                Record::new(
                    after,
                    RecordKind::Assign(Assignment { variable, fragment, description }),
                )
            };
            let own = records.iter().filter(|it| is_own(it)).cloned();
            let again: Vec<_> = own.map(|record| Record { after: end, ..record }).collect();
            records.retain(|record| !is_lost(record));
            let arrivals =
                members.iter().zip((0..size).step_by(step as usize)).map(|(&it, offset)| {
                    let part = Fragment { offset, size: step.min(size - offset) };
                    assign(0, Some(part).filter(|part| part.size < size), Some(plain(it)))
                });
            records.splice(..0, arrivals);
            records.push(assign(end, None, None));
            records.extend(again);
        }
        records.extend(later);
    }

    /// The last position up to which a parameter with these `members` can't have been assigned unseen.
    fn end_of_first_line(&self, members: &[Value]) -> u32 {
        let (function, source) = (&*self.b.function, &self.b.module.source);
        let opening = match function.subprogram.map(|scope| &source.scopes[scope].kind) {
            Some(ScopeKind::Subprogram(subprogram)) => subprogram.body_line,
            _ => 0,
        };
        let position = |inst: &Inst| inst.from.position.map_or(0, u32::from);
        let ends = |inst: &Inst| {
            let is_call = matches!(inst.op, Op::Call { .. });
            // A debugger can look from inside a call, when its line may be half over.
            let is_unsafe = is_call && !inst.arg_values().any(|arg| members.contains(&arg));
            if is_unsafe
                || inst.op.is_terminator()
                || line_of(source, inst) > opening.saturating_add(1)
            {
                return Some(position(inst).saturating_sub(1));
            }
            is_call.then(|| position(inst))
        };
        function.blocks[function.entry()].insts.iter().find_map(ends).unwrap_or(0)
    }
}

/// The line of the function's own body that an instruction belongs to, or else 0.
fn line_of(source: &Program, inst: &Inst) -> u32 {
    let calls =
        std::iter::successors(inst.from.site.expand(), |&site| source.sites[site].inlined_at);
    calls.last().map_or(0, |site| source.sites[site].line)
}
