//! Reads debug metadata into a [`Program`], and answers functions' references to it.

mod declarations;
pub mod expression;
mod in_place;
mod index;
mod layout;
mod node;
mod types;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use varloc_mir::ir::Architecture;
use varloc_source::{
    GlobalId, GlobalPart, MemberKind, Modifier, Parent, Program, ScopeId, ScopeKind, SiteId,
    TypeId, TypeKind, VariableId,
};

use crate::error::{Fault, Result};
use crate::graph;
use crate::syntax::Cursor;
use expression::{Setting, Written};
pub use index::{Index, Kind, Reference};
use node::Node;

pub struct Metadata<'a> {
    pub index: Index<'a>,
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

impl<'a> Metadata<'a> {
    pub fn read(
        mut index: Index<'a>,
        architecture: Architecture,
        program: &mut Program,
    ) -> Result<Self> {
        let pointer_bits = architecture.pointer().bits();
        order_variables(&mut index)?;
        program.files = read_nodes(&index, Kind::File, declarations::file)?.into();
        program.types =
            read_nodes(&index, Kind::Type, |node| types::read(node, pointer_bits))?.into();
        program.scopes = read_nodes(&index, Kind::Block, declarations::scope)?.into();
        program.variables = read_nodes(&index, Kind::Variable, declarations::variable)?.into();
        program.globals = read_nodes(&index, Kind::Global, declarations::global)?.into();
        program.labels = read_nodes(&index, Kind::Label, declarations::label)?.into();
        program.sites =
            read_all(&index, Kind::Site, |site| declarations::site(&index, site))?.into();
        let imports = read_nodes(&index, Kind::Import, declarations::import)?;
        program.imports = imports.into_iter().flatten().collect();
        let check = |offset: usize| index.skip_node(&mut index.file.at(offset));
        read_all(&index, Kind::Other, |node| check(node.offset as usize))?;
        index.named.iter().try_for_each(|&(_, offset)| check(offset))?;
        let mut metadata = Metadata {
            index,
            pointer_bits,
            extents: PrimaryMap::new(),
            global_bits: PrimaryMap::new(),
        };
        metadata.place_globals(program)?;
        metadata.declare_static_members(program)?;
        metadata.check_sites(program)?;
        metadata.check_nesting(program)?;
        let of_types = metadata.measure_types(program)?;
        let extent = |ty: Option<TypeId>| ty.map(|ty| of_types[ty.index()]).unwrap_or_default();
        metadata.extents = program.variables.values().map(|variable| extent(variable.ty)).collect();
        metadata.global_bits = program.globals.values().map(|it| extent(it.ty).bits).collect();
        Ok(metadata)
    }

    /// Gives each global the unit that lists it, and its value if it is a constant.
    fn place_globals(&self, program: &mut Program) -> Result<()> {
        for unit in of_kind(&self.index, Kind::Unit) {
            for entry in self.index.node(unit)?.nodes("globals")? {
                let (global, written) = self.global_expression(entry)?;
                let global = &mut program.globals[global];
                global.unit.get_or_insert(unit.id());
                global.constant = written.constant().filter(|_| written.fragment.is_none());
            }
        }
        Ok(())
    }

    /// Gives a class the static members that are defined and that it doesn't list, as it lists none
    /// where it is only declared.
    fn declare_static_members(&self, program: &mut Program) -> Result<()> {
        let mut listed: FxHashMap<TypeId, FxHashSet<String>> = FxHashMap::default();
        for global in of_kind(&self.index, Kind::Global) {
            if let Some(Parent::Type(class)) = program.globals[global.id::<GlobalId>()].parent
                && let TypeKind::Record(record) = &mut program.types[class].kind
                && let Some(declaration) = self.index.node(global)?.child("declaration")?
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

    fn global_expression(&self, reference: Reference) -> Result<(GlobalId, Written)> {
        let node = self.index.node(reference)?;
        let global = node.entry("var", |global| global.of(Kind::Global))?;
        let written = node.reference("expr").map(|expression| self.expression_at(expression));
        Ok((global.ok_or_else(|| node.invalid("var"))?, written.transpose()?.unwrap_or_default()))
    }

    /// What a variable's `!dbg` attachment says that it holds.
    pub fn global_part(&self, node: Reference) -> Result<Option<GlobalPart>> {
        let (global, written) = self.global_expression(node)?;
        let (fragment, pointer_bits) = (written.fragment, self.pointer_bits);
        let size = fragment.map(|fragment| fragment.size.into()).or(self.global_bits[global]);
        let setting = Setting { operand_bits: &[pointer_bits], pointer_bits, size };
        Ok(written
            .address(&setting)
            .map(|expression| GlobalPart::new(global, fragment, expression)))
    }

    fn cycle(&self, kind: Kind, id: usize, problem: &str) -> Fault {
        Fault::malformed(self.index.get(self.index.numbers(kind)[id]).offset as usize, problem)
    }

    /// Follows each chain of inlined calls until it meets one that has been followed.
    fn check_sites(&self, program: &Program) -> Result<()> {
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
                return Err(self.cycle(Kind::Site, call.index(), problem));
            }
        }
        Ok(())
    }

