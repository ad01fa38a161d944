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

use varloc_mir::track::Inquiry;

use self::lanes::Lanes;
use self::page::Page;
use self::sources::Sources;
use crate::binary::{self, Binary};
use crate::{Level, Message, Options, driver};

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

/// Why there is no explanation.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input does not compile.
    #[error(transparent)]
    Compile(#[from] crate::Error),
    /// Its object has no debug info to show.
    #[error(transparent)]
    Object(#[from] binary::Error),
    /// A name in the question matches nothing, or several functions.
    #[error("{0}")]
    Name(String),
}

/// Compiles `input` to an object, and answers `question` as text in colour.
pub fn explain(input: &[u8], options: &Options, question: &Question<'_>) -> Result<String, Error> {
    let inquiry = Inquiry::new(question.function);
    let mut untracked = Vec::new();
    let object = driver::compile(input, options, Some(&inquiry), &mut |message| {
        if let Message::Untracked(symbol) = message {
            untracked.push(symbol.to_owned());
        }
    })?;
    let binary = Binary::new(&object)?;
    let (functions, symbols) = (binary.debug_info()?.functions, binary.symbols()?);
    let function = search::function(&functions, &symbols, question.function)?;
    search::variables(function, question.variables)?;

    let start = function.extent().start;
    let mut accounts = inquiry.accounts().into_iter();
    let account = accounts.find(|account| symbols.contains(&(start, &account.symbol)));
    let is_untracked = untracked.iter().any(|symbol| symbols.contains(&(start, symbol)));
    debug_assert!(account.is_some() || is_untracked, "tracking gave no account");
    let code = binary.code(function.extent())?;
    let (target, instructions) = match binary.is_wasm() {
        true => ("wasm32", listing::wasm(&object, &code, function.extent())?),
        false => ("aarch64", listing::aarch64(&code, start)),
    };
    let level = match options.level {
        Level::Fast => "-O0",
        Level::Optimised => "-O2",
        Level::Debuggable => "-Og",
    };
    let page = Page {
        function,
        setting: format!("{target} {level}"),
        lanes: Lanes::new(function, account, question.variables),
        instructions,
        sources: Sources::new(binary.rows(function)?, question.read_source),
        section_address: code.section_address,
        is_untracked,
        is_folded: !question.variables.is_empty(),
    };
    Ok(page.text())
}
