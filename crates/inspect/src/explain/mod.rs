//! `varloc explain`: a function's source and instructions, beside a lane for each variable.
//!
//! Instructions, lines and locations come from a finished object, so they are what a debugger will
//! find. Only the reasons for gaps come from the compiler.
//!
//! 1. `search` finds the function among the objects, and `subject` its own code and variables.
//! 2. `lanes` chooses the variables that the page has room for.
//! 3. The compiler goes through that object's input again, and accounts for those variables alone.
//!    Accounting for all would cost their number times the function's size.
//! 4. `page` draws the `heading`, and the `rows` beside the `listing` and the `sources`.

mod heading;
mod lanes;
mod listing;
mod notation;
mod page;
mod reasons;
mod rows;
mod search;
mod sources;
mod subject;

use std::path::{Path, PathBuf};

use varloc_binary::Binary;
use varloc_mir::pass::Inquiry;

use self::lanes::Choice;
use self::page::Page;
use self::search::Module;

/// The fewest characters that a line of the page can do with.
pub const LEAST_WIDTH: usize = 60;

/// Gives the text of a source file, from the folder that the front end ran in and the file's path.
pub type ReadSource<'a> = &'a dyn Fn(&Path, &Path) -> Option<Vec<u8>>;

/// What to explain.
pub struct Question<'a> {
    /// A [name](crate::Pattern) in the source, or a symbol.
    pub function: &'a str,
    /// The function in which to look for inlined copies of that one.
    pub caller: Option<&'a str>,
    /// The names of the variables to show. With none, all are shown that there is room for.
    pub variables: &'a [String],
    /// Whether to show the variables and lines of the functions that were inlined into it.
    pub shows_inlined: bool,
    /// Whether to show every instruction, even far from any change.
    pub is_unfolded: bool,
    /// The most characters in a line, and at least [`LEAST_WIDTH`].
    pub width: usize,
    /// Where the source's lines come from.
    pub read_source: ReadSource<'a>,
}

/// An object, and how it was compiled.
pub struct Compilation {
    /// What messages call its input.
    pub name: String,
    /// The object.
    pub object: Vec<u8>,
    /// The flag of the optimisation level, such as `-O2`.
    pub level: &'static str,
    /// The folders of code that is not the user's own.
    pub library_paths: Vec<PathBuf>,
    /// The symbols of the functions on whose variables tracking gave up.
    pub untracked: Vec<String>,
}

/// Why there is no explanation.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An object can't be read.
    #[error(transparent)]
    Object(#[from] varloc_binary::Error),
    /// None of the objects describes the function.
    #[error("{0}")]
    Absent(String),
    /// A name in the question fits several functions, or no variable.
    #[error("{0}")]
    Name(String),
}

/// Answers `question`, as text in colour. `compile_again` gets the index of one of the `compilations`,
/// and must repeat it with an inquiry.
pub fn explain<E: From<Error>>(
    compilations: &[Compilation],
    question: &Question<'_>,
    compile_again: impl FnOnce(usize, &Inquiry) -> Result<(), E>,
) -> Result<String, E> {
    let binaries: Result<Vec<_>, _> =
        compilations.iter().map(|it| Binary::new(&it.object)).collect();
    let binaries = binaries.map_err(Error::Object)?;
    let modules = Module::read_all(compilations, &binaries)?;
    let (module, subject) = search::subject(&modules, question)?;
    let wanted = subject.variables(question)?;
    let choice = Choice::new(subject.host, &wanted, question.width);

    let symbols = module.symbols_of(subject.host);
    let inquiry = Inquiry::new(symbols.iter().map(|&it| it.into()).collect(), choice.identities());
    compile_again(module.index, &inquiry)?;
    let is_untracked = module.compilation.untracked.iter().any(|it| symbols.contains(&&**it));
    let account = inquiry.into_account();
    debug_assert!(account.is_some() || is_untracked, "tracking gave no account");
    let (histories, lines) = account.map(|it| (it.variables, it.lines)).unzip();

    let (extent, binary) = (subject.host.extent(), module.binary);
    let code = binary.code(extent.clone()).map_err(Error::Object)?;
    let (target, instructions) = match binary.is_wasm() {
        true => ("wasm32", listing::wasm(&module.compilation.object, &code, extent.clone())),
        false => ("aarch64", Ok(listing::aarch64(&code, extent.start))),
    };
    let rows = binary.unit_at(subject.host.unit).and_then(|unit| unit.rows());
    let mut rows = rows.map_err(Error::Object)?;
    rows.retain(|row| extent.contains(&row.range.start));
    let page = Page {
        question,
        shows_inlined: question.shows_inlined || wanted.iter().any(|&it| subject.is_inlined(it)),
        subject,
        setting: format!("{target} {}", module.compilation.level),
        lanes: choice.into_lanes(histories),
        instructions: instructions.map_err(Error::Object)?,
        line_table: rows,
        lines: lines.unwrap_or_default(),
        section_address: code.section_address,
        is_untracked,
    };
    Ok(page.text())
}
