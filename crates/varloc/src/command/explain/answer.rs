//! Compiles some units, and has a function in them explained.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use varloc::{Emit, Level, Message, Options};
use varloc_inspect::explain::{self, Compilation, LEAST_WIDTH, Question};
use varloc_mir::pass::Inquiry;

use super::Query;
use crate::command::backend::Unit;
use crate::command::compile::blame;
use crate::command::threads;

/// The width of a page where there is no terminal.
const WIDTH: u16 = 100;

/// Larger files are not taken to be source.
const MAX_SOURCE_BYTES: u64 = 256 << 20;

/// The page for `query`. `folder` is the last place to look for source files.
pub fn page(units: &[Unit], query: &Query, folder: &Path) -> Result<String> {
    let width = query.width.or_else(|| terminal_size::terminal_size().map(|(width, _)| width.0));
    let question = Question {
        function: &query.function,
        caller: query.caller.as_deref(),
        variables: &query.variable,
        shows_inlined: query.inlined,
        is_unfolded: query.unfold,
        width: usize::from(width.unwrap_or(WIDTH)).max(LEAST_WIDTH),
        read_source: &|directory, file| read_source(folder, directory, file),
    };
    let compilations: Vec<_> = units.iter().map(|it| compile(it, None)).collect::<Result<_>>()?;
    let again = |index: usize, inquiry: &Inquiry| compile(&units[index], Some(inquiry)).map(drop);
    explain::explain(&compilations, &question, again).map_err(|error| match units {
        [unit] if error.is::<explain::Error>() => error.context(unit.name.clone()),
        _ => error,
    })
}

fn compile(Unit { name, ir, options }: &Unit, inquiry: Option<&Inquiry>) -> Result<Compilation> {
    let options = readable(options.clone());
    let mut untracked = Vec::new();
    let log = |message: Message<'_>| {
        if let Message::Untracked(symbol) = message {
            untracked.push(symbol.to_owned());
        }
    };
    let object = threads::run(threads::suiting(ir), || match inquiry {
        None => varloc::compile_with_log(ir, &options, log),
        Some(inquiry) => varloc::compile_with_inquiry(ir, &options, inquiry, log),
    });
    Ok(Compilation {
        name: name.clone(),
        object: object.map_err(|error| blame(name, &error))?,
        level: match options.level {
            Level::Fast => "-O0",
            Level::Debuggable => "-Og",
            _ => "-O2",
        },
        library_paths: options.library_paths,
        untracked,
    })
}

/// The same code and locations, in one object.
fn readable(mut options: Options) -> Options {
    options.emit = Emit::Object;
    options.split_dwarf = None;
    options.compression = None;
    options
}

/// Looks where the front end found a file, then in the current folder, and then in `folder`.
fn read_source(folder: &Path, directory: &Path, file: &Path) -> Option<Vec<u8>> {
    let places =
        [directory.join(file), file.into(), folder.join(file), folder.join(file.file_name()?)];
    let is_source = |path: &&PathBuf| {
        fs::metadata(path).is_ok_and(|it| it.is_file() && (1..MAX_SOURCE_BYTES).contains(&it.len()))
    };
    places.iter().filter(is_source).find_map(|path| fs::read(path).ok())
}
