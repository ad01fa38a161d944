//! Turns the names of passes in the options into stages of one target's pipeline.

use varloc_mir::pipeline::{Backend, Stage};

use crate::{Emit, Error, ErrorKind, Level, Options, Passes};

/// The name of the whole module stage, after which functions are still at stage `input`.
const OPTIMISE: &str = "optimise";

/// What the optimiser does, before all that follows.
#[derive(Clone, Copy)]
pub(crate) enum ModuleStage {
    Skipped,
    Whole,
    Only(&'static str),
}

impl ModuleStage {
    /// Whether the optimiser will get what is read, now or once MIR that is saved at `input` is resumed.
    pub fn is_ahead(options: &Options) -> bool {
        match &options.emit {
            Emit::Mir(Passes::Only(name) | Passes::Through(name)) if name == OPTIMISE => true,
            Emit::Mir(Passes::Only(_)) => false,
            _ => options.optimise && options.level != Level::Fast,
        }
    }

    fn new<T: Backend>(options: &Options, input: Stage<T>) -> Self {
        let is_wanted = options.optimise && options.level != Level::Fast && input == Stage::INPUT;
        match &options.emit {
            Emit::Mir(Passes::Only(name) | Passes::Through(name)) if name == OPTIMISE => {
                Self::Whole
            }
            Emit::Mir(Passes::Only(name)) => {
                let pass = varloc_optimise::pass_names().find(|pass| pass == name);
                pass.map_or(Self::Skipped, Self::Only)
            }
            Emit::Mir(Passes::Through(name)) if name == Stage::<T>::INPUT.name() => Self::Skipped,
            _ if is_wanted => Self::Whole,
            _ => Self::Skipped,
        }
    }
}

pub(crate) struct Plan<T> {
    pub module_stage: ModuleStage,
    /// The stage to treat the input as being at. It is later than its own if passes are skipped.
    pub first: Stage<T>,
    /// The stages to print, in order.
    pub printed: Vec<Stage<T>>,
    pub last: Stage<T>,
}

impl<T: Backend> Plan<T> {
    /// The plan for input at the stage `input`.
    pub fn new(options: &Options, input: Stage<T>) -> Result<Self, Error> {
        let module_stage = ModuleStage::new(options, input);
        let (first, last) = match &options.emit {
            Emit::Mir(Passes::Only(_)) if !matches!(module_stage, ModuleStage::Skipped) => {
                (input, Stage::INPUT)
            }
            Emit::Mir(Passes::Through(name)) => (input, named(name)?),
            Emit::Mir(Passes::Only(name)) => {
                let pass = named(name)?;
                (before(pass, input)?, pass)
            }
            _ => (input, Stage::LAST),
        };
        if last < input {
            return Err(misuse(format!(
                "the input is at stage `{input}`, which is after `{last}`"
            )));
        }
        let printed = options.print_after.iter().map(|name| named(name));
        let printed: Vec<_> = printed.collect::<Result<_, _>>()?;
        if let Some(stage) = printed.iter().find(|&stage| !(first..=last).contains(stage)) {
            return Err(misuse(format!("cannot print after `{stage}`, which will not run")));
        }
        let printed = Stage::all().filter(|stage| printed.contains(stage)).collect();
        Ok(Plan { module_stage, first, printed, last })
    }
}

fn named<T: Backend>(name: &str) -> Result<Stage<T>, Error> {
    Stage::named(name).or((name == OPTIMISE).then_some(Stage::INPUT)).ok_or_else(|| {
        let names = Stage::<T>::names().join(", ");
        misuse(format!("this target has no pass `{name}`; its stages are {names}"))
    })
}

/// The stage that `pass` starts from, if `input` can stand for it.
fn before<T: Backend>(pass: Stage<T>, input: Stage<T>) -> Result<Stage<T>, Error> {
    match pass.previous().filter(|&before| input <= before) {
        None => Err(misuse(format!("the input is at stage `{input}`, so `{pass}` cannot run"))),
        Some(before) if input < Stage::SELECTED && before >= Stage::SELECTED => {
            Err(misuse(format!("`{pass}` needs MIR at stage `select` or later, not `{input}`")))
        }
        Some(before) => Ok(before),
    }
}

fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Options, message)
}
