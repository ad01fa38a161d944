//! Exceptions that leave an inlined call.
//!
//! If the call was an `invoke`, whatever throws in the body must reach the same pad. On wasm that is
//! just an edge. With tables, the unwinder enters only one pad in a frame. So each landing pad of the
//! body takes on the clauses of the outer one, and jumps there where it used to resume unwinding.

use std::collections::BTreeMap;

use varloc_mir::generic::{CallKind, Function, Inst, Op};
use varloc_mir::ir::{
    Block, BlockData, Clause, Edge, ExceptionTable, Operand, Position, Type, Value,
};

use crate::analysis::direct_callee;
use crate::pass::Context;

/// The caller's table, as it will be once the calls that are admitted so far have been inlined.
pub struct Tables(Option<Box<ExceptionTable>>);

impl Tables {
    pub fn new(caller: &Function) -> Self {
        Tables(caller.exceptions.clone())
    }

    /// Says whether the callee's pads can join the caller's, and if so counts them in.
    pub fn admit(
        &mut self,
        caller: &Function,
        block: Block,
        call: &Inst,
        callee: &Function,
    ) -> bool {
        let Some(theirs) = table_in_use(callee) else { return true };
        // Code compares selectors with the numbers of types, unless the type is "any".
        let is_numbered_alike = |ours: &ExceptionTable| {
            theirs.types.iter().all(Option::is_none)
                || ours.types.iter().zip(&theirs.types).all(|(a, b)| a == b)
        };
        let is_invoke = matches!(call.op, Op::Call { kind: CallKind::Invoke, .. });
        let outer =
            caller.blocks[block].pad().filter(|_| is_invoke).and_then(|pad| clauses(caller, pad));
        let fits = self.0.as_ref().is_none_or(|ours| {
            ours.personality == theirs.personality
                && is_numbered_alike(ours)
                && outer.is_none_or(|clauses| fixed_selector(ours, clauses).is_some())
        });
        if fits {
            add_types(&mut self.0, callee);
        }
        fits
    }
}

fn table_in_use(function: &Function) -> Option<&ExceptionTable> {
    let has_pads = || function.layout.iter().any(|&block| function.blocks[block].is_pad());
    function.exceptions.as_deref().filter(|_| has_pads())
}

/// Gives the table the callee's types that it lacks.
pub fn add_types(table: &mut Option<Box<ExceptionTable>>, callee: &Function) {
    let Some(theirs) = table_in_use(callee) else { return };
    let ours = table.get_or_insert_with(|| Box::new(ExceptionTable::new(theirs.personality)));
    for ty in &theirs.types {
        if !ours.types.contains(ty) {
            ours.types.push(*ty);
        }
    }
}

/// What a landing pad is entered for. None for a pad of wasm's.
fn clauses(function: &Function, pad: Block) -> Option<&[Clause]> {
    let Op::LandingPad { action } = function.blocks[pad].insts.first()?.op else { return None };
    Some(&function.exceptions.as_ref()?.actions[action as usize])
}

/// The selector that a landing pad gets for every exception, if there is one. MIR's resume does not
/// pass a selector on, so an inlined pad can only lead to such a pad.
fn fixed_selector(table: &ExceptionTable, clauses: &[Clause]) -> Option<u32> {
    match clauses {
        [] | [Clause::Cleanup] => Some(0),
        [Clause::Catch(number), ..] if table.types[*number as usize - 1].is_none() => Some(*number),
        // Code only asks whether a filter's selector is negative.
        [Clause::Filter(allowed), ..] if allowed.is_empty() => Some(u32::MAX),
        _ => None,
    }
}

/// Gives each landing pad of an inlined `body` an action in the caller's table, which has its types.
pub fn adopt_pads(caller: &mut Function, callee: &Function, body: &[Block], unwind: Option<&Edge>) {
    let Some(theirs) = callee.exceptions.as_deref() else { return };
    let outer = unwind.and_then(|edge| clauses(caller, edge.target)).unwrap_or_default().to_vec();
    let Function { blocks, exceptions: Some(ours), .. } = caller else { return };
    for &block in body {
        let Some(Inst { op: Op::LandingPad { action }, .. }) = blocks[block].insts.first_mut()
        else {
            continue;
        };
        let number = |&theirs_number: &u32| {
            let ty = theirs.types[theirs_number as usize - 1];
            1 + ours.types.iter().position(|&it| it == ty).expect("its types were added") as u32
        };
        let inner = theirs.actions[*action as usize].iter().map(|clause| match clause {
            Clause::Catch(caught) => Clause::Catch(number(caught)),
            Clause::Filter(allowed) => Clause::Filter(allowed.iter().map(number).collect()),
            Clause::Cleanup => Clause::Cleanup,
        });
        let mut merged = Vec::new();
        for clause in inner.chain(outer.iter().cloned()) {
            if !merged.contains(&clause) {
                merged.push(clause);
            }
        }
        merged.sort_by_key(|clause| *clause == Clause::Cleanup);
        let known = ours.actions.iter().position(|it| *it == merged);
        *action = known.unwrap_or(ours.actions.len()) as u32;
        ours.actions.extend(known.is_none().then_some(merged));
    }
}

