//! What the text needs besides the object: the module's own assembly.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_mir::ir::{Assembly, Module};
use varloc_mir::output::Statement;

use crate::data::Quoted;
use crate::labels;
use crate::listing::{Listing, Origin};

/// The section in which the assembler leaves the size of each statement, in four bytes.
pub const SIZES: &str = ".varloc.sizes";

/// Whom a text is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// Only the assembler, which is to [measure](crate::measure) the statements. Instructions are
    /// numbers where they can be.
    Assembler,
    /// People, scripts and any assembler. The text assembles only if each statement has the size
    /// that its function counts on.
    Person,
}

pub struct Source<'a> {
    pub module: &'a Module,
    output: &'a varloc_emit::Module,
    pub statements: &'a [&'a Statement],
    pub reader: Reader,
    /// The processors and the features that some part of the module's assembly may use.
    pub features: BTreeSet<&'a str>,
    /// The alignment of each function and variable, by its name.
    alignments: FxHashMap<&'a str, u32>,
    /// The text of each statement.
    texts: Vec<Cow<'a, str>>,
    /// The indices of the statements of each function, by its name.
    by_function: FxHashMap<&'a str, Vec<usize>>,
    /// All that may be a symbol in the module's assembly.
    words: FxHashSet<&'a str>,
}

impl<'a> Source<'a> {
    pub fn new(
        module: &'a Module,
        output: &'a varloc_emit::Module,
        statements: &'a [&'a Statement],
        reader: Reader,
    ) -> Self {
        let mut by_function = FxHashMap::<_, Vec<_>>::default();
        for (index, statement) in statements.iter().enumerate() {
            let name = module.symbols[statement.function].name.as_str();
            by_function.entry(name).or_default().push(index);
        }
        let lists = statements.iter().map(|statement| &statement.features);
        let lists: BTreeSet<_> = lists.chain([&module.directives.assembly_features]).collect();
        let functions = output.functions.iter().map(|it| (it.symbol, it.alignment));
        let alignments = functions.chain(output.data.iter().map(|it| (it.symbol, it.alignment)));
        let written = statements.iter().map(|statement| statement.text.as_str());
        let all = written.clone().chain([module.directives.assembly.as_str()]);
        Source {
            module,
            output,
            statements,
            reader,
            features: lists.into_iter().flat_map(|list| list.split_terminator(',')).collect(),
            alignments: alignments.map(|(id, it)| (output.symbols[id].name.as_str(), it)).collect(),
            texts: labels::keep_apart(written),
            by_function,
            words: all
                .flat_map(|text| text.split(|it| !Assembly::is_symbol_character(it)))
                .collect(),
        }
    }

    /// The statements of a function, with their indices.
    pub fn statements_of(&self, name: &str) -> impl Iterator<Item = (usize, &'a Statement)> {
        self.by_function.get(name).into_iter().flatten().map(|&it| (it, self.statements[it]))
    }

    /// The same for the function with this place among the object's. The emitter adds its own last.
    pub fn statements_in(&self, place: usize) -> impl Iterator<Item = (usize, &'a Statement)> {
        let function = self.output.functions.get(place);
        self.statements_of(function.map_or("", |it| &self.output.symbols[it.symbol].name))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.words.contains(name)
    }

    /// The alignment of a function or a variable that the module defines.
    pub fn alignment(&self, name: &str) -> Option<u64> {
        self.alignments.get(name).map(|&alignment| alignment.into())
    }

    /// The symbols that the module's assembly may name. The object has only those that other code does.
    pub fn mentioned_symbols(&self) -> impl Iterator<Item = &'a varloc_emit::Symbol> {
        self.output.symbols.values().filter(|symbol| self.mentions(&symbol.name))
    }

    /// For text that has DWARF. `comment` starts a comment.
    pub fn forestall_dwarf(&self, comment: &str, out: &mut Listing) {
        let has_own = Assembly::statements(&self.module.directives.assembly)
            .iter()
            .any(|statement| statement.split_whitespace().take(2).eq([".file", "1"]));
        if self.reader == Reader::Person && !has_own {
            out.line(format_args!("{comment} This keeps an assembler that is given -g from describing the text itself."));
            out.line(format_args!(".file\t1 {}", Quoted(self.module.name.as_bytes())));
        }
    }

    pub fn print_top_level(&self, out: &mut Listing) {
        if !self.module.directives.assembly.is_empty() {
            out.blank_line();
            out.quote(&self.module.directives.assembly, Origin::TopLevel { line: 1 });
        }
    }

    /// Prints a statement between the labels that measure it.
    pub fn print_statement(&self, index: usize, out: &mut Listing) {
        out.label(format_args!(".Lasm_begin{index}"));
        out.quote(&self.texts[index], Origin::Statement(index));
        out.label(format_args!(".Lasm_end{index}"));
    }

    /// An expression for the size of a statement.
    pub fn size_of(index: usize) -> String {
        format!(".Lasm_end{index}-.Lasm_begin{index}")
    }

    /// That of each statement, and the size that its function counts on.
    pub fn sizes(&self) -> impl Iterator<Item = (String, u32)> {
        self.statements.iter().enumerate().map(|(index, it)| (Self::size_of(index), it.size))
    }
}
