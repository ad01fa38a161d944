//! What a back end is, and how a function goes through its passes.
//!
//! A pipeline is the target's generic passes, then `select`, then the passes on its own
//! instructions. A function's [`Stage`] is named after the last of them that has run.

mod parse;
mod print;

use std::fmt;
use std::marker::PhantomData;

use varloc_source::ScopeId;

pub use parse::{Text, TextError};
pub use print::print;

use crate::ir::{Assembly, Function, Module, Opcode, Spot, StackUsage, Symbol};
use crate::output::Statement;
use crate::pass::{Context, Options, Pass};
use crate::text::Field;
use crate::verify::{self, Fault, Legality};
use crate::{Error, Result, generic, legalise, prepare};

/// The passes and the encoder of one target. Every pass runs at every level, and looks at
/// [the level](Options::level) itself.
pub trait Backend: Sized + 'static {
    /// Declared with `instruction_set!`.
    type Op: Opcode + Field;

    /// The passes before [`select`](Self::select).
    const GENERIC_PASSES: &'static [Pass<generic::Op>];

    /// The passes after it.
    const PASSES: &'static [Pass<Self::Op>];

    /// The name of the first pass that may leave a value without exactly one definition that
    /// dominates its uses.
    const LEAVES_SSA: &'static str;

    /// The name in MIR text of each [register](crate::ir::Place::Register).
    const REGISTERS: &'static [&'static str] = &[];

    /// Gives the module's symbols the signatures that the ABI pass will give their bodies. This
    /// ends the module stage.
    fn lower_declarations(module: &mut Module, options: &Options);

    fn select(context: &Context<'_>, function: generic::Function) -> Result<Function<Self::Op>>;

    /// Checks what the later passes and [`finish`](Self::finish) take for granted about a function
    /// at `stage`. The rules that hold for every instruction set have been checked already.
    fn verify(
        _context: &Context<'_>,
        _function: &Function<Self::Op>,
        _stage: Stage<Self>,
    ) -> Result<()> {
        Ok(())
    }

    /// Encodes a function that has been through every pass, and tracks its variables.
    fn finish(context: &Context<'_>, function: &Function<Self::Op>) -> Result<Finished>;

    /// Adds to the output what only the target knows, such as the wasm types of its symbols.
    fn complete(_context: &Context<'_>, _output: &mut varloc_emit::Module) {}
}

/// A function as the emitter takes it.
pub struct Finished {
    pub code: varloc_emit::Function,
    /// Its inline assembly, in order.
    pub statements: Vec<Statement>,
    pub debug: Option<crate::track::Described>,
    pub stack: StackUsage,
}

/// How far a function is along the pipeline of `T`. It prints as its name.
pub struct Stage<T> {
    passes_run: usize,
    target: PhantomData<fn() -> T>,
}

impl<T: Backend> Stage<T> {
    /// As it was read.
    pub const INPUT: Self = Stage::after(0);
    /// Just after [`Backend::select`].
    pub const SELECTED: Self = Stage::after(T::GENERIC_PASSES.len() + 1);
    /// Ready for [`Backend::finish`].
    pub const LAST: Self = Stage::after(Self::SELECTED.passes_run + T::PASSES.len());

    const fn after(passes_run: usize) -> Self {
        Stage { passes_run, target: PhantomData }
    }

    /// Every stage, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..=Self::LAST.passes_run).map(Stage::after)
    }

    pub fn names() -> Vec<&'static str> {
        Self::all().map(Self::name).collect()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|stage| stage.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self.passes_run.checked_sub(Self::SELECTED.passes_run) {
            None if self.passes_run == 0 => "input",
            None => T::GENERIC_PASSES[self.passes_run - 1].name,
            Some(0) => "select",
            Some(later) => T::PASSES[later - 1].name,
        }
    }

    pub fn previous(self) -> Option<Self> {
        self.passes_run.checked_sub(1).map(Stage::after)
    }

    /// Whether the target has a pass of this name, and it has run.
    pub fn has_run(self, pass: &str) -> bool {
        Self::named(pass).is_some_and(|stage| stage <= self)
    }

    /// A request that outlived its pass would go unheeded.
    fn check_requests<Op>(self, function: &Function<Op>) -> Result<()> {
        match prepare::requested(function).find(|pass| self.has_run(pass)) {
            Some(pass) => Err(Error::invalid(format!("`{pass}` leaves no request for it"))),
            None => Ok(()),
        }
    }

    fn legality(self) -> Legality {
        Legality {
            passes_legal_vectors: self.has_run(legalise::vectors::LOWER_VECTOR_ABI),
            has_legal_vectors: self.has_run(legalise::vectors::SPLIT_VECTORS),
            has_no_lifetimes: self.has_run(prepare::DROP_LIFETIMES.name),
            has_no_queries: self.has_run(prepare::DROP_QUERIES.name),
            has_no_unreachable_blocks: self.has_run(legalise::SIMPLIFY_FLOW.name),
            is_expanded: self.has_run(legalise::EXPAND_OPERATIONS.name),
            has_no_switches: self.has_run(legalise::LOWER_SWITCHES.name),
            has_legal_types: self.has_run(legalise::LEGALISE_INTEGERS.name),
        }
    }
}

// A derive would ask the same of `T`.
impl<T> Clone for Stage<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Stage<T> {}

impl<T> PartialEq for Stage<T> {
    fn eq(&self, other: &Self) -> bool {
        self.passes_run == other.passes_run
    }
}

