//! Runs the passes: on which functions, in what order, and with the verifier between them.

use rayon::prelude::*;
use varloc_mir::generic::Function;
use varloc_mir::ir::{Attribute, Module, Symbol};
use varloc_mir::pass::{self, Inquiry, Kept, Options, Statistics};
use varloc_mir::{Error, Result, prepare};

use crate::pass::{Context, Pass};
use crate::{FIRST, REMOVE_DEAD_FUNCTIONS, dead_functions};

/// A [`pass::Context`] without its module, which the optimiser changes as it goes.
#[derive(Clone, Copy)]
pub struct Optimiser<'a> {
    pub options: &'a Options,
    pub kept: &'a Kept,
    pub statistics: Option<&'a Statistics>,
    pub inquiry: Option<&'a Inquiry>,
    /// Checks a function of generic MIR, under [`Options::verify`].
    pub verify: fn(&pass::Context<'_>, &Function) -> Result<()>,
}

/// A fault that the verifier found in one function.
#[derive(Debug)]
pub struct Failure {
    pub symbol: Symbol,
    /// The line of the input that the function starts on.
    pub line: u32,
    pub error: Error,
}

impl Optimiser<'_> {
    /// Does what needs no other function. That shrinks a function, so it should follow reading at once.
    pub fn begin(&self, module: &Module, function: &mut Function) -> Result<()> {
        if is_optimised_already(function) {
            return Ok(());
        }
        self.run_passes(&self.context(module), FIRST, function)
    }

    /// Optimises a module whose functions have all [begun](Self::begin).
    pub fn finish(
        &self,
        module: &mut Module,
        functions: &mut Vec<Function>,
    ) -> Result<(), Failure> {
        self.remove_dead_functions(module, functions);
        Ok(())
    }

    /// Runs the pass with one of the [names](crate::pass_names), and no other.
    pub fn run_alone(
        &self,
        name: &str,
        module: &mut Module,
        functions: &mut Vec<Function>,
    ) -> Result<(), Failure> {
        if name == REMOVE_DEAD_FUNCTIONS {
            self.remove_dead_functions(module, functions);
            return Ok(());
        }
        let pass = FIRST.iter().find(|pass| pass.name == name).expect("the name of a pass");
        let cx = self.context(module);
        each(functions, |function| self.run_passes(&cx, std::slice::from_ref(pass), function))
    }

    fn remove_dead_functions(&self, module: &mut Module, functions: &mut Vec<Function>) {
        let remove = || dead_functions::run(module, functions);
        Statistics::timed(self.statistics, REMOVE_DEAD_FUNCTIONS, remove);
    }

    fn context<'c>(&'c self, module: &'c Module) -> Context<'c> {
        let Optimiser { options, kept, statistics, inquiry, .. } = *self;
        Context { shared: pass::Context { module, options, kept, statistics, inquiry } }
    }

    fn run_passes(&self, cx: &Context<'_>, passes: &[Pass], function: &mut Function) -> Result<()> {
        passes.iter().try_for_each(|pass| {
            cx.timed(pass.name, || (pass.run)(cx, function));
            self.check(cx, pass.name, function)
        })
    }

    fn check(&self, cx: &Context<'_>, pass: &str, function: &Function) -> Result<()> {
        if !self.options.verify {
            return Ok(());
        }
        (self.verify)(cx, function).map_err(|error| Error {
            message: format!("{}, after `{pass}`", error.message),
            ..error
        })
    }
}

/// Whether this optimiser or LLVM's has had the function. The rules can't be kept for such code.
fn is_optimised_already(function: &Function) -> bool {
    let repairs = [prepare::TRACK_ASSIGNMENTS.name, prepare::HIDE_STALE_MEMORY.name];
    function.has(Attribute::HasStatements)
        || prepare::requested(function).any(|pass| repairs.contains(&pass))
}

/// Does `work` on the functions in parallel. The first failure is the first in their order.
fn each(
    functions: &mut [Function],
    work: impl Fn(&mut Function) -> Result<()> + Sync,
) -> Result<(), Failure> {
    let failure = functions.par_iter_mut().find_map_first(|function| {
        let error = work(function).err()?;
        Some(Failure { symbol: function.symbol, line: function.line, error })
    });
    failure.map_or(Ok(()), Err)
}
