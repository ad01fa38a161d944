//! `varloc explain`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use varloc::{Level, Message, Options};
use varloc_inspect::explain::{self, Compilation, Question};
use varloc_mir::pass::Inquiry;

use super::compile::{Generation, blame};
use super::{files, threads};

const EXAMPLES: &str = "\
Examples:
  clang --target=wasm32-wasi -O2 -g -S -emit-llvm x.c
  varloc explain x.ll --function parse                  every variable of parse
  varloc explain x.ll --function parse --variable end   only what happens to end
  varloc explain x.ll --function parse -Og              the same function at another level
  clang --target=wasm32-wasi -O2 -g -S -emit-llvm -Xclang -disable-llvm-passes x.c
  varloc explain x.ll --function parse --optimise       which pass cost a variable or a stop";

/// Larger files are not taken to be source.
const MAX_SOURCE_BYTES: u64 = 256 << 20;

/// Show where a function's variables live at each instruction, and why they are ever missing.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Arguments {
    /// A .ll, .bc or .mir file, or - for standard input
    input: PathBuf,

    /// The function's name in the source, or its symbol
    #[arg(long, value_name = "NAME")]
    function: String,

    /// Show only these variables, and only the code near their changes
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    variable: Vec<String>,

    #[command(flatten)]
    generation: Generation,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { input: path, function, variable, generation } = &arguments;
    let name = files::name(path);
    let input = files::read(path)?;
    let read_source = &|directory: &Path, file: &Path| read_source(path, directory, file);
    let question = Question { function, variables: variable, read_source };
    let options = generation.options(path);
    let compilation =
        threads::run(threads::suiting(&input), || compile(&input, &options, function));
    let compilation = compilation.map_err(|error| blame(&name, &error))?;
    let page = explain::explain(compilation, &question);
    files::print(&page.map_err(|error| anyhow!("{name}: {error}"))?)
}

/// Compiles the whole module as usual, and asks tracking about `function` on the way.
fn compile(input: &[u8], options: &Options, function: &str) -> Result<Compilation, varloc::Error> {
    let inquiry = Inquiry::new(function);
    let mut untracked = Vec::new();
    let object = varloc::compile_with_inquiry(input, options, &inquiry, |message| {
        if let Message::Untracked(symbol) = message {
            untracked.push(symbol.to_owned());
        }
    })?;
    let level = match options.level {
        Level::Fast => "-O0",
        Level::Debuggable => "-Og",
        _ => "-O2",
    };
    Ok(Compilation { object, level, accounts: inquiry.accounts(), untracked })
}

/// Looks where the front end found a file, then in the current folder, and then beside the input.
fn read_source(input: &Path, directory: &Path, file: &Path) -> Option<Vec<u8>> {
    let beside = |name: &Path| input.with_file_name("").join(name);
    let places =
        [directory.join(file), file.into(), beside(file), beside(file.file_name()?.as_ref())];
    let is_source = |path: &&PathBuf| {
        fs::metadata(path).is_ok_and(|it| it.is_file() && (1..MAX_SOURCE_BYTES).contains(&it.len()))
    };
    places.iter().filter(is_source).find_map(|path| fs::read(path).ok())
}
