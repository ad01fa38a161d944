//! Calls of functions that have the attribute `error` or `warning`.
//!
//! Programs use these to assert that the optimiser removes a call, so only one that can still be
//! reached counts.

use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Block, Symbol};

use super::Lowering;
use crate::error::{Fault, Pos, Result};
use crate::lower::function_attributes::FunctionAttributes;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Severity {
    Error,
    Warning,
}

/// One such call.
pub struct Complaint<'a> {
    callee: Symbol,
    severity: Severity,
    text: &'a str,
    pos: Pos,
    block: Block,
    /// The index there of the first instruction that comes of the call.
    index: usize,
}

impl<'a> Lowering<'a, '_> {
    /// Notes what must be said of a call of `callee`, which is about to be lowered.
    #[inline]
    pub(super) fn note_complaints(&mut self, callee: Symbol, attributes: &'a FunctionAttributes) {
        let texts = [&attributes.call_error, &attributes.call_warning];
        for (severity, text) in [Severity::Error, Severity::Warning].into_iter().zip(texts) {
            let Some(text) = text else { continue };
            let (block, pos) = (self.b.block, self.pos);
            let index = self.b.function.blocks[block].insts.len();
            self.complaints.push(Complaint { callee, severity, text, pos, block, index });
        }
    }

    /// Fails with the first error, or else gives the warnings.
    pub(super) fn complain(&self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        if self.complaints.is_empty() {
            return Ok(warnings);
        }
        let (module, function) = (self.b.module, &*self.b.function);
        let is_live = live_blocks(function);
        for complaint in self.complaints.iter().filter(|it| is_live[it.block.as_u32() as usize]) {
            let site = function.blocks[complaint.block].insts[complaint.index].from.site.expand();
            let place = site.and_then(|site| module.source_line(site));
            let message = format!(
                "call of `{}`{}, which has the attribute `{}`: {}",
                module.symbols[complaint.callee].name,
                place.map(|place| format!(" at {place}")).unwrap_or_default(),
                if complaint.severity == Severity::Error { "error" } else { "warning" },
                complaint.text,
            );
            if complaint.severity == Severity::Error {
                return Err(Fault::malformed(complaint.pos, message));
            }
            warnings.push(format!(
                "{message} (in function `{}`)",
                module.symbols[function.symbol].name
            ));
        }
        Ok(warnings)
    }
}

/// Whether each block can be reached. Without an optimiser, `__builtin_object_size` and its like
/// leave branches on constants.
fn live_blocks(function: &Function) -> Vec<bool> {
    let mut is_live = vec![false; function.blocks.len()];
    let mut pending = vec![function.entry()];
    while let Some(block) = pending.pop() {
        if std::mem::replace(&mut is_live[block.as_u32() as usize], true) {
            continue;
        }
        let block = &function.blocks[block];
        let branch = block.insts.last().filter(|last| last.op == Op::Branch);
        let truth = branch.map(|branch| function.values.resolve(branch.arg(0)));
        match truth.and_then(|truth| function.values.as_constant(truth)) {
            Some(truth) => pending.push(block.edges[usize::from(truth == 0)].target),
            None => pending.extend(block.successors()),
        }
    }
    is_live
}
