//! `cfg-stackify`, LLVM's `CFGStackify`: opens a `loop` at each loop header, a `block` that
//! ends at each target of a forward branch, and a `try` around all that unwinds to each pad. Then it
//! fixes the unwind [`mismatches`] that this leaves. It needs the layout that `order-blocks` leaves.
//!
//! First it makes every `br_if` fall through to the next block. Scopes open and close only where
//! the operand stack is empty.
//!
//! ```text
//! a: br_if %c -> b, c          a: block c
//! b: br -> c             =>       br_if (eqz %c) -> c, b
//! c: return                    b: br -> c
//!                              c: end
//!                                 return
//! ```

use varloc_source::Operation;

use super::mismatches;
use super::scopes::scopes;
use crate::Result;
use crate::generic::BinaryOp;
use crate::ir::{BlockData, Derivation, Operand, Origin, Place, Provenance, Type, Values};
use crate::pass::Context;
use crate::wasm::op::departure;
use crate::wasm::stack::count_on_stack;
use crate::wasm::{Function, Inst, Op};

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    straighten_branches(function);
    let scopes = scopes(function, cx.options.legacy_exceptions);
    let has_try = scopes.iter().any(|scope| matches!(scope.marker, Op::Try { .. }));
    let mut ends = vec![0; function.layout.len() + 1];
    scopes.iter().for_each(|scope| ends[scope.end] += 1);

    // Backwards, a scope is met at its end and waits until all inside it have opened.
    let (mut waiting, mut opening) = (Vec::new(), Vec::new());
    let mut scopes = scopes.into_iter().peekable();
    for (index, &block) in function.layout.iter().enumerate().rev() {
        while let Some(scope) = scopes.next_if(|scope| scope.end > index) {
            waiting.push(scope);
        }
        let first = waiting
            .iter()
            .rposition(|scope| scope.latest_start < index)
            .map_or(0, |outer| outer + 1);
        opening.clear();
        opening.extend(waiting.drain(first..).map(|scope| scope.marker));
        if ends[index] > 0 || !opening.is_empty() {
            add_markers(&mut function.blocks[block], ends[index], &opening);
        }
    }
    if has_try { mismatches::fix(cx, function) } else { Ok(()) }
}

/// A `try` that no `loop` must follow opens as late as it can, and so leaves out the earlier calls.
fn add_markers(block: &mut BlockData<Op>, ends: usize, opening: &[Op]) {
    let marker = |op| Inst::bare(op, Provenance::default());
    let after_loop =
        opening.iter().rposition(|op| matches!(op, Op::Loop)).map_or(0, |last| last + 1);
    let first_try = (after_loop..opening.len()).find(|&at| matches!(opening[at], Op::Try { .. }));
    let (early, late) = opening.split_at(first_try.unwrap_or(opening.len()));
    let is_pad = block.is_pad();
    if !late.is_empty() {
        let point = last_empty_stack(&block.insts[..=departure(&block.insts)]);
        block.insts.splice(point..point, late.iter().copied().map(marker));
    }
    let mut insts = Vec::with_capacity(ends + early.len() + block.insts.len());
    insts.extend((0..ends).map(|_| marker(Op::End)));
    if is_pad {
        insts.push(block.insts.remove(0));
    }
    insts.extend(early.iter().copied().map(marker));
    insts.append(&mut block.insts);
    block.insts = insts;
}

/// The index of the last instruction before which the operand stack is empty.
fn last_empty_stack(insts: &[Inst]) -> usize {
    let (mut depth, mut last) = (0, 0);
    for (index, inst) in insts.iter().enumerate() {
        last = if depth == 0 { index } else { last };
        depth = depth + count_on_stack(inst.results()) - count_on_stack(inst.args());
    }
    last
}

/// Whether the edge needs no branch when its target is the next block.
pub fn may_fall_through(block: &BlockData<Op>, edge: usize) -> bool {
    block.insts.last().is_some_and(|inst| {
        matches!((inst.op, edge), (Op::Jump | Op::JumpOrUnwind, 0) | (Op::BranchIf, 1))
    })
}

/// Makes the second edge of each `br_if` lead to the next block.
fn straighten_branches(function: &mut Function) {
    let indices = function.layout_indices();
    let layout = Vec::with_capacity(function.layout.len());
    for block in std::mem::replace(&mut function.layout, layout) {
        function.layout.push(block);
        let data = &mut function.blocks[block];
        if data.insts.last().is_none_or(|inst| !matches!(inst.op, Op::BranchIf)) {
            continue;
        }
        let [taken, other] = [0, 1].map(|edge| indices[data.edges[edge].target]);
        let next = indices[block] + 1;
        // With neither next, a loop should go round by the branch itself.
        if other != next && (taken == next || other < next && taken > next) {
            invert(data, &mut function.values);
        }
        if taken != next && other != next {
            let jump = function.split_edge(block, 1);
            function.layout.push(jump);
        }
    }
}

/// Swaps the edges of a `br_if`, and negates its condition.
fn invert(block: &mut BlockData<Op>, values: &mut Values) {
    block.edges.swap(0, 1);
    let Some(mut branch) = block.insts.pop() else { return };
    let old = branch.args()[0];
    let new = Operand::at(values.fresh(Type::I32), Place::Stack(0));
    match block.insts.last_mut().filter(|inst| old.place == new.place && inst.results() == [old]) {
        Some(test) if let Op::Compare { relation } = test.op => {
            test.op = Op::Compare { relation: relation.negated() };
            test.results_mut()[0] = new;
            let (operation, one) =
                (Operation::Binary(BinaryOp::Xor), values.constant(Type::I32, 1));
            if let Origin::Derived(derivation) = values.origin(old.value) {
                let operation = Operation::Compare(relation.negated());
                values
                    .set_origin(new.value, Origin::Derived(Derivation { operation, ..derivation }));
            }
            values.set_origin(
                old.value,
                Origin::Derived(Derivation { operation, left: new.value, right: Some(one) }),
            );
        }
        _ => {
            block.insts.push(Inst::new(Op::IsZero, &[new], &[old], Provenance::default()));
        }
    }
    branch.args_mut()[0] = new;
    block.insts.push(branch);
}
