//! The edges from each call that may `longjmp` back to each `setjmp`, however the jump is thrown.
//!
//! `__wasm_setjmp` fills the buffer with a label for the call, and with an address in the frame that
//! tells this activation from others. `__wasm_setjmp_test` gives the label back to that activation, and
//! 0 to any other.

use cranelift_entity::EntitySet;
use smallvec::{SmallVec, smallvec};

use crate::Result;
use crate::analysis::Cfg;
use crate::generic::{Builder, CallKind, Comparison, Function, Inst, Op, is_routine, rewrite};
use crate::ir::{Align, Block, Edge, Immediate, Module, Signature, Type, Value, Values};

const SET: &str = "__wasm_setjmp";
const TEST: &str = "__wasm_setjmp_test";

/// The calls of `setjmp` in one function.
pub struct Jumps {
    activation: Value,
    /// Takes a label and what `setjmp` is to return.
    dispatch: Block,
    /// The blocks that can run after a `setjmp`.
    later: EntitySet<Block>,
}

/// Where one `setjmp` returns to.
struct Site {
    /// Its parameter is the result.
    block: Block,
    /// The stack pointer at the call, if the function moves that.
    stack: Option<Value>,
}

/// Whether the module calls `setjmp`. If so, this declares what takes its place.
pub fn declare(module: &mut Module) -> bool {
    let is_called = module.symbols.iter().any(|(_, it)| module.directives.setjmp.lowers(&it.name));
    if is_called {
        module.symbols.intern(SET);
        module.symbols.intern(TEST);
    }
    is_called
}

/// The name of the function that a call names.
pub fn callee<'m>(module: &'m Module, values: &Values, call: &Inst) -> Option<&'m str> {
    match (call.op, values.as_immediate(call.args().first()?.value)?) {
        (Op::Call { .. }, Immediate::Symbol { symbol, offset: 0 }) => {
            Some(&module.symbols[symbol].name)
        }
        _ => None,
    }
}

impl Jumps {
    /// Replaces each call of `setjmp`. None if there is no such call.
    pub fn new(module: &Module, function: &mut Function) -> Result<Option<Self>> {
        let is_setjmp = |values: &Values, inst: &Inst| {
            let types = inst.operands().iter().map(|operand| values.ty(operand.value));
            matches!(inst.op, Op::Call { kind: CallKind::ReturnsTwice, .. })
                && callee(module, values, inst)
                    .is_some_and(|name| module.directives.setjmp.lowers(name))
                && inst.results().len() == 1
                && types.eq([Type::I32; 3])
        };
        if !function.insts().any(|inst| is_setjmp(&function.values, inst)) {
            return Ok(None);
        }
        let moves_stack = function.insts().any(|inst| matches!(inst.op, Op::StackAllocate { .. }));
        let entry = function.entry();
        let activation = Builder::new(module, function, entry).new_slot(4, Align::of(Type::I32));
        let mut sites = Vec::new();
        rewrite(module, function, Type::I1, is_setjmp, |b, inst| {
            let (block, label) = (b.split_off(), b.constant(Type::I32, sites.len() as u64 + 1));
            let stack = moves_stack.then(|| b.emit(Op::StackSave, Type::I32, &[]));
            call(b, SET, &[inst.arg(1), label, activation], &[]);
            let first = Edge { target: block, args: smallvec![b.constant(Type::I32, 0)] };
            b.terminate(Op::Jump, &[], [first]);
            b.function.blocks[block].params.push(inst.result().into());
            b.block = block;
            sites.push(Site { block, stack });
            Ok(None)
        })?;
        let (mut later, mut pending) =
            (EntitySet::new(), Vec::from_iter(sites.iter().map(|it| it.block)));
        while let Some(block) = pending.pop() {
            if later.insert(block) {
                pending.extend(function.blocks[block].successors());
            }
        }
        let dispatch = dispatch(&mut Builder::new(module, function, entry), &sites);
        Ok(Some(Jumps { activation, dispatch, later }))
    }

    /// Whether a `longjmp` to this function can come to `pad`.
    pub fn can_reach(&self, pad: Block) -> bool {
        self.later.contains(pad)
    }

    /// Makes each call that can follow a `setjmp`, and that has no pad, unwind to `pad`.
    pub fn guard_calls(
        &mut self,
        module: &Module,
        function: &mut Function,
        pad: Block,
    ) -> Result<()> {
        // Emscripten finds the code of `EM_ASM` only in direct calls.
        let never_jumps =
            |name| is_routine(name) || name == SET || name.starts_with("emscripten_asm_const");
        let may_jump = |values: &Values, inst: &Inst| {
            matches!(
                inst.op,
                Op::Call { kind: CallKind::Plain | CallKind::Tail | CallKind::NoUnwind, .. }
            ) && !callee(module, values, inst).is_some_and(never_jumps)
        };
        rewrite(module, function, Type::I1, may_jump, |b, inst| {
            match inst.op {
                Op::Call { signature, .. } if self.later.contains(b.block) => {
                    let rest = b.split_off();
                    b.push(inst.clone().with_op(Op::Call { signature, kind: CallKind::Invoke }));
                    b.function.blocks[b.block].edges.extend([rest, pad].map(Edge::from));
                    self.later.insert(rest);
                    b.block = rest;
                }
                _ => b.push(inst.clone()),
            }
            Ok(None)
        })?;
        self.later.insert(pad);
        Ok(())
    }

    /// Ends the block. It makes a `setjmp` return `value` if this activation filled `buffer`, and
    /// otherwise goes to `elsewhere`.
    pub fn resume(&self, b: &mut Builder<'_>, buffer: Value, value: Value, elsewhere: Block) {
        let label = call(b, TEST, &[buffer, self.activation], &[Type::I32])[0];
        let is_ours = b.compare_with(Comparison::Ne, label, 0);
        let dispatch = Edge { target: self.dispatch, args: smallvec![label, value] };
        b.terminate(Op::Branch, &[is_ours], [dispatch, elsewhere.into()]);
    }

    /// Puts the function back in SSA form, once it has all its edges.
    pub fn finish(self, function: &mut Function) {
        function.delete_unreachable_blocks(&Cfg::new(function));
        function.restore_dominance();
    }
}

fn dispatch(b: &mut Builder<'_>, sites: &[Site]) -> Block {
    let dispatch = b.append_block(&[Type::I32; 2]);
    let [label, value] = [0, 1].map(|index| b.function.blocks[dispatch].params[index].value);
    let mut edges = Vec::new();
    for &Site { block, stack } in sites {
        b.block = b.append_block(&[]);
        stack.inspect(|&stack| b.perform(Op::StackRestore, &[stack]));
        b.terminate(Op::Jump, &[], [Edge { target: block, args: smallvec![value] }]);
        edges.push(Edge::from(b.block));
    }
    b.block = dispatch;
    let cases = (2..=sites.len() as u64).map(|case| b.constant(Type::I32, case));
    let args: Vec<_> = [label].into_iter().chain(cases).collect();
    match sites {
        [_] => b.terminate(Op::Jump, &[], edges),
        _ => b.terminate(Op::Switch, &args, edges),
    }
    dispatch
}

/// Calls a routine that takes words. No wasm exception comes out of it.
pub fn call(
    b: &mut Builder<'_>,
    name: &str,
    args: &[Value],
    results: &[Type],
) -> SmallVec<[Value; 2]> {
    let (routine, params) = (b.routine(name), vec![Type::I32; args.len()]);
    b.call(routine, Signature::of(&params, results), CallKind::NoUnwind, args)
}
