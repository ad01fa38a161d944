//! Lowers debug metadata to a [`Program`], and answers what functions ask about their variables.

mod declarations;
pub mod expression;
mod fields;
mod layout;
mod macros;
mod types;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_source::{
    GlobalId, GlobalPart, MemberKind, Modifier, Parent, Program, ScopeId, ScopeKind, SiteId,
    TypeId, TypeKind, VariableId,
};

use crate::error::{Fault, Result};
use crate::graph;
use crate::model::metadata::{Key, Kind, Metadata, Node, Reference};
use expression::{Setting, Written};

/// What lowering a function or a variable needs to know of the module's debug information.
pub struct DebugInfo {
    variables: VariableIds,
    pointer_bits: u32,
    extents: PrimaryMap<VariableId, Extent>,
    global_bits: PrimaryMap<GlobalId, Option<u64>>,
}

/// What a debug record needs to know of its variable's type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub bits: Option<u64>,
    /// Whether a narrower value stands for itself with zeros above.
    pub is_unsigned: bool,
}

impl DebugInfo {
    /// Fills `program`.
    pub fn lower(
        metadata: &dyn Metadata,
        pointer_bits: u32,
        program: &mut Program,
    ) -> Result<Self> {
        let (variables, in_order) = VariableIds::new(metadata)?;
        let ty = |node: &Node| types::read(node, pointer_bits, &variables);
        let variable = |id: usize| declarations::variable(&metadata.node(in_order[id])?);
        let site = |id| metadata.site(metadata.nth(Kind::Site, id));
        program.files = read_nodes(metadata, Kind::File, declarations::file)?.into();
        program.types = read_nodes(metadata, Kind::Type, ty)?.into();
        program.scopes = read_nodes(metadata, Kind::Block, declarations::scope)?.into();
        program.variables = read_all(in_order.len(), variable)?.into();
        program.globals = read_nodes(metadata, Kind::Global, declarations::global)?.into();
        program.labels = read_nodes(metadata, Kind::Label, declarations::label)?.into();
        program.sites = read_all(metadata.count(Kind::Site), site)?.into();
        let imports = read_nodes(metadata, Kind::Import, declarations::import)?;
        program.imports = imports.into_iter().flatten().collect();
        place_globals(metadata, program)?;
        macros::read(metadata, program)?;
        declare_static_members(metadata, program)?;
        check_sites(metadata, program)?;
        check_nesting(metadata, program)?;
        let of_types = measure_types(metadata, program)?;
        let extent = |ty: Option<TypeId>| ty.map(|ty| of_types[ty.index()]).unwrap_or_default();
        Ok(DebugInfo {
            variables,
            pointer_bits,
            extents: program.variables.values().map(|variable| extent(variable.ty)).collect(),
            global_bits: program.globals.values().map(|global| extent(global.ty).bits).collect(),
        })
    }

    /// The variable of a node that is named at `offset`, where it must be a `DILocalVariable`.
    #[inline]
    pub fn variable(&self, node: Reference, offset: usize) -> Result<VariableId> {
        node.expect(Kind::Variable, offset).map(|id: VariableId| self.variables.0[id.index()])
    }

    pub fn extent(&self, variable: VariableId) -> Extent {
        self.extents[variable]
    }

    /// What a variable's `!dbg` attachment says that it holds.
    pub fn global_part(
        &self,
        metadata: &dyn Metadata,
        node: Reference,
    ) -> Result<Option<GlobalPart>> {
        let (global, written) = global_expression(metadata, node)?;
        let (fragment, pointer_bits) = (written.fragment, self.pointer_bits);
        let size = fragment.map(|fragment| fragment.size.into()).or(self.global_bits[global]);
        let setting = Setting { operand_bits: &[pointer_bits], pointer_bits, size };
        Ok(written
            .address(&setting)
            .map(|expression| GlobalPart::new(global, fragment, expression)))
    }
}

/// The program's id for each `DILocalVariable`, by the id of its node.
struct VariableIds(Vec<VariableId>);

