//! `form-tail-calls`: at `-O2` with the feature `tail-call`, makes a jump of each call whose results
//! the function only returns. The callee must be unable to reach the function's frame.
//!
//! ```text
//! a: %r = call @f %x            a: %r = call musttail @f %x
//!    jump -> b(%r)        =>       return %r
//! b(%v): return %v
//! ```

use crate::Result;
use crate::analysis::Cfg;
use crate::generic::{CallKind, Function, Inst, Op};
use crate::ir::{
    Attribute, BlockData, Definition, Feature, Immediate, Parameter, Passing, Signature, Traits,
    Type, Value,
};
use crate::pass::{Context, Level};

/// How many blocks that only jump may lie between a call and the return.
const MAX_JUMPS: usize = 8;

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    if !cx.module.has_feature(Feature::TailCall)
        || cx.options.level != Level::Optimised
        || function.has(Attribute::NoTailCalls)
        || function.signature.traits.contains(Traits::NO_OPTIMISING)
        || function.signature.fixed.is_some()
    {
        return Ok(());
    }
    let has_frame = has_frame(function);
    for index in 0..function.layout.len() {
        let id = function.layout[index];
        let [.., call, _] = &function.blocks[id].insts[..] else { continue };
        let Op::Call { signature, kind } = call.op else { continue };
        let spares_frame = match kind {
            CallKind::Tail => true,
            CallKind::Plain | CallKind::NoUnwind => !has_frame,
            _ => false,
        };
        if spares_frame
            && can_jump(cx, function, call, &function.signatures[signature])
            && returned(function, &function.blocks[id])
                .is_some_and(|values| values.into_iter().eq(call.result_values()))
        {
            let block = &mut function.blocks[id];
            let [.., call, last] = &mut block.insts[..] else { continue };
            call.op = Op::Call { signature, kind: CallKind::MustTail };
            *last = Inst::consuming(Op::Return, call.results(), last.from);
            block.edges.clear();
        }
    }
    function.delete_unreachable_blocks(&Cfg::new(function));
    Ok(())
}

/// Whether the code has any address on the stack, which a callee might be using.
fn has_frame(function: &Function) -> bool {
    let takes_address =
        |inst: &Inst| matches!(inst.op, Op::StackAllocate { .. } | Op::FrameAddress);
    let mut found = function.insts().any(takes_address);
    function.for_each_use(|value| {
        found |= matches!(function.values.as_immediate(value), Some(Immediate::Slot { .. }));
    });
    found
}

/// Whether the callee returns as this function must, and takes nothing that lies in this frame.
fn can_jump(cx: &Context<'_>, function: &Function, call: &Inst, signature: &Signature) -> bool {
    let are_alike = |a: &[Parameter], b: &[Parameter]| {
        let shape = |it: &Parameter| (it.ty, it.extension, it.offset);
        a.iter().map(shape).eq(b.iter().map(shape))
    };
    // `select` mends a call that doesn't match its callee, but not a jump.
    let declared = match function.values.as_immediate(call.arg(0)) {
        Some(Immediate::Symbol { symbol, .. }) => match cx.module.symbols.definition(symbol) {
            Definition::Function(callee) => callee.signature.as_ref(),
            _ => None,
        },
        _ => None,
    };
    let matches = |declared: &Signature| {
        declared.fixed.is_none()
            && are_alike(&declared.params, &signature.params)
            && are_alike(&declared.results, &signature.results)
    };
    signature.fixed.is_none()
        && function.values.ty(call.arg(0)) != Type::FuncRef
        && !signature.params.iter().any(|param| matches!(param.passing, Passing::Copied { .. }))
        && are_alike(&signature.results, &function.signature.results)
        && declared.is_none_or(matches)
}

/// The values that the function returns, if it does nothing else after the terminator of `block`.
fn returned<'a>(function: &'a Function, mut block: &'a BlockData<Op>) -> Option<Vec<Value>> {
    let mut edges = Vec::new();
    while let (Op::Jump, [edge]) = (block.insts.last()?.op, &block.edges[..]) {
        block = &function.blocks[edge.target];
        if block.insts.len() > 1 || edges.len() == MAX_JUMPS {
            return None;
        }
        edges.push(edge);
    }
    let source = |value| {
        edges.iter().rev().fold(value, |value, edge| {
            let index = function.blocks[edge.target].param_values().position(|it| it == value);
            index.map_or(value, |index| edge.args[index])
        })
    };
    let last = block.insts.last().filter(|last| last.op == Op::Return)?;
    Some(last.arg_values().map(source).collect())
}