    /// Checks that nothing is declared inside itself. Types are numbered on from scopes.
    fn check_nesting(&self, program: &Program) -> Result<()> {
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
            let (kind, id) =
                if id < scopes { (Kind::Block, id) } else { (Kind::Type, id - scopes) };
            self.cycle(kind, id, "this scope is inside itself")
        })
    }

    /// The extent of every type, after checking that none contains itself.
    fn measure_types(&self, program: &Program) -> Result<Vec<Extent>> {
        let kind = |id| &program.types[TypeId::new(id)].kind;
        let order =
            graph::postorder(program.types.len(), |id| contents(kind(id)).map(TypeId::index))
                .map_err(|id| self.cycle(Kind::Type, id, "this type contains itself"))?;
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

    pub fn extent(&self, variable: VariableId) -> Extent {
        self.extents[variable]
    }

    /// Reads `!name !12`.
    #[inline]
    pub fn attachment(&self, text: &mut Cursor<'a>) -> Result<(&'a [u8], Reference)> {
        text.expect(b'!')?;
        Ok((text.word(), self.index.reference(text)?))
    }

    /// Reads a reference to a node of this kind.
    #[inline]
    pub fn entry<Id: EntityRef>(&self, text: &mut Cursor<'a>, kind: Kind) -> Result<Id> {
        let start = text.offset();
        self.index.reference(text)?.expect(kind, start)
    }

    #[inline]
    pub fn expression(&self, text: &mut Cursor<'a>) -> Result<Written> {
        match text.peek_at(1) {
            b'0'..=b'9' => self.expression_at(self.index.reference(text)?),
            _ => Written::parse(text),
        }
    }

    fn expression_at(&self, node: Reference) -> Result<Written> {
        Written::parse(&mut self.index.file.at(node.offset as usize))
    }
}

impl Reference {
    /// The id of a node that, being named at `offset`, must be of this kind.
    #[inline]
    pub fn expect<Id: EntityRef>(self, kind: Kind, offset: usize) -> Result<Id> {
        self.of(kind).ok_or_else(|| expected_kind(kind, offset))
    }
}

#[cold]
fn expected_kind(kind: Kind, offset: usize) -> Fault {
    let class = match kind {
        Kind::Site => "DILocation",
        Kind::Variable => "DILocalVariable",
        Kind::Label => "DILabel",
        _ => "DISubprogram",
    };
    Fault::malformed(offset, format!("expected a `!{class}`"))
}

fn of_kind<'i>(index: &'i Index, kind: Kind) -> impl Iterator<Item = Reference> + 'i {
    index
        .numbers(kind)
        .iter()
        .map(|&number| index.get(number))
        .filter(move |node| node.kind == kind)
}

/// A function's `retainedNodes` lists its variables in the order of the source.
fn order_variables(index: &mut Index) -> Result<()> {
    let lists = read_all(index, Kind::Subprogram, |scope| match scope.kind {
        Kind::Subprogram => index.node(scope)?.list("retainedNodes"),
        _ => Ok(Vec::new()),
    })?;
    let retained = lists.into_iter().flatten().flatten();
    index.reorder_variables(retained.filter(|node| node.kind == Kind::Variable));
    Ok(())
}

fn read_nodes<T: Send>(
    index: &Index,
    kind: Kind,
    read: impl Fn(&Node) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    read_all(index, kind, |reference| read(&index.node(reference)?))
}

/// Reads the nodes of a kind in parallel. Of several faults, it gives the first.
fn read_all<T: Send>(
    index: &Index,
    kind: Kind,
    read: impl Fn(Reference) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let numbers = index.numbers(kind);
    let read = |&number: &u32| read(index.get(number));
    let entries: Vec<_> = numbers.par_iter().with_min_len(512).map(|it| read(it).ok()).collect();
    // Without faults among them, the entries stay where they are. A node that failed is read again.
    let entries = entries.into_iter().zip(numbers);
    entries.map(|(entry, number)| entry.map_or_else(|| read(number), Ok)).collect()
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
