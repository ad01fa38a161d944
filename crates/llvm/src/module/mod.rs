//! Reads all that is outside the bodies of functions.

mod data;
mod directives;
mod features;
mod flags;
mod functions;
mod globals;
mod outline;
mod variables;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use varloc_mir::generic::{declare_routines, is_routine};
use varloc_mir::ir::{
    Architecture, Attribute, Binding, Definition, Module, Symbol, SymbolData, Visibility,
};

use crate::error::{Fault, Result};
use crate::lower::debug::DebugInfo;
use crate::model::metadata::Reference;
use crate::syntax::constant;
use crate::syntax::function_attributes::Groups;
use crate::syntax::prototype::Linkage;
use crate::syntax::types::Types;
use crate::syntax::{Cursor, Name};
use crate::tables::Unmet;
use crate::target::Target;
use crate::text::metadata::Index;
use crate::{Bodies, Error, Options, body, graph, limits};
pub use features::Features;
use flags::Flags;
pub use globals::{Global, Globals, Meaning, symbol_name};
use outline::{Outline, Statement, StatementKind};

/// What the names in a function's body refer to, types aside.
pub struct Context<'a> {
    pub globals: Globals<'a>,
    pub groups: Groups<'a>,
    pub metadata: Index<'a>,
    pub debug: DebugInfo,
    /// Whether any function has wasm's SIMD. LLVM then gives it to all.
    pub has_simd: bool,
}

/// A function that is still text.
pub struct Body<'a> {
    pub name: Name<'a>,
    pub symbol: Symbol,
    pub line: u32,
    /// From after the word `define` to the closing brace.
    pub text: Cursor<'a>,
    pub attributes: Vec<Attribute>,
    pub features: Features,
}

pub fn read(file: &[u8], options: Options) -> Result<(Module, Bodies<'_>), Error> {
    let locate = |fault: Fault| fault.locate(file, None);
    let (mut reader, statements) = Reader::new(file, options).map_err(locate)?;
    for (index, statement) in statements.iter().enumerate() {
        match statement.kind {
            StatementKind::Variable => reader.variable(index, statement).map_err(locate)?,
            _ => reader.function(index, statement).map_err(|fault| {
                fault.locate(file, symbol_name(&statement.name, 0).ok().as_deref())
            })?,
        }
    }
    reader.finish().map_err(locate)?;
    let Reader { module, types, context, bodies, unheeded, flags, .. } = reader;
    Ok((module, Bodies { file, types, context, bodies, unheeded, unheeded_flags: flags.unheeded }))
}

struct Reader<'a> {
    module: Module,
    types: Types<'a>,
    context: Context<'a>,
    bodies: Vec<Body<'a>>,
    flags: Flags,
    /// By the addresses of a function's `target-cpu` and `target-features`, which most share.
    features: FxHashMap<[*const u8; 2], Features>,
    /// With the offset of each.
    aliases: Vec<(Symbol, usize)>,
    annotated: Vec<(Symbol, usize)>,
    /// How many more bytes initialisers may fill.
    data_allowance: u64,
    unheeded: BTreeSet<Unmet<'a>>,
}

impl<'a> Reader<'a> {
    fn new(file: &'a [u8], options: Options) -> Result<(Self, Vec<Statement<'a>>)> {
        let outline = Outline::new(file)?;
        let target = Target::new(outline.triple, outline.layout, options)?;
        let mut module = Module::new(target.architecture);
        module.name = outline.source_name;
        let types = Types::new(target, &outline.types)?;
        let globals = Globals::new(&outline.globals, &mut module)?;
        let (metadata, pointer_bits) =
            (outline.metadata, 8 * u32::from(target.architecture.address_size()));
        let debug = DebugInfo::lower(&metadata, pointer_bits, &mut module.source)?;
        let plain_groups = outline.kept_comdats.iter().flat_map(|name| symbol_name(name, 0));
        module.directives.plain_groups = plain_groups.collect();
        module.directives.plain_groups.sort_unstable();
        let flags = Flags::read(&metadata, target)?;
        let reader = Reader {
            module,
            types,
            context: Context { globals, groups: outline.groups, metadata, debug, has_simd: false },
            bodies: Vec::new(),
            features: FxHashMap::default(),
            aliases: Vec::new(),
            annotated: Vec::new(),
            data_allowance: file.len() as u64 + limits::EXPANDED_DATA_BYTES,
            unheeded: BTreeSet::new(),
            flags,
        };
        Ok((reader, outline.globals))
    }

