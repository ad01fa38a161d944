//! All of a module but the bodies of its functions, which are compiled one at a time.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use varloc_source::{GlobalPart, Program, ScopeId, SiteId};
use varloc_target::Description;

use super::{AliasType, AliasTypeData, Align, Architecture, Directives, Feature, Signature, Type};

#[derive(Clone, Debug)]
pub struct Module {
    /// The name of the source file, or empty.
    pub name: String,
    pub architecture: Architecture,
    pub symbols: Symbols,
    pub constructors: Vec<Hook>,
    pub destructors: Vec<Hook>,
    pub directives: Directives,
    pub alias_types: PrimaryMap<AliasType, AliasTypeData>,
    pub source: Program,
}

impl Module {
    pub fn new(architecture: Architecture) -> Self {
        Module {
            name: String::new(),
            architecture,
            symbols: Symbols::default(),
            constructors: Vec::new(),
            destructors: Vec::new(),
            directives: Directives::default(),
            alias_types: PrimaryMap::new(),
            source: Program::default(),
        }
    }

    pub fn target(&self) -> &'static Description {
        self.architecture.description()
    }

    #[inline]
    pub fn has_feature(&self, feature: Feature) -> bool {
        self.directives.features.has(feature)
    }

    /// Whether the code may run in several threads. If not, atomic operations are plain ones, and
    /// thread-local variables are globals.
    pub fn has_threads(&self) -> bool {
        self.target().always_has_threads || self.has_feature(Feature::Atomics)
    }

    pub fn pointer(&self) -> Type {
        Type::pointer(self.architecture)
    }

    /// The programmer's file and line at `site`, as a message shows them.
    pub fn source_line(&self, site: SiteId) -> Option<String> {
        self.line_in(self.source.sites[site].scope, self.source.sites[site].line)
    }

    /// The same for where a function is defined.
    pub fn source_line_of(&self, subprogram: ScopeId) -> Option<String> {
        self.line_in(Some(subprogram), self.source.scopes[subprogram].declared.line)
    }

    fn line_in(&self, scope: Option<ScopeId>, line: u32) -> Option<String> {
        (line != 0).then(|| match scope.and_then(|scope| self.source.scopes[scope].declared.file) {
            Some(file) => format!("{}:{line}", self.source.files[file].name),
            None => format!("source line {line}"),
        })
    }
}

/// A function that runs before or after `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook {
    pub function: Symbol,
    pub priority: u16,
    /// A symbol whose COMDAT group the hook is dropped with.
    pub associated: Option<Symbol>,
}

impl Hook {
    /// The priority of one that asks for none.
    pub const DEFAULT_PRIORITY: u16 = u16::MAX;
}

/// On wasm, data whose section has this prefix is not in memory, but in the custom section that the
/// rest names.
pub const CUSTOM_SECTION: &str = ".custom_section.";

/// A symbol keeps its number in the output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol, "symbol");

/// A module's symbols, each with a different name.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    entries: PrimaryMap<Symbol, SymbolData>,
    by_name: FxHashMap<String, Symbol>,
}

impl Symbols {
    /// The symbol of this name. A new one is an undefined function of unknown signature, which is
    /// left out of the output unless something refers to it.
    pub fn intern(&mut self, name: &str) -> Symbol {
        self.find(name).unwrap_or_else(|| {
            let symbol = self.entries.push(SymbolData { name: name.into(), ..Default::default() });
            self.by_name.insert(name.into(), symbol);
            symbol
        })
    }

    /// Adds `data`, unless the module has a symbol of its name already.
    pub fn declare(&mut self, data: SymbolData) {
        if self.find(&data.name).is_none() {
            let symbol = self.intern(&data.name);
            self[symbol] = data;
        }
    }

    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.by_name.get(name).copied()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Symbol, &SymbolData)> {
        self.entries.iter()
    }

    /// Removes the [advisory](SymbolData::is_advisory) ones from `bodies`, and leaves their symbols
    /// as declarations.
    pub fn drop_advisory<B>(&mut self, bodies: &mut Vec<B>, symbol_of: impl Fn(&B) -> Symbol) {
        bodies.retain(|body| {
            let data = &mut self.entries[symbol_of(body)];
            let is_advisory = std::mem::take(&mut data.is_advisory);
            if let (true, Definition::Function(function)) = (is_advisory, &mut data.definition) {
                function.is_defined = false;
            }
            !is_advisory
        });
    }

    /// The function or data that `symbol` is, or is an alias of. Aliases never name aliases.
    pub fn definition(&self, symbol: Symbol) -> &Definition {
        match &self[symbol].definition {
            Definition::Alias { target, .. } => &self[*target].definition,
            own => own,
        }
    }
}

impl Index<Symbol> for Symbols {
    type Output = SymbolData;

    fn index(&self, symbol: Symbol) -> &SymbolData {
        &self.entries[symbol]
    }
}

