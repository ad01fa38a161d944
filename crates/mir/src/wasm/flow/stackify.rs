//! `cfg-stackify`, LLVM's `CFGStackify`: opens a `loop` at each loop header, and a `block` that
//! ends at each target of a forward branch. It needs the layout that `order-blocks` leaves.
//!
//! First it makes every `br_if` fall through to the next block. Scopes open and close only at the
//! starts of blocks, where the operand stack is empty.
//!
//! ```text
//! a: br_if %c -> b, c          a: block c
//! b: br -> c             =>       br_if (eqz %c) -> c, b
//! c: return                    b: br -> c
//!                              c: end
//!                                 return
//! ```

use varloc_source::Operation;

use crate::Result;
use crate::generic::BinaryOp;
use crate::ir::{BlockData, Derivation, Operand, Origin, Place, Provenance, Type, Values};
use crate::pass::Context;
use crate::wasm::{Function, Inst, Op};

pub fn run(_: &Context<'_>, function: &mut Function) -> Result<()> {
    straighten_branches(function);
    let scopes = scopes(function);
    let mut ends = vec![0; function.layout.len() + 1];
    scopes.iter().for_each(|scope| ends[scope.end] += 1);

    // Backwards, a scope is met at its end and waits until all inside it have opened.
    let mut waiting = Vec::new();
    let mut scopes = scopes.into_iter().peekable();
    for (index, &block) in function.layout.iter().enumerate().rev() {
        waiting.extend(std::iter::from_fn(|| scopes.next_if(|scope| scope.end > index)));
        let opening = waiting
            .iter()
            .rposition(|scope| scope.latest_start < index)
            .map_or(0, |outer| outer + 1);
        let closing = std::iter::repeat_n(Op::End, ends[index]);
        let markers = closing.chain(waiting.drain(opening..).map(|scope| scope.marker));
        function.blocks[block]
            .insts
            .splice(..0, markers.map(|op| Inst::bare(op, Provenance::default())));
    }
    Ok(())
}

/// A `block` or a `loop`, over indices of the layout.
#[derive(Clone, Copy)]
struct Scope {
    marker: Op,
    /// A `block` may have to open earlier, so as to enclose another scope whole.
    latest_start: usize,
    end: usize,
}

/// The scopes that the branches need, by falling end. Of those that end together, the outermost is first.
fn scopes(function: &Function) -> Vec<Scope> {
    let indices = function.layout_indices();
    let mut first_sources = vec![None; function.layout.len()];
    let mut loop_ends = vec![None; function.layout.len()];
    for (source, &block) in function.layout.iter().enumerate() {
        let block = &function.blocks[block];
        for (edge, target) in block.successors().map(|target| indices[target] as usize).enumerate()
        {
            if target <= source {
                loop_ends[target] = Some(source + 1);
            } else if target > source + 1 || !may_fall_through(block, edge) {
                first_sources[target].get_or_insert(source);
            }
        }
    }

    let blocks = first_sources.into_iter().enumerate().filter_map(|(end, source)| {
        Some(Scope { marker: Op::Block { exit: function.layout[end] }, latest_start: source?, end })
    });
    let mut scopes: Vec<Scope> = blocks.collect();
    // A loop whose last back edge is inside another loop goes on to the end of that one.
    let mut later = Vec::<Scope>::new();
    for (header, end) in loop_ends.into_iter().enumerate().rev() {
        let Some(mut end) = end else { continue };
        while let Some(inner) = later.pop_if(|inner| inner.latest_start < end) {
            end = end.max(inner.end);
        }
        later.push(Scope { marker: Op::Loop, latest_start: header, end });
        scopes.extend(later.last());
    }
    scopes.sort_by_key(|scope| {
        (std::cmp::Reverse(scope.end), scope.marker == Op::Loop, scope.latest_start)
    });
    scopes
}

/// Whether the edge needs no branch when its target is the next block.
pub fn may_fall_through(block: &BlockData<Op>, edge: usize) -> bool {
    block
        .insts
        .last()
        .is_some_and(|inst| matches!((inst.op, edge), (Op::Jump, 0) | (Op::BranchIf, 1)))
}

/// Makes the second edge of each `br_if` lead to the next block.
fn straighten_branches(function: &mut Function) {
    let indices = function.layout_indices();
    for block in std::mem::take(&mut function.layout) {
        function.layout.push(block);
        let data = &mut function.blocks[block];
        if data.insts.last().is_none_or(|inst| inst.op != Op::BranchIf) {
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
