//! Describes a module's symbols and data to the emitter.

use cranelift_entity::EntityRef;
use varloc_emit as emit;
use varloc_source::ScopeKind;

use super::address;
use crate::ir::{
    Binding, CUSTOM_SECTION, Convention, Data, Definition, Directives, Format, Hook, Module,
    RelocationKind, Symbol, SymbolData, Visibility,
};
use crate::{Error, Result};

/// How many more bytes than the input the objects that are not all zeros may have. All of them are
/// held in memory.
const EXPANDED_DATA_BYTES: u64 = 128 << 20;

/// Adds varloc to each unit's producer, so that a linked program tells who generated its code.
pub fn sign(module: &mut Module) {
    for scope in module.source.scopes.values_mut() {
        if let ScopeKind::Unit(unit) = &mut scope.kind {
            let separator = if unit.producer.is_empty() { "" } else { "; " };
            unit.producer += &format!("{separator}varloc {}", env!("CARGO_PKG_VERSION"));
        }
    }
}

/// The emitter's module, with each symbol under the same number.
pub fn module(module: &Module, functions: Vec<emit::Function>) -> Result<emit::Module> {
    let mut output = emit::Module::default();
    output.source_name = module.name.clone();
    output.functions = functions;
    for function in &mut output.functions {
        let own = &module.symbols[Symbol::new(function.symbol.index())];
        function.alignment = function.alignment.max(alignment(own));
        if let Definition::Function(declared) = &own.definition {
            function.prefix.clone_from(&declared.prefix);
            function.is_execute_only = declared.is_execute_only;
        }
    }
    direct(&module.directives, &mut output);
    for (id, own) in module.symbols.iter() {
        output.symbols.push(symbol(own, module.symbols.definition(id)));
        let Definition::Data(Some(contents)) = &own.definition else { continue };
        let custom = own.section.as_ref().and_then(|name| name.strip_prefix(CUSTOM_SECTION));
        match custom.filter(|_| module.target().format == Format::Wasm) {
            Some(name) => output.custom_sections.push(custom_section(name, own, contents)?),
            None => output.data.push(data(id, own, contents)),
        }
    }
    let initialiser = |hook: &Hook| {
        let mut initialiser = emit::Initialiser::new(hook.function.into(), hook.priority);
        initialiser.associated = hook.associated.map(Into::into);
        initialiser
    };
    output.constructors = module.constructors.iter().map(initialiser).collect();
    output.destructors = module.destructors.iter().map(initialiser).collect();
    Ok(output)
}

fn direct(directives: &Directives, output: &mut emit::Module) {
    output.is_position_dependent = directives.is_position_dependent;
    output.protections.branch_targets = directives.has_branch_targets;
    output.protections.signed_returns = directives.signs_returns;
    output.protections.guarded_stack = directives.allows_guarded_stack;
    output.libraries.clone_from(&directives.libraries);
    output.command_lines.clone_from(&directives.command_lines);
    output.plain_groups.clone_from(&directives.plain_groups);
}

fn custom_section(name: &str, own: &SymbolData, data: &Data) -> Result<(String, Vec<u8>)> {
    if !data.relocations.is_empty() {
        let message = format!("`{}` has addresses in a custom section", own.name);
        return Err(Error::unsupported(message));
    }
    let mut bytes = data.bytes.clone();
    bytes.resize(data.size as usize, 0);
    Ok((name.into(), bytes))
}

fn alignment(symbol: &SymbolData) -> u32 {
    1 << symbol.align.log2()
}

/// `definition` is the symbol's own or, for an alias, its target's.
fn symbol(own: &SymbolData, definition: &Definition) -> emit::Symbol {
    let kind = match definition {
        Definition::Function(_) => emit::SymbolKind::Function,
        Definition::Tag => emit::SymbolKind::Tag,
        Definition::Global(_) => emit::SymbolKind::Global,
        Definition::Table(_) => emit::SymbolKind::Table,
        _ => emit::SymbolKind::Data,
    };
    let mut symbol = emit::Symbol::new(&own.name, kind);
    symbol.binding = match own.binding {
        Binding::Global => emit::Binding::Global,
        Binding::Local | Binding::Private => emit::Binding::Local,
        Binding::Weak => emit::Binding::Weak,
        Binding::Common => emit::Binding::Common,
    };
    symbol.visibility = match own.visibility {
        Visibility::Default => emit::Visibility::Default,
        Visibility::Hidden => emit::Visibility::Hidden,
        Visibility::Protected => emit::Visibility::Protected,
    };
    symbol.section = own.section.clone();
    symbol.comdat = own.comdat.clone();
    symbol.linked_to = own.linked_to.map(Into::into);
    symbol.binds_locally = own.binds_locally;
    symbol.is_indirect = own.is_indirect;
    symbol.has_variant_convention = matches!(definition, Definition::Function(function)
        if function.signature.as_ref().is_some_and(|it| it.convention != Convention::Standard));
    symbol.is_thread_local = own.thread_local.is_some();
    symbol.is_retained = own.is_retained;
    symbol.is_exported = own.is_exported;
    match &own.definition {
        Definition::Function(function) => {
            symbol.import_module = function.import_module.clone();
            symbol.import_name = function.import_name.clone();
            symbol.export_name = function.export_name.clone();
        }
        &Definition::Alias { target, offset } => {
            symbol.alias = Some(address(target, offset as i64));
        }
        Definition::Tag => {
            let parameters = vec![emit::ValueType::I32];
            symbol.signature = Some(emit::Signature { parameters, results: Vec::new() });
        }
        Definition::Global(variable) | Definition::Table(variable) => {
            let mut output = emit::WasmVariable::new(variable.ty.into());
            (output.is_constant, output.initial) = (variable.is_constant, variable.initial);
            symbol.variable = Some(output);
        }
        Definition::Data(_) => {}
    }
    symbol
}

/// Refuses too much data before any of it is spelt out.
pub fn check_size(module: &Module, input_size: usize) -> Result<()> {
    let mut total = 0_u64;
    for (_, symbol) in module.symbols.iter() {
        let Definition::Data(Some(data)) = &symbol.definition else { continue };
        let is_custom = symbol.section.as_ref().is_some_and(|it| it.starts_with(CUSTOM_SECTION));
        total = total.saturating_add(if data.is_zero() && !is_custom { 0 } else { data.size });
        if total > input_size as u64 + EXPANDED_DATA_BYTES {
            let message = format!("`{}` takes the initialisers past 128 MiB of zeros", symbol.name);
            return Err(Error::limit(message));
        }
    }
    Ok(())
}

fn data(id: Symbol, own: &SymbolData, data: &Data) -> emit::Data {
    let contents = if data.is_zero() {
        emit::Contents::Zeros(data.size)
    } else {
        let mut bytes = data.bytes.clone();
        bytes.resize(data.size as usize, 0);
        emit::Contents::Bytes(bytes)
    };
    let mut output = emit::Data::new(id.into(), contents, alignment(own));
    output.is_read_only = data.is_constant;
    output.is_mergeable = data.is_constant && data.is_mergeable;
    output.is_in_bss = data.is_in_bss;
    output.globals = data.holds.clone();
    output.relocations.extend(data.relocations.iter().map(|relocation| {
        let address = address(relocation.symbol, relocation.addend);
        let reference = match relocation.kind {
            RelocationKind::Pointer => emit::Reference::Pointer(address),
            RelocationKind::Distance => emit::Reference::Relative32(address),
            RelocationKind::LongDistance => emit::Reference::Relative64(address),
        };
        emit::Relocation { offset: relocation.offset as u32, reference }
    }));
    output
}
