//! Random programs that are aimed at the optimiser's passes.
//!
//! Each kind is a grammar whose every sentence is a program that ends, has no undefined
//! behaviour, and prints the same on every target. Its rule `function` defines `fN`, and a `testN`
//! that calls it and hashes what it did. Its rule `flags` gives arguments for clang.

mod grammar;

use std::{fmt, fs};

use anyhow::Result;
use clap::ValueEnum;

use self::grammar::{Grammar, Writer};
use super::source::{Project, SourceFile, Sources};
use crate::Target;
use crate::toolkit::Entry;

/// Starting the tools costs more than a function, so a program has many.
const FUNCTIONS: u32 = 16;

/// What a program is aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    /// Loads and stores that may or may not meet: types, `restrict`, unions, copies and escapes.
    Aliasing,
    /// Locals that can be split and promoted, and structures that are passed by value or as varargs.
    Aggregates,
    /// Small functions in C++, with handlers, destructors and `alloca`.
    Inlining,
    /// Loops with invariants that may trap, and flags that decide later branches.
    Loops,
    /// Identities at every width, operations that are poison unless guarded, and `-fwrapv`.
    Arithmetic,
}

impl Kind {
    /// The program of a seed.
    pub(super) fn project(self, seed: u32, target: Target) -> Result<Project> {
        let (grammar, extension) = match self {
            Self::Aliasing => (include_str!("aliasing.grammar"), "c"),
            Self::Aggregates => (include_str!("aggregates.grammar"), "c"),
            Self::Inlining => (include_str!("inlining.grammar"), "cpp"),
            Self::Loops => (include_str!("loops.grammar"), "c"),
            Self::Arithmetic => (include_str!("arithmetic.grammar"), "c"),
        };
        let grammar = Grammar::parse(grammar)?;
        let mut writer = Writer::new(&grammar, seed);
        let flags = writer.write("-w $flags", 0)?;
        let mut text = format!("// {flags}\n{}", include_str!("prelude.h"));
        text += &writer.write(grammar.prelude, 0)?;
        let mut tests = String::new();
        for number in 1..=FUNCTIONS {
            text += &writer.write("\n$function\n", number)?;
            tests += &format!("  test{number}(), show({number});\n");
        }
        text += &format!("\nint main(void) {{\n{tests}}}\n");

        let name = format!("{self}-{seed}");
        let path = Entry::new(&name, &text)?
            .file(&format!("{name}.{extension}"), |path| Ok(fs::write(path, &text)?))?;
        let file = SourceFile::new(path, &flags.split_whitespace().collect::<Vec<_>>());
        Ok(Project { name, target, sources: Sources::Clang(vec![file]) })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
