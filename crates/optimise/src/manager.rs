//! Runs the passes: on which functions, in what order, and with the verifier between them.

use cranelift_entity::EntityRef;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use varloc_mir::analysis::Cfg;
use varloc_mir::generic::Function;
use varloc_mir::ir::{Attribute, Module, Symbol};
use varloc_mir::pass::{self, Inquiry, Kept, Options, Statistics};
use varloc_mir::{Error, Result, prepare};
use varloc_source::{ScopeId, SiteId};

use crate::analysis::{Summaries, Summary, is_exact};
use crate::dead_functions;
use crate::exchange::Offer;
use crate::inline::{Callee, Callees, Nesting, Order, Plan, Round};
use crate::ledger::Census;
use crate::pass::{Context, Pass, Step, is_optimisable};
use crate::pipeline::{self, FIRST, INLINE, LAST, MAIN, REMOVE_DEAD_FUNCTIONS};

/// A round of [`Step::WhileWorthwhile`] must change more than one instruction in so many.
const FAIR_SHARE: usize = 32;
const MAX_ROUNDS: usize = 3;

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
    pub subprogram: Option<ScopeId>,
    pub error: Error,
}

/// A function of the wave that is being optimised.
struct Member {
    function: Function,
    nesting: Nesting,
    /// Whether the steps that follow inlining have yet to run.
    is_due: bool,
}

/// Enough of a function to tell roughly how much passes have changed it.
#[derive(Clone, Copy)]
struct Shape {
    insts: usize,
    edges: usize,
    blocks_ever: usize,
}

impl Shape {
    fn of(function: &Function) -> Self {
        Shape {
            insts: function.inst_count(),
            edges: function.layout.iter().map(|&it| function.blocks[it].edges.len()).sum(),
            blocks_ever: function.blocks.len(),
        }
    }

    fn change(self, function: &Function) -> usize {
        let now = Shape::of(function);
        self.insts.abs_diff(now.insts)
            + self.edges.abs_diff(now.edges)
            + self.blocks_ever.abs_diff(now.blocks_ever)
    }
}