impl<T> PartialOrd for Stage<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        self.passes_run.partial_cmp(&other.passes_run)
    }
}

impl<T: Backend> fmt::Display for Stage<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A module with the bodies of its functions, all at one stage.
pub struct Unit<T: Backend> {
    pub module: Module,
    pub stage: Stage<T>,
    pub bodies: Vec<Body<T>>,
}

/// Evaluates an expression on the function in a [`Body`], whichever its instruction set.
macro_rules! with_function {
    ($body:expr, $function:ident => $result:expr) => {
        match $body {
            $crate::pipeline::Body::Generic($function) => $result,
            $crate::pipeline::Body::Selected($function) => $result,
        }
    };
}
use with_function;

/// A function before or after selection.
pub enum Body<T: Backend> {
    Generic(generic::Function),
    Selected(Function<T::Op>),
}

impl<T: Backend> Body<T> {
    pub fn symbol(&self) -> Symbol {
        with_function!(self, function => function.symbol)
    }

    pub fn subprogram(&self) -> Option<ScopeId> {
        with_function!(self, function => function.subprogram)
    }

    /// The function, which must not have been through selection.
    pub fn into_generic(self) -> generic::Function {
        match self {
            Body::Generic(function) => function,
            Body::Selected(_) => unreachable!("this stage is before selection"),
        }
    }

    /// The line of the input file that the function starts on.
    pub fn line(&self) -> u32 {
        with_function!(self, function => function.line)
    }

    /// A copy, if the function has assembly whose size only the assembler can tell.
    pub fn copy_to_measure(&self) -> Option<Self> {
        let Body::Selected(function) = self else { return None };
        function
            .assemblies
            .values()
            .any(Assembly::has_code)
            .then(|| Body::Selected(function.clone()))
    }

    /// Notes the size that the assembler has found for one of its statements.
    pub fn measure(&mut self, statement: &Statement, size: u32) {
        with_function!(self, function => function.assemblies[statement.assembly].measured = Some(size));
    }

    /// Runs the passes that take a function from one stage to a later one.
    pub fn run(mut self, context: &Context<'_>, from: Stage<T>, to: Stage<T>) -> Result<Self> {
        for stage in (from.passes_run + 1..=to.passes_run).map(Stage::after) {
            self = context.timed(stage.name(), || self.run_pass(context, stage))?;
            if context.options.verify {
                self.verify(context, stage)?;
            }
        }
        Ok(self)
    }

    /// Takes a function to a later stage, if it keeps that stage's rules without the passes between.
    /// Those before `simplify-flow` do run, since they carry out what the input asks for.
    pub fn skip(self, context: &Context<'_>, from: Stage<T>, to: Stage<T>) -> Result<Self> {
        let is_early =
            |stage: &Stage<T>| *stage <= to && !stage.has_run(legalise::SIMPLIFY_FLOW.name);
        let body =
            self.run(context, from, Stage::all().take_while(is_early).last().unwrap_or(from))?;
        body.verify(context, to).map(|()| body)
    }

    /// Runs the passes after `stage`, and encodes the function.
    pub fn finish(self, context: &Context<'_>, stage: Stage<T>) -> Result<Finished> {
        let Body::Selected(function) = self.run(context, stage, Stage::LAST)? else {
            unreachable!("the last stage is after selection")
        };
        T::finish(context, &function)
    }

    /// Checks the rules of `stage`. An error quotes the line of MIR text that breaks one.
    pub fn verify(&self, context: &Context<'_>, stage: Stage<T>) -> Result<()> {
        context.timed("verify", || self.check(context, stage)).map_err(|fault| {
            let quote = print::quote(context.module, self, fault.spot);
            let message = format!("{}{quote}, at stage `{stage}`", fault.error.message);
            Error { message, ..fault.error }
        })
    }

    fn check(&self, context: &Context<'_>, stage: Stage<T>) -> Result<(), Fault> {
        let module = context.module;
        let check = || {
            with_function!(self, function => verify::function(module, function))?;
            with_function!(self, function => Spot::Function.check(|| stage.check_requests(function)))?;
            if !stage.has_run(T::LEAVES_SSA) {
                with_function!(self, function => verify::ssa(function))?;
            }
            match self {
                Body::Generic(function) => verify::generic(module, function, stage.legality()),
                Body::Selected(function) => {
                    Spot::Function.check(|| T::verify(context, function, stage))?;
                    verify::pads(module, function)
                }
            }
        };
        check().map_err(|Fault { spot, error }| {
            let Spot::Inst(block, index) = spot else { return Fault { spot, error } };
            let from = with_function!(self, function => function.blocks[block].insts[index].from);
            Fault { spot, error: error.at(from.site.expand()) }
        })
    }

    /// Runs the pass that `stage` is named after.
    fn run_pass(mut self, context: &Context<'_>, stage: Stage<T>) -> Result<Self> {
        match self {
            Body::Generic(function) if stage == Stage::SELECTED => {
                return T::select(context, function).map(Body::Selected);
            }
            Body::Generic(ref mut function) => {
                (T::GENERIC_PASSES[stage.passes_run - 1].run)(context, function)?;
            }
            Body::Selected(ref mut function) => {
                let index = stage.passes_run - Stage::<T>::SELECTED.passes_run - 1;
                (T::PASSES[index].run)(context, function)?;
            }
        }
        Ok(self)
    }
}
