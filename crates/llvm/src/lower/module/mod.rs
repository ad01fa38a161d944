//! Lowers all that is outside the bodies of functions.

mod data;
mod directives;
mod flags;
mod functions;
mod linkage;
mod variables;
mod wasm;

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};
use rustc_hash::FxHashMap;
use varloc_mir::generic::{declare_routines, is_routine};
use varloc_mir::ir::{
    Binding, Definition, Format, Module, Substitute, Symbol, SymbolData, Visibility,
};

use super::addresses::{Addresses, Input};
use super::aliasing::Aliasing;
use super::body::{self, Callee, Context, FunctionDefinition, Intrinsic};
use super::debug::DebugInfo;
use super::features::Features;
use super::fold::Folder;
use super::function_attributes::{FunctionAttributes, Summaries};
use super::layout::Layouts;
use super::target::{Options, Target};
use super::unoptimised::unoptimised_units;
use crate::error::{Error, Fault, Pos, Result};
use crate::model::metadata::definition_line;
use crate::model::{Attribute, AttributeSet, Global, GlobalId, GlobalKind};
use crate::tables::RESERVED_VARIABLES;
use crate::{graph, limits};
use flags::Flags;
use linkage::Linkage;

/// Gives a module without functions, and what lowering its functions needs. `file_bytes` is the size
/// of the input, which bounds that of the data.
pub fn module(
    input: Input,
    file_bytes: usize,
    options: Options,
) -> Result<(Module, Context), Error> {
    let locate = |fault| input.decoder.locate(fault, None);
    let summaries = Summaries::new(0..input.module.tables.attributes.set_count());
    let mut lowering =
        ModuleLowering::new(input, &summaries, file_bytes, options).map_err(locate)?;
    for (id, global) in &input.module.globals {
        lowering.global(id, global).map_err(|fault| {
            let function = global.as_function().and_then(|_| global.name.symbol(global.pos).ok());
            let fault = fault.with_source_line(|_| match global.subprogram() {
                Some(subprogram) => lowering.module.source_line_of(subprogram),
                None => definition_line(input.decoder.metadata(), global.name.text()),
            });
            input.decoder.locate(fault, function.as_deref())
        })?;
    }
    lowering.finish().map_err(locate)?;
    let ModuleLowering {
        mut module, types, addresses, callees, debug, definitions, unheeded, ..
    } = lowering;
    let mut context = Context {
        options,
        unoptimised_units: EntitySet::new(),
        target: types.target,
        layouts: types.into_own(),
        summaries,
        addresses,
        callees,
        debug,
        aliasing: Aliasing::new(input.decoder.metadata(), &mut module.alias_types),
        definitions,
        unheeded,
    };
    if options.is_for_optimiser && !options.is_unoptimised {
        context.unoptimised_units = unoptimised_units(input, &context, &module);
    }
    Ok((module, context))
}

struct ModuleLowering<'a> {
    input: Input<'a>,
    options: Options,
    module: Module,
    types: Layouts<'a>,
    summaries: &'a Summaries,
    addresses: Addresses,
    callees: PrimaryMap<GlobalId, Callee>,
    debug: DebugInfo,
    definitions: Vec<FunctionDefinition>,
    flags: Flags,
    /// By a function's attributes, which most share.
    features: FxHashMap<AttributeSet, Features>,
    aliases: Vec<(Symbol, Pos)>,
    annotated: Vec<(Symbol, Pos)>,
    /// How many more bytes initialisers may fill.
    data_allowance: u64,
    /// How many more constants they may be made of, counting shared ones each time.
    part_allowance: u64,
    unheeded: BTreeSet<String>,
}

impl<'a> ModuleLowering<'a> {
    fn new(
        input: Input<'a>,
        summaries: &'a Summaries,
        file_bytes: usize,
        options: Options,
    ) -> Result<Self> {
        let target = Target::new(input.module, options)?;
        let mut module = Module::new(target.architecture);
        module.name.clone_from(&input.module.source_name);
        let types = Layouts::new(&input.module.tables.types, target, &[])?;
        if module.target().format == Format::Wasm {
            module.directives.setjmp = options.setjmp;
            module.directives.has_emscripten_exceptions = options.has_emscripten_exceptions;
        }
        let (addresses, callees) = name_globals(input, &mut module)?;
        let (metadata, pointer_bits) = (input.decoder.metadata(), module.pointer().bits());
        let debug = DebugInfo::lower(metadata, pointer_bits, &mut module.source)?;
        let comdats = input.module.globals.values().filter_map(|it| it.properties.comdat.as_ref());
        let kept = comdats.filter(|comdat| !comdat.is_deduplicated);
        let kept: BTreeSet<_> =
            kept.flat_map(|comdat| comdat.name.symbol(Pos::default())).collect();
        module.directives.plain_groups = kept.into_iter().collect();
        let flags = Flags::read(metadata, target)?;
        let allowance = file_bytes as u64 + limits::EXPANDED_DATA_BYTES;
        Ok(ModuleLowering {
            input,
            options,
            module,
            types,
            summaries,
            addresses,
            callees,
            debug,
            definitions: Vec::new(),
            features: FxHashMap::default(),
            aliases: Vec::new(),
            annotated: Vec::new(),
            data_allowance: allowance,
            part_allowance: allowance,
            unheeded: flags.unheeded.clone(),
            flags,
        })
    }