impl IndexMut<Symbol> for Symbols {
    fn index_mut(&mut self, symbol: Symbol) -> &mut SymbolData {
        &mut self.entries[symbol]
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SymbolData {
    pub name: String,
    pub definition: Definition,
    pub binding: Binding,
    pub visibility: Visibility,
    pub substitute: Substitute,
    /// Whether every module that uses it defines it, so that an unused definition may go.
    pub is_discardable: bool,
    /// Whether the body is only for inlining, and the symbol is defined elsewhere: LLVM's
    /// `available_externally`.
    pub is_advisory: bool,
    /// Whether it is known to end up in the same executable or library: LLVM's `dso_local`.
    pub is_near: bool,
    /// Whether this module's code reaches this very definition, even in a shared library whose
    /// other users get another.
    pub binds_locally: bool,
    /// Whether it is an alias of a resolver, and stands for the function which that returns: `ifunc`.
    pub is_indirect: bool,
    /// Whether the linker must keep it although nothing refers to it.
    pub is_retained: bool,
    /// On wasm, whether the linked module exports it under its own name.
    pub is_exported: bool,
    /// Whether the optimiser must keep it, though the linker need not: `llvm.compiler.used`.
    pub is_used: bool,
    pub thread_local: Option<ThreadLocal>,
    pub align: Align,
    pub section: Option<String>,
    pub comdat: Option<String>,
    /// The linker keeps the definition only if it keeps this other one: LLVM's `!associated`.
    pub linked_to: Option<Symbol>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Definition {
    Function(FunctionSymbol),
    /// None if it is defined elsewhere.
    Data(Option<Data>),
    Alias {
        target: Symbol,
        offset: u64,
    },
    /// A wasm exception tag, whose exceptions carry one pointer.
    Tag,
    /// A global of wasm's own, which has no address.
    Global(WasmVariable),
    /// A wasm table of references. It starts empty.
    Table(WasmVariable),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WasmVariable {
    /// The type of a global, or of a table's elements.
    pub ty: Type,
    pub is_constant: bool,
    /// The bits that a global starts with, which are 0 for a reference and in a table. None if it is
    /// defined elsewhere.
    pub initial: Option<u64>,
}

impl Default for Definition {
    fn default() -> Self {
        Definition::Function(FunctionSymbol::default())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FunctionSymbol {
    /// None for a function without a prototype, which has the signature of its calls.
    pub signature: Option<Signature>,
    /// Whether this module has its body.
    pub is_defined: bool,
    pub import_module: Option<String>,
    pub import_name: Option<String>,
    pub export_name: Option<String>,
    /// Whether calls take its address from the global offset table, and so skip lazy binding.
    pub is_bound_eagerly: bool,
    /// Whether its code goes where nothing may be read.
    pub is_execute_only: bool,
    /// The bytes that lie just before its code.
    pub prefix: Vec<u8>,
    /// What to say of a call that the optimiser has left: the attributes `error` and `warning`.
    pub call_error: Option<String>,
    pub call_warning: Option<String>,
    /// If it returns a new object, the parameters whose product is that object's size.
    pub size_parameters: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data {
    pub size: u64,
    /// The first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    /// In order of offset.
    pub relocations: Vec<DataRelocation>,
    pub is_constant: bool,
    /// Whether its address is of no account, so that equal constants may be merged.
    pub is_mergeable: bool,
    /// Whether its named section takes no room in the file, as `.bss` does. It is all zeros.
    pub is_in_bss: bool,
    /// The source variables that it holds.
    pub holds: Vec<GlobalPart>,
}

impl Data {
    pub fn is_zero(&self) -> bool {
        // The readers leave out the zeros at the end, so the answer is found soonest from there.
        self.relocations.is_empty() && self.bytes.iter().rev().all(|&byte| byte == 0)
    }
}

/// An address within [`Data`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataRelocation {
    pub offset: u64,
    pub symbol: Symbol,
    pub addend: i64,
    pub kind: RelocationKind,
}

keywords! {
    pub enum RelocationKind {
        Pointer = "pointer",
        /// The distance from the relocation itself, in 32 bits.
        Distance = "distance",
        /// The same in 64 bits.
        LongDistance = "long-distance",
    }
}

keywords! {
    #[derive(Default)]
    pub enum Binding {
        #[default]
        Global = "global",
        Local = "local",
        /// Local, and of no interest to a person: LLVM's `private`.
        Private = "private",
        Weak = "weak",
        Common = "common",
    }
}

keywords! {
    #[derive(Default)]
    pub enum Visibility {
        #[default]
        Default = "default",
        Hidden = "hidden",
        Protected = "protected",
    }
}

keywords! {
    /// Which other definition the linker or the loader may put in the place of this module's.
    #[derive(Default)]
    pub enum Substitute {
        /// Any, if the symbol is weak or common, and otherwise none.
        #[default]
        ByBinding = "by-binding",
        /// Only one from the same source, as C++'s one-definition rule promises.
        Equivalent = "odr",
        /// Any, whatever the binding: `-fsemantic-interposition`.
        Any = "interposable",
    }
}

keywords! {
    /// How code may reach a thread-local variable, from the most general way to the fastest.
    pub enum ThreadLocal {
        Dynamic = "tls-dynamic",
        InitialExec = "tls-initial-exec",
        LocalExec = "tls-local-exec",
    }
}