/// For each landing pad of the caller's, the blocks that used to resume unwinding. Each jumps to it,
/// and passes the exception after the usual arguments.
#[derive(Default)]
pub struct Pads(BTreeMap<Block, Vec<Block>>);

impl Pads {
    /// Sends all that may throw in an inlined `body` along the `invoke`'s unwind edge.
    pub fn connect(
        &mut self,
        cx: &Context<'_>,
        caller: &mut Function,
        callee: &Function,
        body: &[Block],
        unwind: &Edge,
    ) {
        // Without a pad of its own, a callee passes on some other frame's exception, as any call might.
        let resume = table_in_use(callee).and(cx.module.symbols.find("_Unwind_Resume"));
        for &block in body {
            let data = &caller.blocks[block];
            let mut resumes = false;
            match &data.insts[..] {
                [.., call, end]
                    if end.op == Op::Unreachable
                        && resume.is_some()
                        && direct_callee(caller, call) == resume =>
                {
                    let mut edge = unwind.clone();
                    edge.args.push(call.arg(1));
                    let (jump, data) = (Inst::bare(Op::Jump, call.from), &mut caller.blocks[block]);
                    data.insts.splice(data.insts.len() - 2.., [jump]);
                    data.end_early();
                    data.edges.push(edge);
                    resumes = true;
                }
                [.., last]
                    if matches!(last.op, Op::Throw { .. } | Op::Rethrow)
                        && data.edges.is_empty() =>
                {
                    caller.blocks[block].edges.push(unwind.clone());
                }
                _ => {}
            }
            let end = invoke_calls(cx, caller, block, unwind);
            if resumes {
                self.0.entry(unwind.target).or_default().push(end);
            }
        }
    }

    /// Parts each such pad from the code after its first instruction, and sends the jumps to that.
    pub fn join_resumes(self, caller: &mut Function) {
        for (pad, resumes) in self.0 {
            let table = caller.exceptions.as_deref().expect("it has a pad");
            let selector = clauses(caller, pad).and_then(|clauses| fixed_selector(table, clauses));
            let selector =
                caller.values.constant(Type::I32, selector.expect("it was admitted").into());
            let mut code = std::mem::take(&mut caller.blocks[pad]);
            let landing = code.insts.remove(0);
            let own = code.params.len();
            code.params.extend(landing.results());
            let fresh = |old: &Operand| caller.values.fresh(caller.values.ty(old.value));
            let args: Vec<Value> = code.params.iter().map(fresh).collect();
            let target = caller.blocks.push(code);
            caller.layout.push(target);
            caller.blocks[pad] = BlockData {
                params: args[..own].iter().copied().map(Operand::from).collect(),
                insts: vec![
                    Inst::new(landing.op, &args[own..], &[] as &[Value], landing.from),
                    Inst::bare(Op::Jump, landing.from),
                ],
                edges: [Edge { target, args: args.into() }].into_iter().collect(),
                ..BlockData::default()
            };
            for block in resumes {
                let edge = &mut caller.blocks[block].edges[0];
                edge.target = target;
                edge.args.push(selector);
            }
        }
    }
}

/// Makes an `invoke` of each call in the block that may throw. Gives the block that then has its end.
fn invoke_calls(cx: &Context<'_>, caller: &mut Function, block: Block, unwind: &Edge) -> Block {
    let mut end = None;
    for index in (0..caller.blocks[block].insts.len()).rev() {
        let inst = &caller.blocks[block].insts[index];
        if let Op::Call { signature, kind: CallKind::Plain } = inst.op
            && cx.summaries.behaviour(caller, inst).may_throw
        {
            let after_call = inst.from.position.map(Position::get);
            let data = &mut caller.blocks[block];
            let mut rest = data.split_off(index + 1);
            // What the source does once the call has returned can't stay behind a terminator.
            let kept =
                data.records.partition_point(|it| after_call.is_none_or(|call| it.after < call));
            rest.records.splice(..0, data.records.drain(kept..));
            data.insts[index].op = Op::Call { signature, kind: CallKind::Invoke };
            let rest = caller.blocks.push(rest);
            caller.layout.push(rest);
            caller.blocks[block].edges.extend([rest.into(), unwind.clone()]);
            end = end.or(Some(rest));
        }
    }
    end.unwrap_or(block)
}