    fn folder(&self) -> Folder<'_, 'a> {
        let ModuleLowering { input, types, addresses, .. } = self;
        Folder { constants: &input.module.tables.constants, types, addresses, input: *input }
    }

    fn attributes(&self, global: &Global) -> Result<&'a FunctionAttributes> {
        self.summaries.get(global.properties.attributes, &self.input.module.tables.attributes)
    }

    fn global(&mut self, id: GlobalId, global: &Global) -> Result<()> {
        let Some(symbol) = self.addresses.symbol(id) else { return self.reserved(global) };
        match &global.kind {
            GlobalKind::Variable(variable) => self.variable(symbol, global, variable)?,
            &GlobalKind::Alias(address) => self.alias(symbol, global, address)?,
            &GlobalKind::Indirect(resolver) => self.indirect(symbol, global, resolver)?,
            GlobalKind::Function(function) => self.function(id, symbol, function)?,
        }
        // The declaration of a function is in no section that could be tied to another.
        let has_section = global.as_function().is_none_or(|it| it.definition.is_some());
        if let Some(other) = global.properties.associated.filter(|_| has_section) {
            self.module.symbols[symbol].linked_to = self.folder().symbol(other, global.pos)?;
        }
        Ok(())
    }

    /// A global whose name starts with `llvm.`.
    fn reserved(&mut self, global: &Global) -> Result<()> {
        match &global.kind {
            GlobalKind::Variable(variable) => self.reserved_list(global, variable),
            GlobalKind::Function(function) if function.definition.is_none() => Ok(()),
            _ => {
                Err(Fault::malformed(global.pos, "an intrinsic cannot have a body, or be an alias"))
            }
        }
    }

    fn define(
        &mut self,
        symbol: Symbol,
        linkage: Linkage,
        definition: Definition,
        pos: Pos,
    ) -> Result<()> {
        if let Some(system) = linkage.thread_local.and(self.types.target.triple.emulates_tls) {
            let construct =
                format!("a thread-local variable on {system}, where those are emulated");
            return Err(Fault::unsupported(pos, construct));
        }
        let entry = &mut self.module.symbols[symbol];
        // Two names in the IR are one symbol if they differ only by LLVM's mark against mangling.
        match (is_defined(&entry.definition), is_defined(&definition)) {
            (true, true) => return Err(Fault::malformed(pos, "this symbol is defined twice")),
            (true, false) => return Ok(()),
            (false, _) => {}
        }
        let comdat = linkage.comdat.filter(|_| is_defined(&definition));
        // In a shared library, a linker takes any visible symbol to be one that others may replace.
        let is_in_library = self.flags.is_pic && !self.flags.is_pie;
        let is_visible =
            linkage.binding == Binding::Global && linkage.visibility == Visibility::Default;
        let groups = &self.module.directives.plain_groups;
        let is_advisory = linkage.is_advisory && is_defined(&definition);
        let is_unique = is_defined(&definition)
            && !is_advisory
            && linkage.thread_local.is_none()
            && comdat.as_ref().is_none_or(|name| groups.binary_search(name).is_ok());
        let is_interposable = self.flags.allows_interposition && !linkage.is_near;
        *entry = SymbolData {
            substitute: match (is_advisory, is_interposable) {
                (true, _) => Substitute::Equivalent,
                (_, true) => Substitute::Any,
                _ => linkage.substitute,
            },
            is_advisory,
            is_discardable: linkage.is_discardable,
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

    /// The IR doesn't say what assembly at the top level may use. It gets what any function may.
    fn add_assembly(&mut self) -> Result<()> {
        let text = self.input.module.assembly.trim_ascii_end();
        if text.is_empty() {
            return Ok(());
        }
        let mut features = BTreeSet::new();
        for global in self.input.module.globals.values().filter(|it| it.as_function().is_some()) {
            let own = self.attributes(global)?.assembler_features();
            features.extend(own.split_terminator(',').map(String::from));
        }
        self.module.directives.assembly = body::assembly_text(text);
        self.module.directives.assembly_features = Vec::from_iter(features).join(",");
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.resolve_aliases()?;
        self.check_annotations()?;
        directives::follow(self.input.decoder.metadata(), &self.flags, &mut self.module)?;
        if self.module.target().format == Format::Wasm {
            self.choose_wasm_machine()?;
        }
        self.add_assembly()?;
        self.declare_trap_functions();
        let intrinsics = self.callees.values().filter_map(|callee| match callee {
            Callee::Intrinsic(intrinsic) => Some(*intrinsic),
            _ => None,
        });
        let intrinsics: Vec<_> = intrinsics.collect();
        let exceptional = intrinsics.iter().filter_map(|intrinsic| match *intrinsic {
            Intrinsic::Exception(which) => Some(which),
            _ => None,
        });
        body::declare_wasm_runtime(exceptional, &self.definitions, &mut self.module);
        body::declare_library(&intrinsics, &mut self.module.symbols);
        if self.module.target().atomic_bits > 64 {
            self.module.symbols.intern(body::WIDE_EXCHANGE);
        }
        if self.definitions.iter().any(|definition| definition.features.outlines_atomics) {
            body::declare_outlined_atomics(&mut self.module.symbols);
        }
        declare_routines(&mut self.module.symbols);
        if self.flags.binds_routines_eagerly {
            self.bind_routines_eagerly();
        }
        Ok(())
    }

    /// Bodies cannot add symbols, so each name that a call's attributes may give gets one now.
    fn declare_trap_functions(&mut self) {
        let table = &self.input.module.tables.attributes;
        let attributes = (0..table.set_count()).flat_map(|set| table.get(AttributeSet::new(set)));
        let names = attributes.filter_map(|attribute| match attribute {
            Attribute::String { key, value } if **key == *b"trap-func-name" => Some(value),
            _ => None,
        });
        for name in names.collect::<BTreeSet<_>>() {
            self.module.symbols.intern(body::routine_name(&String::from_utf8_lossy(name)));
        }
    }

    /// On wasm, LLVM lists annotated functions in custom sections, for tools to read.
    fn check_annotations(&self) -> Result<()> {
        let is_listed = |&&(symbol, _): &&(Symbol, Pos)| {
            self.module.target().format == Format::Wasm
                && matches!(self.module.symbols.definition(symbol), Definition::Function(_))
        };
        match self.annotated.iter().find(is_listed) {
            Some(&(symbol, pos)) => {
                let name = self.module.symbols[symbol].name.as_bytes();
                let fault = Fault::unsupported(pos, "`annotate` on a wasm function");
                Err(fault
                    .with_source_line(|_| definition_line(self.input.decoder.metadata(), name)))
            }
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
            symbols[alias].is_indirect |= symbols[target].is_indirect;
            match symbols[target].definition {
                Definition::Alias { target, offset: further } => {
                    let offset = offset.saturating_add(further);
                    symbols[alias].definition = Definition::Alias { target, offset };
                }
                ref definition if is_defined(definition) => {}
                _ => return Err(Fault::malformed(at, "an alias must name a definition")),
            }
            if symbols[alias].is_indirect
                && !matches!(symbols.definition(alias), Definition::Function(_))
            {
                return Err(Fault::malformed(at, "the resolver of an `ifunc` must be a function"));
            }
        }
        Ok(())
    }
}

/// Gives each global its symbol, since any may refer to any other, and finds the intrinsics.
fn name_globals(
    input: Input,
    module: &mut Module,
) -> Result<(Addresses, PrimaryMap<GlobalId, Callee>)> {
    let (mut addresses, mut callees) = (Addresses::default(), PrimaryMap::new());
    for global in input.module.globals.values() {
        let name = global.name.symbol(global.pos)?;
        let reserved = name.strip_prefix("llvm.");
        let is_longjmp = matches!(&*name, "longjmp" | "_longjmp")
            && global.as_function().is_some_and(|function| function.definition.is_none());
        let symbol = module.directives.setjmp.longjmp().filter(|_| is_longjmp).unwrap_or(&name);
        addresses.push(reserved.is_none().then(|| module.symbols.intern(symbol)));
        let intrinsic = reserved.and_then(|name| Intrinsic::named(name, module.architecture));
        callees.push(intrinsic.map_or(Callee::Other, Callee::Intrinsic));
        // This comes before any list that names such a variable is read.
        if reserved.is_some() && global.as_function().is_none() && !variables::is_followed(&name) {
            RESERVED_VARIABLES.pass_over(name.as_bytes(), global.pos)?;
        }
    }
    Ok((addresses, callees))
}

fn is_defined(definition: &Definition) -> bool {
    match definition {
        Definition::Function(function) => function.is_defined,
        Definition::Data(data) => data.is_some(),
        Definition::Alias { .. } => true,
        Definition::Tag => false,
        Definition::Global(variable) | Definition::Table(variable) => variable.initial.is_some(),
    }
}
