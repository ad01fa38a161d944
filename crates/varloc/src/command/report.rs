//! `varloc report`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use varloc_inspect::report::Report;

use super::{Misuse, files};

const EXAMPLES: &str = "\
Examples:
  varloc report x.wasm                          the total, and the worst functions and variables
  varloc report x.wasm --function parse         one function's variables
  varloc report new.o --baseline old.o          what got worse
  varloc report x --json | jq .coverage         a figure for CI
  varloc report x --html x.html                 a page with every function's lanes";

/// Measure how much of their scopes the variables of a wasm or ELF file have a location in.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Arguments {
    /// An object or a linked file with DWARF, from any compiler, or - for standard input
    object: PathBuf,

    /// Another build of the same code, to compare with
    #[arg(long, value_name = "OBJECT")]
    baseline: Option<PathBuf>,

    /// Only the functions of this name or symbol; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,

    /// How many functions and variables to list
    #[arg(long, value_name = "N", default_value_t = 10, conflicts_with_all = ["json", "html"])]
    top: usize,

    /// Print everything as JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,

    /// Write everything as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { object, baseline, function, top, json, html } = &arguments;
    let mut inputs = baseline.iter().chain([object]);
    if let Some(page) =
        html.as_ref().filter(|it| inputs.any(|input| files::are_the_same(input, it)))
    {
        bail!(Misuse(format!("{} is an input: name another file after --html", page.display())));
    }
    let mut report = measure(object, function)?;
    if let Some(baseline) = baseline {
        report.compare_with(measure(baseline, function)?);
    }
    match html {
        Some(page) => files::write(page, report.html().as_bytes()),
        None if *json => files::print(&report.json()),
        None => files::print(&report.text(*top)),
    }
}

fn measure(path: &Path, functions: &[String]) -> Result<Report> {
    let name = files::name(path);
    let mut report = Report::new(&name, &files::read(path)?).context(name.clone())?;
    if !functions.is_empty() {
        report.keep_only(functions).context(name)?;
    }
    Ok(report)
}
