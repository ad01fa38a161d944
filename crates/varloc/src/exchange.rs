//! The form in which one compilation hands small functions to others, for them to inline.
//!
//! This serves `varloc cargo`. It is no part of the API, and only the same varloc can read what one wrote.

use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::{fmt, io};

use rayon::prelude::*;
use varloc_mir::generic::Function;
use varloc_mir::ir::Module;
use varloc_mir::pass;
use varloc_mir::pipeline::{self, Backend, Body, Stage, Text, Unit};
use varloc_mir::text::excerpt;
use varloc_optimise::Offer;

use crate::{Error, ErrorKind};

/// The small functions of one module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exports {
    /// Their symbols.
    pub names: Vec<String>,
    /// A module of MIR text.
    pub mir: String,
}

/// Another module's [`Exports`]. Their text is read only if one of the names is called.
#[derive(Clone)]
pub struct Import {
    /// As in [`Exports`].
    pub names: Vec<String>,
    /// A hash of the text, which stands for it in comparisons.
    pub digest: u64,
    /// Gives the text.
    pub read: Arc<dyn Fn() -> io::Result<String> + Send + Sync + RefUnwindSafe>,
}

impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Import({:016x})", self.digest)
    }
}

impl PartialEq for Import {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Import {}

impl Exports {
    pub(crate) fn new<T: Backend>(Offer { module, functions }: Offer) -> Self {
        let names = functions.iter().map(|it| module.symbols[it.symbol].name.clone()).collect();
        let bodies = functions.into_iter().map(Body::Generic).collect();
        Exports { names, mir: pipeline::print(&Unit::<T> { module, stage: Stage::INPUT, bodies }) }
    }
}

/// The functions of `imports` that `module` declares.
pub(crate) fn import<T: Backend>(
    module: &mut Module,
    imports: &[Import],
    options: &pass::Options,
) -> Result<Vec<Function>, Error> {
    let is_wanted = |name: &str| Offer::is_wanted(module, name);
    let read = |import: &Import| {
        let text = (import.read)().map_err(|error| {
            Error::new(ErrorKind::Options, format!("cannot read a dependency's exports: {error}"))
        })?;
        let text = excerpt(&text, is_wanted);
        let unit = Text::new(text.as_bytes(), Some(module.architecture))
            .and_then(|text| text.parse::<T>(options));
        let Unit { module, bodies, .. } = unit.map_err(Error::of_text)?;
        Ok(Offer { module, functions: bodies.into_iter().map(Body::into_generic).collect() })
    };
    let needed = imports.par_iter().filter(|it| it.names.iter().any(|name| is_wanted(name)));
    let offers: Vec<Result<_, Error>> = needed.map(read).collect();
    let mut functions = Vec::new();
    for offer in offers {
        functions.extend(offer?.import_into(module));
    }
    Ok(functions)
}
