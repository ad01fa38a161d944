//! `lower-emscripten`: has JavaScript catch exceptions and `longjmp`, for engines that cannot. It
//! leaves no `invoke` and no landing pad.
//!
//! A call that may unwind goes through an import, which calls the callee in a `try`. That leaves 1 in
//! `__THREW__` for an exception, and the buffer's address for a `longjmp`.
//!
//! ```text
//! invoke @f %x -> next, pad           store __THREW__, 0
//! pad:                                call @invoke_vi @f, %x
//!   %e, %s = landingpad         =>    branch (load __THREW__) == 0 -> next, pad
//!                                   pad:
//!                                     %e = call @__cxa_find_matching_catch_3 @type
//!                                     %s = the number of the type that it chose
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_emit::{self as emit, Reference, ValueType, WasmField};

use super::jumps::{self, Jumps, call};
use crate::generic::{Builder, CallKind, Comparison, Function, Inst, Op, rewrite};
use crate::ir::{
    Align, Clause, Definition, Module, Setjmp, Signature, SignatureId, SymbolData, ThreadLocal,
    Type, Value, Values,
};
use crate::pass::Context;
use crate::{Error, Result};

/// Each of these two stands for a family of imports, with one for each type. No function can add a
/// symbol, so the members get their [names](name_imports) last.
const INVOKE: &str = "emscripten.invoke";
const FIND_CATCH: &str = "emscripten.find_matching_catch";

const THREW: &str = "__THREW__";
const THREW_VALUE: &str = "__threwValue";
const LONGJMP: &str = "emscripten_longjmp";
const RESUME: &str = "__resumeException";
const CHOSEN_TYPE: &str = "getTempRet0";
const TYPE_ID: &str = "llvm_eh_typeid_for";

/// What `__THREW__` holds after an exception.
const EXCEPTION: u64 = 1;

fn is_wanted(module: &Module) -> bool {
    module.directives.has_emscripten_exceptions || module.directives.setjmp == Setjmp::Emscripten
}

pub fn declare(module: &mut Module) {
    if !is_wanted(module) {
        return;
    }
    jumps::declare(module);
    for name in [INVOKE, FIND_CATCH, LONGJMP, RESUME, CHOSEN_TYPE, TYPE_ID] {
        module.symbols.intern(name);
    }
    let model = match module.directives.is_position_independent {
        true => ThreadLocal::Dynamic,
        false => ThreadLocal::LocalExec,
    };
    for name in [THREW, THREW_VALUE] {
        module.symbols.declare(SymbolData {
            name: name.into(),
            definition: Definition::Data(None),
            thread_local: Some(model),
            ..SymbolData::default()
        });
    }
}

pub fn run(cx: &Context<'_>, function: &mut Function) -> Result<()> {
    let module = cx.module;
    if !is_wanted(module) {
        return Ok(());
    }
    if function.insts().any(|inst| inst.op == Op::Catch) {
        return Err(Error::unsupported(
            "wasm's exceptions together with Emscripten's, or its `setjmp`",
        ));
    }
    let may_jump = module.directives.setjmp == Setjmp::Emscripten;
    let mut jumps = if may_jump { Jumps::new(module, function)? } else { None };
    if let Some(jumps) = &mut jumps {
        let outward = Builder::new(module, function, function.entry()).append_block(&[]);
        jumps.guard_calls(module, function, outward)?;
        pass_on(&mut Builder::new(module, function, outward), jumps);
    }
    for pad in function.layout.clone() {
        if let Op::LandingPad { action } = function.blocks[pad].insts[0].op {
            let jumps = jumps.as_ref().filter(|jumps| jumps.can_reach(pad));
            land(&mut Builder::new(module, function, pad), action, jumps);
        }
    }
    function.apply_replacements();
    function.exceptions = None;
    // The results of an `invoke` must still be seen not to exist on the way to its pad.
    jumps.into_iter().for_each(|jumps| jumps.finish(function));

    let is_chosen = |values: &Values, inst: &Inst| {
        matches!(inst.op, Op::Call { kind: CallKind::Invoke, .. })
            || jumps::callee(module, values, inst) == Some("_Unwind_Resume")
    };
    rewrite(module, function, Type::I1, is_chosen, |b, inst| {
        let mut inst = inst.clone();
        if jumps::callee(module, &b.function.values, &inst) == Some("_Unwind_Resume") {
            inst.args_mut()[0].value = b.routine(RESUME);
        }
        match inst.op {
            _ if b.ty(inst.arg(0)) == Type::FuncRef => {
                return Err(Error::unsupported(
                    "a call of a `funcref` through Emscripten's JavaScript",
                ));
            }
            Op::Call { signature, kind: CallKind::Invoke } => invoke(b, &inst, signature),
            _ => b.push(inst),
        }
        Ok(None)
    })
}

