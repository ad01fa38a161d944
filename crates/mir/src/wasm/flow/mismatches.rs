//! Unwind mismatches: code that can throw, and whose innermost `try` is not where it unwinds to.
//!
//! Each is wrapped in a scope that delegates to the right pad, or to the caller. No value stays on
//! the operand stack across either end of that scope.
//!
//! ```text
//! try pad                            try pad
//! ...                                ...
//! %v@stack0 = load %p@local0         %v@local2 = load %p@local0
//! %r@stack1 = call @g          =>    try-delegate
//! %s@stack0 = add %v, %r             %r@local3 = call @g
//!                                    end
//!                                    %s@stack0 = add %v@local2, %r@local3
//! ```

use std::ops::Range;

use super::scopes::throws;
use crate::Result;
use crate::generic::is_routine;
use crate::ir::{Block, BlockData, Opcode, Provenance};
use crate::pass::Context;
use crate::wasm::op::departure;
use crate::wasm::stack::fresh::FreshLocals;
use crate::wasm::stack::{count_on_stack, unstackify};
use crate::wasm::{Function, Inst, Op};

/// A pad, or none for the caller.
type Destination = Option<Block>;

/// Instructions of one block that need one scope.
pub struct Mismatch {
    insts: Range<usize>,
    destination: Destination,
}

pub fn fix(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let mut locals = FreshLocals::new(function);
    // Backwards, so that the end of a scope can join the next block once that is done with.
    for (index, mismatches) in find(cx, function).into_iter().enumerate().rev() {
        let Some(last) = mismatches.last() else { continue };
        cx.count("unwind mismatches", mismatches.len());
        let insts = &mut function.blocks[function.layout[index]].insts;
        let wraps_terminator = last.insts.end == insts.len();
        let mut markers = Vec::new();
        for Mismatch { insts: range, destination } in mismatches {
            let opener = Inst::bare(Op::Delegate { pad: destination }, Provenance::default());
            let closer = Inst::bare(Op::End, insts[range.end - 1].from);
            markers.extend([(range.start, opener), (range.end, closer)]);
        }
        markers.truncate(markers.len() - usize::from(wraps_terminator));
        unstackify::across(cx, insts, markers, &function.values, &mut locals)?;
        if let Some(&next) = function.layout.get(index + 1).filter(|_| wraps_terminator) {
            function.blocks[next].insts.insert(0, Inst::bare(Op::End, Provenance::default()));
        }
    }
    Ok(())
}

/// The mismatches of each block of the layout.
pub fn find(cx: &Context<'_>, function: &Function) -> Vec<Vec<Mismatch>> {
    let mut finder = Finder { cx, scopes: Vec::new() };
    function.layout.iter().map(|&block| finder.search(&function.blocks[block])).collect()
}

struct Finder<'a> {
    cx: &'a Context<'a>,
    /// Where exceptions go in each open scope.
    scopes: Vec<Destination>,
}

impl Finder<'_> {
    fn search(&mut self, block: &BlockData<Op>) -> Vec<Mismatch> {
        let (mut found, departure) = (Vec::<Mismatch>::new(), departure(&block.insts));
        // Where the code that computes each value on the operand stack starts.
        let mut starts = Vec::new();
        // A new scope cannot open before a marker, or before what throws to some other place.
        let mut earliest = 0;
        for (index, inst) in block.insts.iter().enumerate() {
            let below = starts.len().saturating_sub(count_on_stack(inst.args()));
            let start = starts.drain(below..).next().unwrap_or(index);
            starts.resize(below + count_on_stack(inst.results()), start);
            if inst.op.is_marker() {
                self.follow(inst.op);
                earliest = index + 1;
            }
            let destination = block.pad().filter(|_| index == departure);
            let can_throw = match destination {
                Some(_) => throws(block, self.cx.options.legacy_exceptions),
                None => self.can_throw(inst.op),
            };
            if !can_throw {
                continue;
            }
            match found.last_mut() {
                _ if destination == self.destination() => {}
                Some(last) if (last.insts.end, last.destination) == (earliest, destination) => {
                    last.insts.end = index + 1;
                }
                _ => found.push(Mismatch { insts: start.max(earliest)..index + 1, destination }),
            }
            earliest = index + 1;
        }
        found
    }

    fn destination(&self) -> Destination {
        self.scopes.last().copied().flatten()
    }

    fn follow(&mut self, marker: Op) {
        match marker {
            Op::Try { pad } => self.scopes.push(Some(pad)),
            Op::Delegate { pad } => self.scopes.push(pad),
            Op::End => _ = self.scopes.pop(),
            // A legacy `try` does not guard its own `catch`.
            Op::Catch if self.cx.options.legacy_exceptions => {
                self.scopes.pop();
                self.scopes.push(self.destination());
            }
            Op::Catch => {}
            _ => self.scopes.push(self.destination()),
        }
    }

    fn can_throw(&self, op: Op) -> bool {
        match op {
            Op::Call { callee, nounwind } => {
                !nounwind && !is_routine(&self.cx.module.symbols[callee].name)
            }
            Op::CallIndirect { nounwind, .. } => !nounwind,
            _ => matches!(op, Op::Throw { .. } | Op::Rethrow { .. }),
        }
    }
}
