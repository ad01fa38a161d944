//! What the text calls each symbol, and each relocation's target.

use rustc_hash::{FxHashMap, FxHashSet};
use varloc_mir::ir::Assembly;
use wasmparser::{RelocationEntry, RelocationType, SymbolFlags};

use super::file::{File, Kind};
use crate::error::Error;

pub struct Names<'a> {
    file: &'a File<'a>,
    names: Vec<String>,
    /// For each function, the symbol that labels its code. Its others are aliases.
    labels: FxHashMap<u32, usize>,
}

/// The assembler takes no name in quotes where it wants a symbol.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first != '$' && !first.is_ascii_digit())
        && name.chars().all(Assembly::is_symbol_character)
}

impl<'a> Names<'a> {
    pub fn new(file: &'a File<'a>) -> Result<Self, Error> {
        let (mut names, mut labels) = (Vec::new(), FxHashMap::<u32, usize>::default());
        let mut seen = FxHashSet::default();
        for (index, symbol) in file.symbols.iter().enumerate() {
            let is_local = symbol.flags.contains(SymbolFlags::BINDING_LOCAL);
            let is_twin = !seen.insert(symbol.name) && is_local;
            if let Kind::Function(function) = symbol.kind {
                // DWARF reaches code through its label, so no other file may replace that symbol.
                // Where one may replace all the others, the code has a local twin of one of them.
                let label = labels.entry(function).or_insert(index);
                if is_twin || file.symbols[*label].flags.contains(SymbolFlags::BINDING_WEAK) {
                    *label = index;
                }
            }
            names.push(match symbol.kind {
                Kind::Section(section) => section_label(section),
                _ if is_identifier(symbol.name) && !is_twin => symbol.name.into(),
                _ if is_local => {
                    let plain = symbol.name.replace(|it| !Assembly::is_symbol_character(it), "_");
                    format!("{}{plain}.{index}", if is_identifier(&plain) { "" } else { "_" })
                }
                _ => return Err(Error::Unprintable(format!("the symbol `{}`", symbol.name))),
            });
        }
        Ok(Names { file, names, labels })
    }

    pub fn symbol(&self, index: usize) -> &str {
        &self.names[index]
    }

    /// The symbol that labels the code of a function.
    pub fn label(&self, function: u32) -> usize {
        self.labels[&function]
    }

    pub fn target(&self, relocation: &RelocationEntry) -> String {
        use RelocationType::{
            GlobalIndexLeb, MemoryAddrRelSleb, MemoryAddrTlsSleb, TableIndexRelSleb,
        };
        let symbol = &self.file.symbols[relocation.index as usize];
        let specifier = match (relocation.ty, symbol.kind) {
            (GlobalIndexLeb, Kind::Global(_)) => "",
            (GlobalIndexLeb, _) if symbol.flags.contains(SymbolFlags::TLS) => "@GOT@TLS",
            (GlobalIndexLeb, _) => "@GOT",
            (MemoryAddrRelSleb, _) => "@MBREL",
            (TableIndexRelSleb, _) => "@TBREL",
            (MemoryAddrTlsSleb, _) => "@TLSREL",
            _ => "",
        };
        let name = self.symbol(relocation.index as usize);
        match relocation.addend {
            0 => format!("{name}{specifier}"),
            addend => format!("{name}{specifier}{addend:+}"),
        }
    }
}

/// The label at the start of a custom section.
pub fn section_label(index: u32) -> String {
    format!(".Lsec{index}")
}
