//! The nodes that describe files, scopes, variables, labels, imports and sites.

use varloc_source::{
    File, Global, Import, Imported, Label, Scope, ScopeKind, Site, Subprogram, Unit, Variable,
};

use super::index::{Index, Kind, Reference};
use super::node::Node;
use super::types::template_parameters;
use crate::error::Result;
use crate::limits;

pub fn file(node: &Node) -> Result<File> {
    let digest = u128::from_str_radix(&node.text("checksum"), 16).ok();
    let md5 = digest.filter(|_| node.words("checksumkind") == b"CSK_MD5").map(u128::to_be_bytes);
    Ok(File {
        name: node.text("filename"),
        directory: node.text("directory"),
        md5,
        ..File::default()
    })
}

pub fn scope(node: &Node) -> Result<Scope> {
    let kind = match node.class {
        b"DILexicalBlock" => ScopeKind::Block,
        b"DILexicalBlockFile" => ScopeKind::Included,
        b"DISubprogram" => ScopeKind::Subprogram(Box::new(subprogram(node)?)),
        b"DICompileUnit" => ScopeKind::Unit(Box::new(unit(node)?)),
        _ => ScopeKind::Namespace {
            name: node.text("name"),
            is_inline: node.is_true("exportSymbols"),
        },
    };
    let parent = match kind {
        ScopeKind::Block | ScopeKind::Included => {
            let parent = node.entry("scope", Reference::local_scope)?;
            Some(parent.ok_or_else(|| node.invalid("scope"))?.into())
        }
        ScopeKind::Unit(_) => None,
        _ => node.parent(),
    };
    let mut scope = Scope::new(kind, parent);
    scope.declared = node.declared()?;
    Ok(scope)
}

fn unit(node: &Node) -> Result<Unit> {
    let known = node.code("language", |code| gimli::DwLang(code.into()).static_string());
    let language = known.map_or_else(
        || match node.words("sourceLanguageName") {
            b"DW_LNAME_C_plus_plus" => gimli::DW_LANG_C_plus_plus.0,
            b"DW_LNAME_Rust" => gimli::DW_LANG_Rust.0,
            _ => gimli::DW_LANG_C11.0,
        },
        u16::from,
    );
    let retained = node.nodes("enums")?.chain(node.nodes("retainedTypes")?);
    Ok(Unit {
        language,
        producer: node.text("producer"),
        is_optimised: node.is_true("isOptimized"),
        retained_types: retained.filter_map(|ty| ty.of(Kind::Type)).collect(),
        ..Unit::default()
    })
}

fn subprogram(node: &Node) -> Result<Subprogram> {
    let is_virtual = node.has("DISPFlagVirtual") || node.has("DISPFlagPureVirtual");
    Ok(Subprogram {
        name: node.text("name"),
        linkage_name: node.text("linkageName"),
        ty: node.ty("type")?,
        unit: node.entry("unit", |unit| unit.of(Kind::Unit))?,
        body_line: node.number("scopeLine").unwrap_or(0),
        declaration: node.entry("declaration", |declaration| declaration.of(Kind::Subprogram))?,
        template_parameters: template_parameters(node)?,
        virtual_index: is_virtual.then(|| node.number("virtualIndex").unwrap_or(0)),
        is_pure: node.has("DISPFlagPureVirtual"),
        access: node.access(),
        is_explicit: node.has("DIFlagExplicit"),
        is_deleted: node.has("DISPFlagDeleted"),
        // Exactly the definitions belong to a unit.
        is_declaration: !node.has("DISPFlagDefinition") && node.reference("unit").is_none(),
        is_local: node.has("DISPFlagLocalToUnit") || node.is_true("isLocal"),
        is_prototyped: node.has("DIFlagPrototyped"),
        is_artificial: node.has("DIFlagArtificial"),
        is_noreturn: node.has("DIFlagNoReturn"),
        is_main: node.has("DISPFlagMainSubprogram"),
        ..Subprogram::default()
    })
}

pub fn variable(node: &Node) -> Result<Variable> {
    Ok(Variable {
        name: node.text("name"),
        scope: node.entry("scope", Reference::local_scope)?,
        ty: node.ty("type")?,
        declared: node.declared()?,
        argument: node.number("arg").filter(|&place| place > 0),
        alignment: node.alignment(),
        is_artificial: node.has("DIFlagArtificial"),
        is_object_pointer: node.has("DIFlagObjectPointer"),
        ..Variable::default()
    })
}

/// Its unit and its constant are left for the unit's list to give.
pub fn global(node: &Node) -> Result<Global> {
    let class = node.child("declaration")?.and_then(|member| member.parent());
    Ok(Global {
        name: node.text("name"),
        linkage_name: node.text("linkageName"),
        parent: class.or(node.parent()),
        unit: None,
        ty: node.ty("type")?,
        template_parameters: template_parameters(node)?,
        declared: node.declared()?,
        alignment: node.alignment(),
        constant: None,
        is_local: node.is_true("isLocal"),
        is_declaration: node.words("isDefinition") == b"false",
        ..Global::default()
    })
}

pub fn label(node: &Node) -> Result<Label> {
    let scope = node.entry("scope", Reference::local_scope)?;
    Ok(Label { name: node.text("name"), scope, declared: node.declared()?, ..Label::default() })
}

/// None for the import of something that has no entry.
pub fn import(node: &Node) -> Result<Option<Import>> {
    let mut entity = node.reference("entity");
    // A namespace's alias may be imported in its turn.
    for _ in 0..limits::NESTING {
        let Some(alias) = entity.filter(|entity| entity.kind == Kind::Import) else { break };
        entity = node.index.node(alias)?.reference("entity");
    }
    let entity = match entity {
        Some(entity) if entity.kind == Kind::Type => Imported::Type(entity.id()),
        Some(entity) if entity.kind == Kind::Global => Imported::Global(entity.id()),
        entity => match (entity.and_then(Reference::scope), node.words("tag")) {
            (Some(scope), b"DW_TAG_imported_module") => Imported::Contents(scope),
            (Some(scope), _) => Imported::Scope(scope),
            (None, _) => return Ok(None),
        },
    };
    let into = node.reference("scope").and_then(Reference::scope);
    let mut import = Import::new(into, entity);
    (import.name, import.declared) = (node.text("name"), node.declared()?);
    Ok(Some(import))
}

pub fn site(index: &Index, location: Reference) -> Result<Site> {
    usual_site(index, location).map_or_else(|| any_site(&index.node(location)?), Ok)
}

#[cold]
fn any_site(node: &Node) -> Result<Site> {
    Ok(Site {
        line: node.number("line").unwrap_or(0),
        column: node.number("column").unwrap_or(0),
        scope: node.entry("scope", Reference::local_scope)?,
        inlined_at: node.entry("inlinedAt", |call| call.of(Kind::Site))?,
        ..Site::default()
    })
}

/// Most nodes of a module are locations, and nearly all of those are spelt just so.
fn usual_site(index: &Index, location: Reference) -> Option<Site> {
    let mut text = index.file.at(location.offset as usize);
    let line = text.eat_numbered("!DILocation(line: ")?;
    let column = text.eat_numbered(", column: ").unwrap_or(0);
    let scope = Some(index.find(text.eat_numbered(", scope: !")? as usize)?.local_scope()?);
    let inlined_at = index.eat_usual(&mut text, ", inlinedAt: !", Kind::Site).map(Reference::id);
    let is_complete = text.peek() == b')' || text.is_before(", atomGroup:");
    is_complete.then(|| Site { line, column, scope, inlined_at, ..Site::default() })
}