    fn define(
        &mut self,
        symbol: Symbol,
        linkage: Linkage,
        definition: Definition,
        offset: usize,
    ) -> Result<()> {
        if let Some(system) = linkage.thread_local.and(self.types.target.triple.emulates_tls) {
            let construct =
                format!("a thread-local variable on {system}, where those are emulated");
            return Err(Fault::unsupported(offset, construct));
        }
        let entry = &mut self.module.symbols[symbol];
        // Two names in the IR are one symbol if they differ only by LLVM's mark against mangling.
        match (is_defined(&entry.definition), is_defined(&definition)) {
            (true, true) => return Err(Fault::malformed(offset, "this symbol is defined twice")),
            (true, false) => return Ok(()),
            (false, _) => {}
        }
        let comdat = linkage.comdat.filter(|_| is_defined(&definition));
        let comdat = comdat.map(|name| if name.is_empty() { entry.name.clone() } else { name });
        // In a shared library, a linker takes any visible symbol to be one that others may replace.
        let is_in_library = self.flags.is_pic && !self.flags.is_pie;
        let is_visible =
            linkage.binding == Binding::Global && linkage.visibility == Visibility::Default;
        let groups = &self.module.directives.plain_groups;
        let is_unique = is_defined(&definition)
            && linkage.thread_local.is_none()
            && comdat.as_ref().is_none_or(|name| groups.binary_search(name).is_ok());
        *entry = SymbolData {
            definition,
            binds_locally: is_in_library && is_visible && is_unique && linkage.is_near,
            binding: linkage.binding,
            visibility: linkage.visibility,
            is_near: linkage.is_near,
            thread_local: linkage.thread_local,
            align: linkage.align.unwrap_or_default(),
            section: linkage.section,
            comdat,
            ..std::mem::take(entry)
        };
        Ok(())
    }

    /// Ties `symbol` to the one that the node of its `!associated` names.
    fn associate(&mut self, symbol: Symbol, node: Reference) -> Result<()> {
        let mut text = self.context.metadata.inside(node)?;
        if !text.eat_word("null") {
            let (_, other) =
                constant::parse_typed(&mut text, &mut self.types, &self.context.globals)?;
            self.module.symbols[symbol].linked_to = other.as_symbol();
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.resolve_aliases()?;
        self.check_annotations()?;
        directives::follow(&self.context.metadata, &self.flags, &mut self.module)?;
        for name in self.context.groups.values().filter_map(|group| group.trap_function) {
            self.module.symbols.intern(&body::routine_name(name));
        }
        let intrinsics = self.context.globals.iter().filter_map(|global| match global.meaning {
            Meaning::Intrinsic(intrinsic) => Some(intrinsic),
            _ => None,
        });
        let intrinsics: Vec<_> = intrinsics.collect();
        body::declare_wasm_runtime(&intrinsics, &mut self.module);
        body::declare_library(&intrinsics, &mut self.module.symbols);
        if self.module.architecture == Architecture::Aarch64 {
            self.module.symbols.intern(body::WIDE_EXCHANGE);
        }
        declare_routines(&mut self.module.symbols);
        if self.flags.binds_routines_eagerly {
            self.bind_routines_eagerly();
        }
        Ok(())
    }

    /// On wasm, LLVM lists annotated functions in custom sections, for tools to read.
    fn check_annotations(&self) -> Result<()> {
        let is_listed = |&&(symbol, _): &&(Symbol, usize)| {
            self.module.architecture == Architecture::Wasm32
                && matches!(self.module.symbols.definition(symbol), Definition::Function(_))
        };
        match self.annotated.iter().find(is_listed) {
            Some(&(_, offset)) => Err(Fault::unsupported(offset, "`annotate` on a wasm function")),
            None => Ok(()),
        }
    }

    /// A function that varloc has declared itself has no signature.
    fn bind_routines_eagerly(&mut self) {
        let symbols: Vec<_> = self.module.symbols.iter().map(|(symbol, _)| symbol).collect();
        for symbol in symbols {
            let SymbolData { name, definition, .. } = &mut self.module.symbols[symbol];
            if let Definition::Function(function) = definition {
                function.is_bound_eagerly |= function.signature.is_none() || is_routine(name);
            }
        }
    }

    /// Makes each alias name a definition directly.
    fn resolve_aliases(&mut self) -> Result<()> {
        let (aliases, symbols) = (&mut self.aliases, &mut self.module.symbols);
        aliases.sort_unstable();
        let aliased = |index: usize| match symbols[aliases[index].0].definition {
            Definition::Alias { target, .. } => {
                aliases.binary_search_by_key(&target, |&(alias, _)| alias).ok().into_iter()
            }
            _ => None.into_iter(),
        };
        let order = graph::postorder(aliases.len(), aliased)
            .map_err(|index| Fault::malformed(aliases[index].1, "this alias leads to itself"))?;
        for (alias, at) in order.into_iter().map(|index| aliases[index]) {
            let Definition::Alias { target, offset } = symbols[alias].definition else { continue };
            match symbols[target].definition {
                Definition::Alias { target, offset: further } => {
                    let offset = offset.saturating_add(further);
                    symbols[alias].definition = Definition::Alias { target, offset };
                }
                ref definition if is_defined(definition) => {}
                _ => return Err(Fault::malformed(at, "an alias must name a definition")),
            }
        }
        Ok(())
    }
}

fn is_defined(definition: &Definition) -> bool {
    match definition {
        Definition::Function(function) => function.is_defined,
        Definition::Data(data) => data.is_some(),
        Definition::Alias { .. } => true,
        Definition::Tag => false,
    }
}
