//! `varloc explain`: its arguments, and where each kind of input gets its IR.

mod answer;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, Subcommand, value_parser};
use varloc_inspect::Pattern;
use varloc_inspect::explain::{Error, LEAST_WIDTH};

use super::backend::{Unit, end_of_options};
use super::cargo::{Origin, Survey};
use super::cc::{self, Mode};
use super::compile::Generation;
use super::{Misuse, files};

const EXAMPLES: &str = "\
Examples:
  varloc explain cc --target=wasm32-wasi -O2 x.c --function parse
  varloc explain c++ --target=aarch64-linux-gnu -Og x.cpp --function Parser::next --variable end
  varloc explain cargo build --release --target wasm32-wasip1 --function stock::count
  varloc explain x.ll --function parse              IR, as `varloc compile` takes it
  varloc explain x.ll --function parse --optimise   the same, if no other optimiser has had it";

/// Show where a function's variables live at each instruction, and why they are ever missing.
#[derive(Args)]
#[command(after_help = EXAMPLES, args_override_self = true, args_conflicts_with_subcommands = true)]
#[command(disable_help_subcommand = true)]
pub struct Arguments {
    #[command(subcommand)]
    build: Option<Build>,

    /// A .ll, .bc or .mir file, or - for standard input
    #[arg(required = true)]
    input: Option<PathBuf>,

    #[command(flatten)]
    query: Option<Query>,

    #[command(flatten, next_help_heading = "For a file of IR")]
    generation: Generation,
}

/// A command that builds the function.
#[derive(Subcommand)]
enum Build {
    /// Explain the code that `varloc cc` would build from these arguments.
    Cc(BuildArguments),
    /// The same for `varloc c++`.
    #[command(name = "c++")]
    Cxx(BuildArguments),
    /// The same for `varloc cargo` with build, run, test, bench or rustc.
    Cargo(BuildArguments),
}

#[derive(Args)]
#[command(args_override_self = true)]
struct BuildArguments {
    #[command(flatten)]
    query: Query,

    /// As that command takes them; the options above may be among them
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// What to show.
#[derive(Args)]
struct Query {
    /// The function's name in the source, or its symbol
    #[arg(long, value_name = "NAME")]
    function: String,

    /// Show the copies of the function that were inlined in this one
    #[arg(long = "in", value_name = "CALLER")]
    caller: Option<String>,

    /// Show only these variables, and only the code near their changes
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    variable: Vec<String>,

    /// Also show the variables and lines of the functions that were inlined in it
    #[arg(long)]
    inlined: bool,

    /// Show every instruction, even far from any change
    #[arg(long)]
    unfold: bool,

    /// The most characters in a line [default: the terminal's, or 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(LEAST_WIDTH as i64..))]
    width: Option<u16>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let compiled = |BuildArguments { query, words }, mode| {
        answer::page(&cc::units(words, mode)?, &query, Path::new(""))
    };
    let page = match arguments {
        Arguments { build: Some(Build::Cc(arguments)), .. } => compiled(arguments, Mode::C),
        Arguments { build: Some(Build::Cxx(arguments)), .. } => compiled(arguments, Mode::Cxx),
        Arguments { build: Some(Build::Cargo(arguments)), .. } => package(arguments),
        Arguments { input: Some(path), query: Some(query), generation, .. } => {
            refuse_source(&path)?;
            let (name, options) = (files::name(&path), generation.options(&path));
            let unit = Unit { name, ir: files::read(&path)?, options };
            answer::page(&[unit], &query, &path.with_file_name(""))
        }
        _ => unreachable!("clap requires a build, or an input and a function"),
    };
    files::print(&page?)
}

/// Compiles as little of a Cargo package as it takes to find the function.
fn package(BuildArguments { query, words }: BuildArguments) -> Result<String> {
    let survey = Survey::new(words)?;
    let page = |origin, word| answer::page(&survey.units(origin, word)?, &query, Path::new(""));
    let keyword = Pattern::new(query.caller.as_ref().unwrap_or(&query.function)).keyword();
    for origin in [Origin::Local, Origin::Downloaded] {
        match page(origin, keyword) {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Absent(_))) => {}
            answer => return answer,
        }
    }
    // The error suggests names from all of the user's own code.
    page(Origin::Local, "")
}

/// A source file's code depends on its flags, so it needs the command that builds it.
fn refuse_source(path: &Path) -> Result<()> {
    const CARGO: &str = "cargo build --target wasm32-wasip1";
    let name = files::name(path);
    let command = match path.extension().and_then(|it| it.to_str()) {
        Some("c") => format!("cc --target=wasm32-wasi -O2 {name}"),
        Some("cc" | "cpp" | "cxx" | "C") => format!("c++ --target=wasm32-wasi -O2 {name}"),
        Some("rs" | "toml") => CARGO.into(),
        _ if path.join("Cargo.toml").is_file() => CARGO.into(),
        _ => return Ok(()),
    };
    bail!(Misuse(format!(
        "{name} is not IR: give the command that builds it, as in\n  \
         varloc explain {command} --function NAME"
    )))
}

/// In a command line for `explain` and a build, moves the options of [`Query`] to just after the name
/// of the build. clap takes all that follows another program's first argument for that program's.
pub fn put_query_first(words: &mut Vec<OsString>) {
    if words.get(1).is_none_or(|command| command != "explain") {
        return;
    }
    let query = Query::augment_args(clap::Command::new("query"));
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let end = end_of_options(words).max(2);
    let mut options = words[2..end].iter().cloned();
    while let Some(word) = options.next() {
        let long = word.to_str().and_then(|word| word.strip_prefix("--")).unwrap_or_default();
        let name = long.split('=').next();
        match query.get_arguments().find(|option| option.get_long() == name) {
            Some(option) => {
                let has_next_word = option.get_action().takes_values() && !long.contains('=');
                ours.push(word);
                ours.extend(options.by_ref().take(has_next_word.into()));
            }
            None => theirs.push(word),
        }
    }
    if theirs.first().and_then(|word| word.to_str()).is_some_and(Build::has_subcommand) {
        theirs.splice(1..1, ours);
        words.splice(2..end, theirs);
    }
}
