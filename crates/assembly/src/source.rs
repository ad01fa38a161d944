//! What the text needs besides the object: the module's own assembly.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_mir::ir::{Assembly, Module, SymbolData};
use varloc_mir::output::Statement;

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
    pub statements: &'a [&'a Statement],
    pub reader: Reader,
    /// What each function's code needs, which may be more than its symbol asks for.
    alignments: FxHashMap<varloc_emit::SymbolId, u32>,
    /// The text of each statement.
    texts: Vec<Cow<'a, str>>,
    /// The indices of the statements of each function, by its name.
    by_function: FxHashMap<&'a str, Vec<usize>>,
    /// All that may be a symbol in the module's assembly.
    words: FxHashSet<&'a str>,
}

/// The processors and the features that some part of a module's assembly may use.
pub fn features<'a>(module: &'a Module, statements: &[&'a Statement]) -> BTreeSet<&'a str> {
    let lists = statements.iter().map(|statement| &statement.features);
    let lists: BTreeSet<_> = lists.chain([&module.directives.assembly_features]).collect();
    lists.into_iter().flat_map(|list| list.split_terminator(',')).collect()
}

impl<'a> Source<'a> {
    pub fn new(
        module: &'a Module,
        functions: &[&varloc_emit::Function],
        statements: &'a [&'a Statement],
        reader: Reader,
    ) -> Self {
        let mut by_function = FxHashMap::<_, Vec<_>>::default();
        for (index, statement) in statements.iter().enumerate() {
            let name = module.symbols[statement.function].name.as_str();
            by_function.entry(name).or_default().push(index);
        }
        let written = statements.iter().map(|statement| statement.text.as_str());
        let all = written.clone().chain([module.directives.assembly.as_str()]);
        let words = all.flat_map(|text| text.split(|it| !Assembly::is_symbol_character(it)));
        let (texts, words) = (labels::keep_apart(written), words.collect());
        let alignments = functions.iter().map(|it| (it.symbol, it.alignment)).collect();
        Source { module, alignments, statements, reader, texts, by_function, words }
    }

    /// The statements of a function, with their indices.
    pub fn statements_of(&self, name: &str) -> impl Iterator<Item = (usize, &'a Statement)> {
        self.by_function.get(name).into_iter().flatten().map(|&it| (it, self.statements[it]))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.words.contains(name)
    }

    /// The alignment of a function or a variable that comes from the module.
    pub fn alignment(&self, name: &str) -> Option<u64> {
        let symbol = self.module.symbols.find(name)?;
        let of_code = self.alignments.get(&symbol.into()).copied().unwrap_or(1);
        Some(u64::from(of_code).max(self.module.symbols[symbol].align.bytes().into()))
    }

    pub fn symbol(&self, name: &str) -> Option<&'a SymbolData> {
        self.module.symbols.find(name).map(|symbol| &self.module.symbols[symbol])
    }

    /// The symbols that the module's assembly may name. The object has only those that other code does.
    pub fn mentioned_symbols(&self) -> impl Iterator<Item = &'a SymbolData> {
        let symbols = self.module.symbols.iter().map(|(_, symbol)| symbol);
        symbols.filter(|symbol| self.mentions(&symbol.name))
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

    /// An expression for the size of each statement, and the size that its function counts on.
    pub fn sizes(&self) -> impl Iterator<Item = (String, u32)> {
        let statements = self.statements.iter().enumerate();
        statements.map(|(index, it)| (format!(".Lasm_end{index}-.Lasm_begin{index}"), it.size))
    }
}