/// Whether `call` is of an import that calls its own first argument with the others.
pub fn is_invoker(b: &Builder<'_>, call: &Inst) -> bool {
    jumps::callee(b.module, &b.function.values, call) == Some(INVOKE)
}

fn invoke(b: &mut Builder<'_>, inst: &Inst, signature: SignatureId) {
    let Signature { params, results, fixed, .. } = b.function.signatures[signature].clone();
    let params = [Type::I32.into()].into_iter().chain(params).collect();
    let fixed = fixed.map(|fixed| fixed + 1);
    let signature =
        b.function.signatures.push(Signature { params, results, fixed, ..Signature::default() });
    clear(b, THREW);
    let args: SmallVec<[Value; 8]> =
        [b.routine(INVOKE)].into_iter().chain(inst.arg_values()).collect();
    b.push(Inst::new(Op::Call { signature, kind: CallKind::Plain }, inst.results(), &args, b.from));
    let threw = read(b, THREW);
    let has_returned = b.compare_with(Comparison::Eq, threw, 0);
    b.perform(Op::Branch, &[has_returned]);
}

/// Fills the block for calls that had no pad: all but a jump to this function goes on to its caller.
fn pass_on(b: &mut Builder<'_>, jumps: &Jumps) {
    if !b.module.directives.has_emscripten_exceptions {
        let buffer = read(b, THREW);
        clear(b, THREW);
        return jump(b, buffer, Some(jumps));
    }
    set_jumps_apart(b, Some(jumps));
    let exception = call(b, FIND_CATCH, &[], &[Type::I32]);
    call(b, RESUME, &exception, &[]);
    b.terminate(Op::Unreachable, &[], []);
}

/// Replaces the `landingpad` that starts the builder's block.
fn land(b: &mut Builder<'_>, action: u32, jumps: Option<&Jumps>) {
    let rest = b.append_block(&[]);
    let mut contents = std::mem::take(&mut b.function.blocks[b.block]);
    let pad = contents.insts.remove(0);
    b.function.blocks[b.block].params = std::mem::take(&mut contents.params);
    b.function.blocks[rest] = contents;
    set_jumps_apart(b, jumps);

    let table = b.function.exceptions.as_deref().expect("a function with pads has a table");
    let caught = table.actions[action as usize].iter().filter_map(|clause| match *clause {
        Clause::Catch(number) => Some((number, table.types[number as usize - 1])),
        Clause::Filter(_) | Clause::Cleanup => None,
    });
    let caught: Vec<_> = caught.collect();
    let descriptors = caught.iter().map(|&(_, ty)| match ty {
        Some(ty) => b.symbol_address(ty),
        None => b.constant(Type::I32, 0),
    });
    let descriptors: Vec<_> = descriptors.collect();
    let exception = call(b, FIND_CATCH, &descriptors, &[Type::I32])[0];
    // The code compares the selector with the table's own numbers, and not with Emscripten's.
    let chosen = call(b, CHOSEN_TYPE, &[], &[Type::I32])[0];
    let mut selector = b.constant(Type::I32, 0);
    for (&(number, ty), &descriptor) in caught.iter().zip(&descriptors).rev() {
        let number = b.constant(Type::I32, number.into());
        selector = match ty {
            None => number,
            Some(_) => {
                let id = call(b, TYPE_ID, &[descriptor], &[Type::I32])[0];
                let is_chosen = b.compare(Comparison::Eq, chosen, id);
                b.select(is_chosen, number, selector)
            }
        };
    }
    pad.result_values()
        .zip([exception, selector])
        .for_each(|(old, new)| b.function.values.replace(old, new));
    b.terminate(Op::Jump, &[], [rest.into()]);
}

