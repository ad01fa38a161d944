//! The form in which one compilation hands small functions to others, for them to inline.

use std::fmt;

use twox_hash::XxHash64;
use varloc_mir::generic::Function;
use varloc_mir::ir::Module;
use varloc_mir::pass;
use varloc_mir::pipeline::{self, Backend, Body, Stage, Text, Unit};
use varloc_optimise::Exports as Functions;

use crate::Error;

/// The small functions of one module. This serves `varloc cargo`. It is no part of the API, and only
/// the varloc that made it can use it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Exports {
    /// Their symbols, by which most importers can tell that they need not read the rest.
    pub names: Vec<String>,
    /// A module of MIR text.
    pub mir: String,
}

/// A digest, which is enough to tell two apart.
impl fmt::Debug for Exports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Exports({:016x})", XxHash64::oneshot(0, self.mir.as_bytes()))
    }
}

impl Exports {
    pub(crate) fn new<T: Backend>(Functions { module, functions }: Functions) -> Self {
        let names = functions.iter().map(|it| module.symbols[it.symbol].name.clone()).collect();
        let bodies = functions.into_iter().map(Body::Generic).collect();
        Exports { names, mir: pipeline::print(&Unit::<T> { module, stage: Stage::INPUT, bodies }) }
    }
}

/// The functions of `imports` that `module` declares.
pub(crate) fn import<T: Backend>(
    module: &mut Module,
    imports: &[Exports],
    options: &pass::Options,
) -> Result<Vec<Function>, Error> {
    let is_needed = |it: &&Exports| it.names.iter().any(|name| Functions::is_wanted(module, name));
    let parse = |exports: &Exports| {
        let text = Text::new(exports.mir.as_bytes(), Some(module.architecture))?;
        let Unit { module, bodies, .. } = text.parse::<T>(options)?;
        Ok(Functions { module, functions: bodies.into_iter().map(Body::into_generic).collect() })
    };
    let needed: Result<Vec<_>, _> = imports.iter().filter(is_needed).map(parse).collect();
    Ok(needed.map_err(Error::of_text)?.into_iter().flat_map(|it| it.import_into(module)).collect())
}
