//! Symbols, data, and the nesting of the source's scopes and inlined calls.

use cranelift_entity::{EntityRef, entity_impl};
use varloc_source::{Parent, Program, ScopeId, ScopeKind, TypeId};

use super::{Fault, Spot, find_cycle};
use crate::ir::{
    Data, Definition, Format, Module, Passing, PointerFacts, RelocationKind, Signature, SymbolData,
    Type,
};
use crate::{Error, Result};

/// Checks all of a module but the bodies of its functions.
pub fn verify(module: &Module) -> Result<(), Fault> {
    for (id, data) in module.symbols.iter() {
        Spot::Symbol(id).check(|| symbol(module, data))?;
    }
    for hook in module.constructors.iter().chain(&module.destructors) {
        Spot::Hook(hook.function).check(|| {
            let definition = module.symbols.definition(hook.function);
            require!(
                matches!(definition, Definition::Function(_)),
                "only a function can be called"
            );
            Ok(())
        })?;
    }
    nesting(&module.source)?;
    for (id, scope) in &module.source.scopes {
        Spot::Scope(id).check(|| scope_kind(&module.source, &scope.kind))?;
    }
    Ok(())
}

fn symbol(module: &Module, symbol: &SymbolData) -> Result<()> {
    match &symbol.definition {
        Definition::Function(function) => {
            require!(symbol.thread_local.is_none(), "a function cannot be thread-local");
            function.signature.iter().try_for_each(|own| signature(module, own))
        }
        Definition::Tag => Ok(()),
        Definition::Global(variable) | Definition::Table(variable) => {
            let is_number = matches!(variable.ty, Type::I32 | Type::I64 | Type::F32 | Type::F64);
            let is_global = matches!(symbol.definition, Definition::Global(_));
            require!(module.target().format == Format::Wasm, "only wasm has such variables");
            require!(
                variable.ty.is_reference() || is_global && is_number,
                "wasm has no such variable of this type"
            );
            Ok(())
        }
        Definition::Data(contents) => contents.iter().try_for_each(|own| data(module, own)),
        Definition::Alias { target, .. } => {
            let is_defined = match &module.symbols[*target].definition {
                Definition::Function(_) if module.symbols[*target].is_advisory => false,
                Definition::Function(function) => function.is_defined,
                Definition::Data(contents) => contents.is_some(),
                _ => false,
            };
            require!(is_defined, "an alias must name a function or data that this module defines");
            let can_resolve = module.target().format == Format::Elf
                && matches!(module.symbols[*target].definition, Definition::Function(_));
            require!(can_resolve || !symbol.is_indirect, "an `ifunc` needs ELF, and a function");
            Ok(())
        }
    }
}

pub(super) fn signature(module: &Module, signature: &Signature) -> Result<()> {
    let fixed = signature.fixed.unwrap_or(0) as usize;
    require!(fixed <= signature.params.len(), "a signature lacks some of its fixed parameters");
    for list in [&signature.params, &signature.results] {
        for (index, param) in list.iter().enumerate() {
            let can_point = param.ty == module.pointer();
            require!(
                can_point || param.facts == PointerFacts::default(),
                "an {} is no pointer",
                param.ty
            );
            match param.passing {
                Passing::Direct => {}
                Passing::Group { count, .. } => {
                    let fits = (1..=list.len() - index).contains(&count.into());
                    require!(fits, "a group of {count} does not fit its signature");
                }
                Passing::ResultAddress | Passing::Copied { .. } => {
                    let pointer = module.pointer();
                    require!(param.ty == pointer, "`sret` and `byval` need an {pointer}");
                }
            }
        }
    }
    Ok(())
}

fn data(module: &Module, data: &Data) -> Result<()> {
    require!(data.bytes.len() as u64 <= data.size, "this data has more bytes than its size");
    require!(!data.is_in_bss || data.is_zero(), "only zeros can be `bss`");
    let pointer = module.pointer();
    let mut end = 0;
    for relocation in &data.relocations {
        require!(relocation.offset >= end, "relocations must be in order, and not overlap");
        let size = match relocation.kind {
            RelocationKind::Pointer => pointer.bytes(),
            RelocationKind::Distance => 4,
            RelocationKind::LongDistance => 8,
        };
        end = relocation.offset.saturating_add(size.into());
        require!(end <= data.size, "a relocation lies beyond the end of its data");
    }
    let mut expressions = data.holds.iter().map(|part| &part.expression);
    let is_well_formed = expressions.all(|each| each.result_bits(&[pointer.bits()]).is_some());
    require!(is_well_formed, "the expression of a global must compute one result from its address");
    Ok(())
}

/// A scope or, after all those, a type.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Container(u32);
entity_impl!(Container);

fn nesting(program: &Program) -> Result<(), Fault> {
    let scopes = program.scopes.len();
    let describe = |container: Container| match container.index().checked_sub(scopes) {
        None => {
            let scope = ScopeId::new(container.index());
            (Spot::Scope(scope), program.scopes[scope].parent)
        }
        Some(index) => (Spot::Type(TypeId::new(index)), program.types[TypeId::new(index)].parent),
    };
    let parent = |container| {
        describe(container).1.map(|parent| match parent {
            Parent::Scope(scope) => Container::new(scope.index()),
            Parent::Type(ty) => Container::new(scopes + ty.index()),
        })
    };
    let containers = (0..scopes + program.types.len()).map(Container::new);
    let fault = |spot, message| Err(Fault { spot, error: Error::invalid(message) });
    if let Some(container) = find_cycle(containers, parent) {
        return fault(describe(container).0, "this is declared inside itself");
    }
    match find_cycle(program.sites.keys(), |site| program.sites[site].inlined_at) {
        Some(site) => fault(Spot::Site(site), "this call is inlined into itself"),
        None => Ok(()),
    }
}

fn scope_kind(program: &Program, kind: &ScopeKind) -> Result<()> {
    let ScopeKind::Subprogram(subprogram) = kind else { return Ok(()) };
    let is_unit = |unit| matches!(program.scopes[unit].kind, ScopeKind::Unit(_));
    require!(subprogram.unit.is_none_or(is_unit), "a subprogram's `unit` must be a unit");
    let is_declared = subprogram.declaration.is_none_or(|other| is_subprogram(program, other));
    require!(is_declared, "a subprogram can only define a subprogram");
    Ok(())
}

pub(super) fn is_subprogram(program: &Program, scope: ScopeId) -> bool {
    matches!(program.scopes[scope].kind, ScopeKind::Subprogram(_))
}
