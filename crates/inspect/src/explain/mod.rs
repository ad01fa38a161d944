//! `varloc explain`: a function's source and instructions, beside a lane for each variable.
//!
//! The whole module is compiled as usual, and the object is read back. So instructions, lines and
//! locations are what a debugger will find. Only the reasons for gaps come from the compiler.

mod lanes;
mod listing;
mod notation;
mod page;
mod reasons;
mod search;
mod sources;

use std::path::Path;

use varloc_binary::Binary;
use varloc_mir::pass::Account;

use self::lanes::Lanes;
use self::page::Page;
use self::sources::Sources;
use crate::variables::DebugInfo;

/// Gives the text of a source file, from the folder that the front end ran in and the file's path.
pub type ReadSource<'a> = &'a (dyn Fn(&Path, &Path) -> Option<Vec<u8>> + Sync);

/// What to explain.
pub struct Question<'a> {
    /// A name in the source, with any number of its namespaces, or a symbol.
    pub function: &'a str,
    /// The names of the variables to show. With none, all are shown.
    pub variables: &'a [String],
    /// Where the source's lines come from.
    pub read_source: ReadSource<'a>,
}

/// An object, and what the compiler said of it.
pub struct Compilation {
    /// The object.
    pub object: Vec<u8>,
    /// The flag of the optimisation level, such as `-O2`.
    pub level: &'static str,
    /// The compiler's reasons for the gaps, in each function that the question might mean.
    pub accounts: Vec<Account>,
    /// The symbols of the functions on whose variables tracking gave up.
    pub untracked: Vec<String>,
}

/// Why there is no explanation.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The object has no debug info to show.
    #[error(transparent)]
    Object(#[from] varloc_binary::Error),
    /// A name in the question matches nothing, or several functions.
    #[error("{0}")]
    Name(String),
}

/// Answers `question`, as text in colour.
pub fn explain(compilation: Compilation, question: &Question<'_>) -> Result<String, Error> {
    let Compilation { object, level, accounts, untracked } = compilation;
    let binary = Binary::new(&object)?;
    let (functions, symbols) = (DebugInfo::read(&binary)?.functions, binary.symbols()?);
    let function = search::function(&functions, &symbols, question.function)?;
    search::variables(function, question.variables)?;

    let start = function.extent().start;
    let mut account =
        accounts.into_iter().find(|account| symbols.contains(&(start, &account.symbol)));
    let is_untracked = untracked.iter().any(|symbol| symbols.contains(&(start, symbol)));
    debug_assert!(account.is_some() || is_untracked, "tracking gave no account");
    let code = binary.code(function.extent())?;
    let (target, instructions) = match binary.is_wasm() {
        true => ("wasm32", listing::wasm(&object, &code, function.extent())?),
        false => ("aarch64", listing::aarch64(&code, start)),
    };
    let mut rows = binary.unit_at(function.unit)?.rows()?;
    rows.retain(|row| function.extent().contains(&row.range.start));
    let page = Page {
        function,
        setting: format!("{target} {level}"),
        lines: account.as_mut().map(|it| std::mem::take(&mut it.lines)).unwrap_or_default(),
        lanes: Lanes::new(function, account, question.variables),
        instructions,
        sources: Sources::new(rows, question.read_source),
        section_address: code.section_address,
        is_untracked,
        is_folded: !question.variables.is_empty(),
    };
    Ok(page.text())
}