impl VariableIds {
    /// Also gives the nodes in their new order. Those that a function's `retainedNodes` lists come
    /// first, since that list is in the order of the source.
    fn new(metadata: &dyn Metadata) -> Result<(Self, Vec<Reference>)> {
        let retained = read_all(metadata.count(Kind::Subprogram), |id| {
            match metadata.nth(Kind::Subprogram, id) {
                scope if scope.kind != Kind::Subprogram => Ok(Vec::new()),
                scope => Ok(metadata.node(scope)?.nodes(Key::RetainedNodes)?.collect()),
            }
        })?;
        let retained = retained.into_iter().flatten().filter(|node| node.kind == Kind::Variable);
        let (mut ids, mut in_order) = (vec![None; metadata.count(Kind::Variable)], Vec::new());
        for node in retained.chain(of_kind(metadata, Kind::Variable)) {
            ids[node.id as usize].get_or_insert_with(|| {
                in_order.push(node);
                VariableId::new(in_order.len() - 1)
            });
        }
        Ok((VariableIds(ids.into_iter().flatten().collect()), in_order))
    }

    fn get(&self, node: Reference) -> Option<VariableId> {
        (node.kind == Kind::Variable).then(|| self.0[node.id as usize])
    }
}

/// Gives each global the unit that lists it, and its value if it is a constant.
fn place_globals(metadata: &dyn Metadata, program: &mut Program) -> Result<()> {
    for unit in of_kind(metadata, Kind::Unit) {
        for entry in metadata.node(unit)?.nodes(Key::Globals)? {
            let (global, written) = global_expression(metadata, entry)?;
            let global = &mut program.globals[global];
            global.unit.get_or_insert(unit.id());
            global.constant = written.constant().filter(|_| written.fragment.is_none());
        }
    }
    Ok(())
}

/// Gives a class the static members that are defined and that it doesn't list, as it lists none
/// where it is only declared.
fn declare_static_members(metadata: &dyn Metadata, program: &mut Program) -> Result<()> {
    let mut listed: FxHashMap<TypeId, FxHashSet<String>> = FxHashMap::default();
    for global in of_kind(metadata, Kind::Global) {
        if let Some(Parent::Type(class)) = program.globals[global.id::<GlobalId>()].parent
            && let TypeKind::Record(record) = &mut program.types[class].kind
            && let Some(declaration) = metadata.node(global)?.child(Key::Declaration)?
        {
            let member = types::member(&declaration)?;
            let names = || record.members.iter().map(|member| member.name.clone()).collect();
            if listed.entry(class).or_insert_with(names).insert(member.name.clone()) {
                record.members.push(member);
            }
        }
    }
    Ok(())
}

fn global_expression(metadata: &dyn Metadata, reference: Reference) -> Result<(GlobalId, Written)> {
    let node = metadata.node(reference)?;
    let global = node.entry(Key::Variable, |global| global.of(Kind::Global))?;
    let written =
        node.reference(Key::Expression).map(|expression| Written::read(metadata, expression));
    Ok((
        global.ok_or_else(|| node.invalid(Key::Variable))?,
        written.transpose()?.unwrap_or_default(),
    ))
}

fn cycle(metadata: &dyn Metadata, kind: Kind, id: usize, problem: &str) -> Fault {
    Fault::malformed(metadata.nth(kind, id).at as usize, problem)
}

/// Follows each chain of inlined calls until it meets one that has been followed.
fn check_sites(metadata: &dyn Metadata, program: &Program) -> Result<()> {
    let mut visitors = SecondaryMap::<SiteId, PackedOption<SiteId>>::new();
    visitors.resize(program.sites.len());
    for (first, site) in &program.sites {
        let mut next = site.inlined_at;
        while let Some(call) = next.filter(|&call| visitors[call].is_none()) {
            visitors[call] = first.into();
            next = program.sites[call].inlined_at;
        }
        if let Some(call) = next.filter(|&call| visitors[call] == first.into()) {
            let problem = "this location is inlined into itself";
            return Err(cycle(metadata, Kind::Site, call.index(), problem));
        }
    }
    Ok(())
}