impl Optimiser<'_> {
    /// Whether this optimiser has had the function already. Its result must not change by being read again.
    pub fn has_had(function: &Function) -> bool {
        function.has(Attribute::HasStatements)
    }

    /// Does what needs no other function. That shrinks a function, so it should follow reading at once.
    ///
    /// The optimiser leaves alone what LLVM's has changed, since the rules can't be kept for such code.
    pub fn begin(&self, module: &Module, function: &mut Function) -> Result<()> {
        let repairs = [prepare::TRACK_ASSIGNMENTS.name, prepare::HIDE_STALE_MEMORY.name];
        if prepare::requested(function).any(|pass| repairs.contains(&pass)) {
            return Ok(());
        }
        // The definition that counts is elsewhere, and a traced body could not be inlined.
        if module.symbols[function.symbol].is_advisory {
            function.instruments.clear();
        }
        self.run(&self.context(module, &Summaries::default()), FIRST, function)
    }

    /// Optimises a module whose functions have all [begun](Self::begin), or were imported. If there
    /// is an `export`, it gets those that other modules may inline.
    pub fn finish(
        &self,
        module: &mut Module,
        functions: &mut Vec<Function>,
        export: Option<&mut dyn FnMut(Offer)>,
    ) -> Result<(), Failure> {
        let summaries = self.bottom_up(module, functions, MAIN)?;
        self.remove_dead_functions(module, functions);
        if let Some(export) = export {
            let choose = || export(Offer::new(module, functions, &summaries));
            Statistics::timed(self.statistics, "export", choose);
        }
        let cx = self.context(module, &summaries);
        let begun = functions.par_iter_mut().filter(|function| Self::has_had(function));
        each(begun, |function| self.run(&cx, LAST, function))
    }

    /// Runs the pass with one of the [names](crate::pass_names), and no other.
    pub fn run_alone(
        &self,
        name: &str,
        module: &mut Module,
        functions: &mut Vec<Function>,
    ) -> Result<(), Failure> {
        match pipeline::passes().find(|pass| pass.name == name) {
            Some(pass) => {
                let summaries = Summaries::default();
                let (cx, pass) = (self.context(module, &summaries), std::slice::from_ref(pass));
                each(functions.par_iter_mut(), |function| {
                    function.delete_unreachable_blocks(&Cfg::new(function));
                    self.run_passes(&cx, pass, function)
                })?;
            }
            None if name == INLINE => drop(self.bottom_up(module, functions, &[])?),
            None => self.remove_dead_functions(module, functions),
        }
        Ok(())
    }

    /// Inlines into each function and takes it through `steps`, after the functions that it calls.
    fn bottom_up(
        &self,
        module: &mut Module,
        functions: &mut Vec<Function>,
        steps: &[Step],
    ) -> Result<Summaries, Failure> {
        let order = Statistics::timed(self.statistics, INLINE, || Order::new(module, functions));
        let symbols: Vec<_> = functions.iter().map(|function| function.symbol).collect();
        let mut waiting: Vec<_> = functions.drain(..).map(Some).collect();
        let (mut callees, mut summaries) = (Callees::default(), Summaries::default());
        for wave in &order.waves {
            let member = |function| Member {
                is_due: Self::has_had(&function),
                function,
                nesting: Nesting::default(),
            };
            let mut members: Vec<_> =
                wave.iter().filter_map(|&it| waiting[it].take()).map(member).collect();
            for round in [Round::First(&order.named_once), Round::Later] {
                self.inline(module, (&callees, &summaries), &mut members, round);
                let cx = self.context(module, &summaries);
                let due = members
                    .par_iter_mut()
                    .filter_map(|it| std::mem::take(&mut it.is_due).then_some(&mut it.function));
                each(due, |function| {
                    self.check(&cx, INLINE, function)?;
                    self.run(&cx, steps, function)
                })?;
            }
            let finish = |Member { function, nesting, .. }| {
                let is_known =
                    Self::has_had(&function) && is_exact(&module.symbols[function.symbol]);
                let summarise = || is_known.then(|| Summary::new(module, &summaries, &function));
                (
                    Statistics::timed(self.statistics, "summarise", summarise),
                    Callee::new(function, nesting),
                )
            };
            for (summary, callee) in members.into_par_iter().map(finish).collect::<Vec<_>>() {
                summary.inspect(|&summary| summaries.insert(callee.function.symbol, summary));
                callees.insert(callee);
            }
        }
        functions.extend(symbols.into_iter().filter_map(|symbol| callees.take(symbol)));
        Ok(summaries)
    }

    fn inline(
        &self,
        module: &mut Module,
        (callees, summaries): (&Callees, &Summaries),
        members: &mut [Member],
        round: Round<'_>,
    ) {
        let cx = self.context(module, summaries);
        let plan = |Member { function, nesting, .. }: &mut Member| {
            cx.timed(INLINE, || {
                let plan = Plan::new(&cx, callees, function, nesting, round);
                (plan.site_count(&cx), plan)
            })
        };
        let plans: Vec<_> = members.par_iter_mut().map(plan).collect();
        let mut next = module.source.sites.len();
        let numbered = members.iter_mut().zip(plans).filter(|(_, (_, plan))| !plan.is_empty());
        let numbered = numbered.map(|(member, (count, plan))| {
            next += count;
            (member, plan, SiteId::new(next - count))
        });
        let apply = |(member, plan, first): (&mut Member, Plan<'_>, SiteId)| {
            member.is_due = true;
            cx.timed(INLINE, || plan.apply(&cx, &mut member.function, first))
        };
        let sites: Vec<_> = numbered.collect::<Vec<_>>().into_par_iter().map(apply).collect();
        for site in sites.into_iter().flatten() {
            module.source.sites.push(site);
        }
    }

    fn remove_dead_functions(&self, module: &mut Module, functions: &mut Vec<Function>) {
        let summaries = Summaries::default();
        let cx = self.context(module, &summaries);
        let censuses: FxHashMap<_, _> =
            functions.iter().filter_map(|it| Some((it.symbol, Census::take(&cx, it)?))).collect();
        let remove = || dead_functions::run(module, functions, self.kept);
        Statistics::timed(self.statistics, REMOVE_DEAD_FUNCTIONS, remove);
        let cx = self.context(module, &summaries);
        for function in functions.iter() {
            let census = censuses.get(&function.symbol);
            census.and_then(|census| census.blame(&cx, REMOVE_DEAD_FUNCTIONS, function));
        }
    }

    fn context<'c>(&'c self, module: &'c Module, summaries: &'c Summaries) -> Context<'c> {
        let Optimiser { options, kept, statistics, inquiry, .. } = *self;
        Context { shared: pass::Context { module, options, kept, statistics, inquiry }, summaries }
    }

    fn run(&self, cx: &Context<'_>, steps: &[Step], function: &mut Function) -> Result<()> {
        let (is_optimisable, first) = (is_optimisable(function), Shape::of(function));
        let repeat = |function: &mut Function, [passes, then]: [&[Pass]; 2], rounds, share| {
            for _ in 0..rounds {
                let before = Shape::of(function);
                self.run_passes(cx, passes, function)?;
                if before.change(function) <= before.insts / share {
                    break;
                }
                self.run_passes(cx, then, function)?;
            }
            Result::Ok(())
        };
        for step in steps {
            match *step {
                Step::Always(passes) => self.run_passes(cx, passes, function)?,
                _ if !is_optimisable => {}
                Step::Run(passes) => self.run_passes(cx, passes, function)?,
                Step::IfAnyChanged(_) if first.change(function) == 0 => {}
                Step::IfAnyChanged(passes) => self.run_passes(cx, passes, function)?,
                Step::IfChanged { passes, then } => {
                    repeat(function, [passes, then], 1, usize::MAX)?
                }
                Step::WhileChanged { passes, then } => {
                    repeat(function, [passes, then], MAX_ROUNDS, usize::MAX)?;
                }
                Step::WhileWorthwhile { passes, then } => {
                    repeat(function, [passes, then], MAX_ROUNDS, FAIR_SHARE)?;
                }
            }
        }
        Ok(())
    }

    fn run_passes(&self, cx: &Context<'_>, passes: &[Pass], function: &mut Function) -> Result<()> {
        let mut census = Census::take(cx, function);
        passes.iter().try_for_each(|pass| {
            cx.timed(pass.name, || (pass.run)(cx, function));
            census = census.take().and_then(|census| census.blame(cx, pass.name, function));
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

/// Does `work` on the functions in parallel. The first failure is the first in their order.
fn each<'a>(
    functions: impl ParallelIterator<Item = &'a mut Function>,
    work: impl Fn(&mut Function) -> Result<()> + Sync,
) -> Result<(), Failure> {
    let failure = functions.find_map_first(|function| {
        let error = work(function).err()?;
        Some(Failure {
            symbol: function.symbol,
            line: function.line,
            subprogram: function.subprogram,
            error,
        })
    });
    failure.map_or(Ok(()), Err)
}