/// Starts a pad, deals with a `longjmp`, and leaves the builder where an exception goes on.
fn set_jumps_apart(b: &mut Builder<'_>, jumps: Option<&Jumps>) {
    let threw = read(b, THREW);
    clear(b, THREW);
    if b.module.directives.setjmp == Setjmp::Emscripten {
        let [exception, longjmp] = [(); 2].map(|()| b.append_block(&[]));
        let is_exception = b.compare_with(Comparison::Eq, threw, EXCEPTION);
        b.terminate(Op::Branch, &[is_exception], [exception.into(), longjmp.into()]);
        b.block = longjmp;
        jump(b, threw, jumps);
        b.block = exception;
    }
}

/// Ends the block by completing a `longjmp` to `buffer`, here or in a caller.
fn jump(b: &mut Builder<'_>, buffer: Value, jumps: Option<&Jumps>) {
    let value = read(b, THREW_VALUE);
    if let Some(jumps) = jumps {
        let elsewhere = b.append_block(&[]);
        jumps.resume(b, buffer, value, elsewhere);
        b.block = elsewhere;
    }
    call(b, LONGJMP, &[buffer, value], &[]);
    b.terminate(Op::Unreachable, &[], []);
}

fn address(b: &mut Builder<'_>, name: &str) -> Value {
    match b.module.symbols.find(name).filter(|&it| b.module.symbols[it].thread_local.is_some()) {
        Some(symbol) => b.emit(Op::ThreadLocalAddress { symbol }, Type::I32, &[]),
        None => b.routine(name),
    }
}

fn read(b: &mut Builder<'_>, name: &str) -> Value {
    let address = address(b, name);
    b.load(Type::I32, address, Align::of(Type::I32))
}

fn clear(b: &mut Builder<'_>, name: &str) {
    let (address, zero) = (address(b, name), b.constant(Type::I32, 0));
    b.store(address, zero, Align::of(Type::I32));
}

/// Gives each call of a family its own member, such as `invoke_vii`.
pub fn name_imports(module: &Module, output: &mut emit::Module) {
    if !is_wanted(module) {
        return;
    }
    let mut members = FxHashMap::default();
    for relocation in output.functions.iter_mut().flat_map(|function| &mut function.relocations) {
        let Reference::Wasm(WasmField::Callee(callee, signature)) = &mut relocation.reference
        else {
            continue;
        };
        let name = match &*output.symbols[*callee].name {
            INVOKE => {
                let result = signature.results.first().map_or('v', letter);
                format!(
                    "invoke_{result}{}",
                    String::from_iter(signature.parameters.iter().skip(1).map(letter))
                )
            }
            // The number counts two arguments that it no longer has.
            FIND_CATCH => format!("__cxa_find_matching_catch_{}", signature.parameters.len() + 2),
            _ => continue,
        };
        *callee = *members.entry(name).or_insert_with_key(|name| {
            module.symbols.find(name).map(Into::into).unwrap_or_else(|| {
                let mut import = emit::Symbol::new(name, emit::SymbolKind::Function);
                (import.import_module, import.import_name) =
                    (Some("env".into()), Some(name.clone()));
                output.symbols.push(import)
            })
        });
    }
}

fn letter(ty: &ValueType) -> char {
    match ty {
        ValueType::I32 => 'i',
        ValueType::I64 => 'j',
        ValueType::F32 => 'f',
        ValueType::F64 => 'd',
        ValueType::ExternRef => 'X',
        ValueType::FuncRef => 'F',
        _ => 'V',
    }
}
