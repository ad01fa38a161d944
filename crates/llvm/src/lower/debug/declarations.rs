//! The nodes that describe files, scopes, variables, labels and imports.

use varloc_source::{
    File, Global, Import, Imported, Label, Scope, ScopeKind, Subprogram, Unit, Variable,
};

use super::types::template_parameters;
use crate::error::Result;
use crate::limits;
use crate::model::metadata::{Class, Field, Flag, Key, Kind, Node, Reference, language};

/// LLVM's number for this kind of checksum.
const MD5: u8 = 1;

pub fn file(node: &Node) -> Result<File> {
    let digest = u128::from_str_radix(&node.text(Key::Checksum), 16).ok();
    let md5 = digest.filter(|_| node.number(Key::ChecksumKind) == Some(MD5)).map(u128::to_be_bytes);
    Ok(File {
        name: node.text(Key::Filename),
        directory: node.text(Key::Directory),
        md5,
        ..File::default()
    })
}

pub fn scope(node: &Node) -> Result<Scope> {
    let kind = match node.class {
        Class::LexicalBlock => ScopeKind::Block,
        Class::LexicalBlockFile => ScopeKind::Included,
        Class::Subprogram => ScopeKind::Subprogram(Box::new(subprogram(node)?)),
        Class::CompileUnit => ScopeKind::Unit(Box::new(unit(node)?)),
        _ => ScopeKind::Namespace {
            name: node.text(Key::Name),
            is_inline: node.is_true(Key::ExportSymbols),
        },
    };
    let parent = match kind {
        ScopeKind::Block | ScopeKind::Included => {
            let parent = node.entry(Key::Scope, Reference::local_scope)?;
            Some(parent.ok_or_else(|| node.invalid(Key::Scope))?.into())
        }
        ScopeKind::Unit(_) => None,
        _ => node.parent(),
    };
    let mut scope = Scope::new(kind, parent);
    scope.declared = node.declared()?;
    Ok(scope)
}

fn unit(node: &Node) -> Result<Unit> {
    let known = node.number::<u8>(Key::Language).map(|code| gimli::DwLang(code.into()));
    let language = match (known, node.number(Key::LanguageName)) {
        (Some(known), _) if known.static_string().is_some() => known,
        (_, Some(language::CXX)) => gimli::DW_LANG_C_plus_plus,
        (_, Some(language::RUST)) => gimli::DW_LANG_Rust,
        _ => gimli::DW_LANG_C11,
    };
    let retained = node.nodes(Key::Enums)?.chain(node.nodes(Key::RetainedTypes)?);
    Ok(Unit {
        language: language.0,
        producer: node.text(Key::Producer),
        is_optimised: node.is_true(Key::IsOptimised),
        retained_types: retained.filter_map(|ty| ty.of(Kind::Type)).collect(),
        ..Unit::default()
    })
}

fn subprogram(node: &Node) -> Result<Subprogram> {
    let is_virtual = node.has(Flag::Virtual) || node.has(Flag::PureVirtual);
    Ok(Subprogram {
        name: node.text(Key::Name),
        linkage_name: node.text(Key::LinkageName),
        ty: node.ty(Key::Type)?,
        unit: node.entry(Key::Unit, |unit| unit.of(Kind::Unit))?,
        body_line: node.number(Key::ScopeLine).unwrap_or(0),
        declaration: node
            .entry(Key::Declaration, |declaration| declaration.of(Kind::Subprogram))?,
        template_parameters: template_parameters(node)?,
        virtual_index: is_virtual.then(|| node.number(Key::VirtualIndex).unwrap_or(0)),
        is_pure: node.has(Flag::PureVirtual),
        access: node.access(),
        is_explicit: node.has(Flag::Explicit),
        is_deleted: node.has(Flag::Deleted),
        // Exactly the definitions belong to a unit.
        is_declaration: !node.has(Flag::Definition) && node.reference(Key::Unit).is_none(),
        is_local: node.has(Flag::LocalToUnit) || node.is_true(Key::IsLocal),
        is_prototyped: node.has(Flag::Prototyped),
        is_artificial: node.has(Flag::Artificial),
        is_noreturn: node.has(Flag::NoReturn),
        is_main: node.has(Flag::Main),
        ..Subprogram::default()
    })
}

pub fn variable(node: &Node) -> Result<Variable> {
    Ok(Variable {
        name: node.text(Key::Name),
        scope: node.entry(Key::Scope, Reference::local_scope)?,
        ty: node.ty(Key::Type)?,
        declared: node.declared()?,
        argument: node.number(Key::Argument).filter(|&place| place > 0),
        alignment: node.alignment(),
        is_artificial: node.has(Flag::Artificial),
        is_object_pointer: node.has(Flag::ObjectPointer),
        ..Variable::default()
    })
}

/// Its unit and its constant are left for the unit's list to give.
pub fn global(node: &Node) -> Result<Global> {
    let class = node.child(Key::Declaration)?.and_then(|member| member.parent());
    Ok(Global {
        name: node.text(Key::Name),
        linkage_name: node.text(Key::LinkageName),
        parent: class.or(node.parent()),
        unit: None,
        ty: node.ty(Key::Type)?,
        template_parameters: template_parameters(node)?,
        declared: node.declared()?,
        alignment: node.alignment(),
        constant: None,
        is_local: node.is_true(Key::IsLocal),
        is_declaration: *node.get(Key::IsDefinition) == Field::Number(0),
        ..Global::default()
    })
}

pub fn label(node: &Node) -> Result<Label> {
    let scope = node.entry(Key::Scope, Reference::local_scope)?;
    Ok(Label { name: node.text(Key::Name), scope, declared: node.declared()?, ..Label::default() })
}

/// None for the import of something that has no entry.
pub fn import(node: &Node) -> Result<Option<Import>> {
    let mut entity = node.reference(Key::Entity);
    // A namespace's alias may be imported in its turn.
    for _ in 0..limits::NESTING {
        let Some(alias) = entity.filter(|entity| entity.kind == Kind::Import) else { break };
        entity = node.metadata.node(alias)?.reference(Key::Entity);
    }
    let entity = match entity {
        Some(entity) if entity.kind == Kind::Type => Imported::Type(entity.id()),
        Some(entity) if entity.kind == Kind::Global => Imported::Global(entity.id()),
        entity => match (entity.and_then(Reference::scope), node.tag()) {
            (Some(scope), gimli::DW_TAG_imported_module) => Imported::Contents(scope),
            (Some(scope), _) => Imported::Scope(scope),
            (None, _) => return Ok(None),
        },
    };
    let into = node.reference(Key::Scope).and_then(Reference::scope);
    let mut import = Import::new(into, entity);
    (import.name, import.declared) = (node.text(Key::Name), node.declared()?);
    Ok(Some(import))
}
