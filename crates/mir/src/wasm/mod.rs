//! The WebAssembly target.
//!
//! Its pipeline is the two lists below. `prepare` holds the generic passes that only wasm needs,
//! `stack` those that put values on the operand stack and in locals, and `flow` those that nest the
//! blocks.

mod encode;
mod flow;
mod frame;
mod op;
mod prepare;
mod select;
mod signature;
mod simd;
mod stack;
mod verify;

pub use op::Op;

use crate::ir::{Attribute, Definition, Feature, Keyword, Module};
use crate::legalise::vectors::{LOWER_VECTOR_ABI, SPLIT_VECTORS};
use crate::pass::{Context, Options, Pass};
use crate::pipeline::{Backend, Finished, Stage};
use crate::{Result, generic, legalise, output, track};

type Function = crate::ir::Function<Op>;
type Inst = crate::ir::Inst<Op>;

/// Declares what the code for `setjmp` and for Emscripten's exceptions will name, if the module asks
/// for either.
pub fn declare_unwinding(module: &mut Module) {
    prepare::setjmp::declare(module);
    prepare::emscripten::declare(module);
}

pub struct Wasm;

impl Backend for Wasm {
    type Op = Op;

    const GENERIC_PASSES: &'static [Pass<generic::Op>] = &[
        Pass { name: "lower-setjmp", run: prepare::setjmp::run },
        Pass { name: "lower-emscripten", run: prepare::emscripten::run },
        Pass {
            name: LOWER_VECTOR_ABI,
            run: |cx, function| prepare::vectors::abi(cx.module).lower(cx, function),
        },
        Pass { name: SPLIT_VECTORS, run: prepare::vectors::split },
        crate::prepare::TRACK_ASSIGNMENTS,
        crate::prepare::HIDE_STALE_MEMORY,
        crate::prepare::DROP_LIFETIMES,
        crate::prepare::DROP_QUERIES,
        crate::prepare::INSTRUMENT,
        crate::prepare::PROTECT_STACK,
        crate::prepare::CHOOSE_FRAME_POINTER,
        Pass { name: "form-tail-calls", run: prepare::tail_calls::run },
        legalise::SIMPLIFY_FLOW,
        track::KEEP_VARIABLES,
        legalise::MERGE_PARAMETERS,
        Pass { name: "lower-threads", run: prepare::threads::run },
        legalise::EXPAND_OPERATIONS,
        Pass { name: "lower-calls", run: prepare::calls::run },
        legalise::LOWER_SWITCHES,
        legalise::EXPAND_MEMORY,
        legalise::LEGALISE_INTEGERS,
        Pass { name: "expand-missing", run: prepare::missing::run },
        legalise::COMBINE,
        legalise::DERIVE,
    ];

    const PASSES: &'static [Pass<Op>] = &[
        legalise::remove_dead_code(),
        Pass { name: "lower-frame", run: frame::run },
        Pass { name: "fix-irreducible", run: flow::irreducible::run },
        Pass { name: "bind-rethrows", run: flow::rethrows::run },
        Pass { name: "order-blocks", run: flow::order::run },
        Pass { name: "reg-stackify", run: stack::stackify::run },
        Pass { name: "colour-locals", run: stack::colour::run },
        Pass { name: "leave-ssa", run: stack::copies::run },
        Pass { name: "cfg-stackify", run: flow::stackify::run },
        Pass { name: "explicit-locals", run: stack::explicit::run },
        track::choose_nops(),
    ];

    const LEAVES_SSA: &'static str = "leave-ssa";

    fn lower_declarations(module: &mut Module, options: &Options) {
        declare_unwinding(module);
        prepare::vectors::abi(module).lower_declarations(module, options);
    }

    fn select(cx: &Context<'_>, function: generic::Function) -> Result<Function> {
        select::run(cx, function)
    }

    fn verify(cx: &Context<'_>, function: &Function, stage: Stage<Self>) -> Result<()> {
        verify::run(cx, function, stage)
    }

    fn finish(cx: &Context<'_>, function: &Function) -> Result<Finished> {
        let (mut code, statements, trace) = cx.timed("encode", || encode::run(cx, function))?;
        code.exceptions = function.exceptions.as_deref().map(output::exception_table);
        code.needs_one_thread = function.has(Attribute::HasAtomics);
        let debug = track::describe(cx, function, &trace, u16::from);
        Ok(Finished { code, statements, debug, stack: function.frame.usage })
    }

    fn complete(cx: &Context<'_>, output: &mut varloc_emit::Module) {
        for (symbol, _) in cx.module.symbols.iter() {
            if let Definition::Function(function) = cx.module.symbols.definition(symbol) {
                output.symbols[symbol.into()].signature =
                    function.signature.as_ref().map(|declared| signature::wasm_type(cx, declared));
            }
        }
        prepare::emscripten::name_imports(cx.module, output);
        let mut features = cx.module.directives.features;
        if output.functions.iter().any(encode::has_tail_call) {
            features = features.with(Feature::TailCall);
        }
        let multivalue = cx.options.multivalue.then_some("multivalue");
        output
            .features
            .extend(features.iter().map(Feature::word).chain(multivalue).map(String::from));
        if cx.module.symbols.iter().any(|(_, symbol)| has_references(&symbol.definition)) {
            output.features.push("reference-types".into());
        }
        if cx.module.symbols.iter().any(|(_, symbol)| symbol.definition == Definition::Tag) {
            output.features.extend(["exception-handling", "reference-types"].map(String::from));
        }
    }
}

fn has_references(definition: &Definition) -> bool {
    match definition {
        Definition::Global(variable) | Definition::Table(variable) => variable.ty.is_reference(),
        Definition::Function(function) => (function.signature.iter())
            .flat_map(|signature| signature.params.iter().chain(&signature.results))
            .any(|scalar| scalar.ty.is_reference()),
        _ => false,
    }
}