/// Checks that nothing is declared inside itself. Types are numbered on from scopes.
fn check_nesting(metadata: &dyn Metadata, program: &Program) -> Result<()> {
    let scopes = program.scopes.len();
    let number = |parent| match parent {
        Parent::Scope(scope) => scope.index(),
        Parent::Type(ty) => scopes + ty.index(),
    };
    let outer = |id: usize| {
        let (parent, declaration) = match program.scopes.get(ScopeId::new(id)) {
            Some(scope) => match &scope.kind {
                ScopeKind::Subprogram(subprogram) => (scope.parent, subprogram.declaration),
                _ => (scope.parent, None),
            },
            None => (program.types[TypeId::new(id - scopes)].parent, None),
        };
        parent.into_iter().chain(declaration.map(Parent::Scope)).map(number)
    };
    graph::postorder(scopes + program.types.len(), outer).map(drop).map_err(|id| {
        let (kind, id) = if id < scopes { (Kind::Block, id) } else { (Kind::Type, id - scopes) };
        cycle(metadata, kind, id, "this scope is inside itself")
    })
}

/// The extent of every type, after checking that none contains itself.
fn measure_types(metadata: &dyn Metadata, program: &Program) -> Result<Vec<Extent>> {
    let kind = |id| &program.types[TypeId::new(id)].kind;
    let order = graph::postorder(program.types.len(), |id| contents(kind(id)).map(TypeId::index))
        .map_err(|id| cycle(metadata, Kind::Type, id, "this type contains itself"))?;
    let mut extents = vec![Extent::default(); order.len()];
    for id in order {
        let inner = underlying(kind(id)).map(|base| extents[base.index()]).unwrap_or_default();
        let is_unsigned = match *kind(id) {
            TypeKind::Base { encoding } => matches!(
                gimli::DwAte(encoding),
                gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_boolean
            ),
            _ => inner.is_unsigned,
        };
        let bits = program.types[TypeId::new(id)].size_in_bits.or(inner.bits);
        extents[id] = Extent { bits, is_unsigned };
    }
    Ok(extents)
}

fn of_kind(metadata: &dyn Metadata, kind: Kind) -> impl Iterator<Item = Reference> {
    let series = (0..metadata.count(kind)).map(move |id| metadata.nth(kind, id));
    series.filter(move |node| node.kind == kind)
}

fn read_nodes<T: Send>(
    metadata: &dyn Metadata,
    kind: Kind,
    read: impl Fn(&Node) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    read_all(metadata.count(kind), |id| read(&metadata.node(metadata.nth(kind, id))?))
}

/// Reads the entries with ids below `count`, in parallel. Of several faults, it gives the first.
fn read_all<T: Send>(count: usize, read: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let ids = (0..count).into_par_iter().with_min_len(512);
    let entries: Vec<_> = ids.map(|id| read(id).ok()).collect();
    // Without faults among them, the entries stay where they are. A node that failed is read again.
    entries.into_iter().enumerate().map(|(id, entry)| entry.map_or_else(|| read(id), Ok)).collect()
}

/// The type whose bits this one has under another name.
fn underlying(kind: &TypeKind) -> Option<TypeId> {
    use Modifier::{Pointer, Reference, RvalueReference};
    match *kind {
        TypeKind::Derived { modifier: Pointer | Reference | RvalueReference, .. } => None,
        TypeKind::Derived { base, .. } | TypeKind::Enumeration { base, .. } => base,
        _ => None,
    }
}

/// The types of which an object of this one holds an object.
fn contents(kind: &TypeKind) -> impl Iterator<Item = TypeId> {
    let (single, record) = match kind {
        TypeKind::Array { element, .. } => (*element, None),
        TypeKind::Record(record) => (None, Some(record)),
        _ => (underlying(kind), None),
    };
    let members = record.into_iter().flat_map(|record| {
        let variants = record.variant_part.iter().flat_map(|part| &part.variants);
        record.members.iter().chain(variants.map(|variant| &variant.member))
    });
    let held = members.filter(|member| !matches!(member.kind, MemberKind::Static { .. }));
    single.into_iter().chain(held.filter_map(|member| member.ty))
}
