//! Reads the metadata of alias analysis: `!tbaa`, `!alias.scope` and `!noalias`.
//!
//! These are only promises. A node of any other shape than is expected here promises nothing.

use std::sync::OnceLock;

use cranelift_entity::PrimaryMap;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use varloc_mir::ir::{AccessTag, AliasScope, AliasType, AliasTypeData};

use crate::graph;
use crate::model::metadata::{Field, Kind, Metadata, Reference};

/// The longest list of scopes that is kept. Each function has its own copy of a list.
const MOST_SCOPES: usize = 64;

pub struct Aliasing {
    /// By where its node is.
    types: FxHashMap<u32, AliasType>,
    tags: Memo<AccessTag>,
    lists: Memo<Vec<AliasScope>>,
    /// The domain of each scope.
    domains: Memo<u32>,
}

impl Aliasing {
    /// Fills the module's `table` of types. Bodies are lowered in parallel, and cannot add to it.
    pub fn new(metadata: &dyn Metadata, table: &mut PrimaryMap<AliasType, AliasTypeData>) -> Self {
        let ids = (0..metadata.count(Kind::Tuple)).into_par_iter().with_min_len(4096);
        let nodes: Vec<_> =
            ids.filter_map(|id| TypeNode::read(metadata, metadata.nth(Kind::Tuple, id))).collect();
        let indices: FxHashMap<u32, usize> = nodes.iter().map(|node| node.at).zip(0..).collect();
        let members =
            |index: usize| nodes[index].members.iter().filter_map(|it| indices.get(&it.1).copied());
        // Many tuples are only a name. One is a root only if some type has it as a member.
        let mut is_type: Vec<_> = nodes.iter().map(|node| !node.members.is_empty()).collect();
        (0..nodes.len()).flat_map(members).for_each(|member| is_type[member] = true);

        let mut types = FxHashMap::default();
        let order = graph::postorder(nodes.len(), members).unwrap_or_default();
        for TypeNode { at, name, members } in
            order.into_iter().filter(|&it| is_type[it]).map(|it| &nodes[it])
        {
            let members =
                members.iter().map(|(offset, member)| Some((*offset, *types.get(member)?)));
            if let Some(members) = members.collect() {
                types.insert(*at, table.push(AliasTypeData { name: name.clone(), members }));
            }
        }
        Aliasing {
            types,
            tags: Memo::new(metadata),
            lists: Memo::new(metadata),
            domains: Memo::new(metadata),
        }
    }

    /// Given `!{base, access, i64 offset}`, which may end with a mark for constant memory.
    #[inline]
    pub fn tag(&self, metadata: &dyn Metadata, node: Reference) -> Option<AccessTag> {
        let decode = |fields: &[Field]| {
            let [base, access, offset, ..] = fields else { return None };
            let ty = |field: &Field| self.types.get(&field.node()?.at).copied();
            let offset = offset.integer()?.try_into().ok()?;
            Some(AccessTag { base: ty(base)?, offset, access: ty(access)? })
        };
        self.tags.get(metadata, node, decode).copied()
    }

    /// Given a list of nodes `!{identity, domain}`, each of which may end with a name.
    pub fn scopes(&self, metadata: &dyn Metadata, list: Reference) -> Option<&[AliasScope]> {
        let scope = |field: &Field| {
            let scope = field.node()?;
            let domain = |fields: &[Field]| self.domains.id(fields.get(1)?.node()?);
            Some(AliasScope {
                domain: *self.domains.get(metadata, scope, domain)?,
                number: scope.id,
            })
        };
        let decode = |fields: &[Field]| match fields.len() {
            ..=MOST_SCOPES => fields.iter().map(scope).collect(),
            _ => None,
        };
        self.lists.get(metadata, list, decode).map(Vec::as_slice)
    }
}

/// `!{!"name", member, i64 offset, …}`
struct TypeNode {
    at: u32,
    name: String,
    /// Each one's offset, and where its node is.
    members: Vec<(u64, u32)>,
}

impl TypeNode {
    fn read(metadata: &dyn Metadata, node: Reference) -> Option<Self> {
        if node.kind != Kind::Tuple || !metadata.starts_with_text(node) {
            return None;
        }
        let fields = metadata.elements(node).ok()?;
        let (name, rest) = fields.split_first()?;
        let member =
            |pair: &[Field]| Some((pair.get(1)?.integer()?.try_into().ok()?, pair[0].node()?.at));
        let members = rest.chunks(2).map(member).collect::<Option<_>>()?;
        Some(TypeNode { at: node.at, name: String::from_utf8_lossy(name.text()?).into(), members })
    }
}

/// What each tuple has been found to mean, by its id. Any thread may be the first to ask.
struct Memo<T> {
    count: usize,
    /// A tuple that is written where it is used has no id of its own, and claims that of this one.
    first: Option<Reference>,
    cells: OnceLock<Vec<OnceLock<Option<Box<T>>>>>,
}

impl<T> Memo<T> {
    fn new(metadata: &dyn Metadata) -> Self {
        let count = metadata.count(Kind::Tuple);
        let first = (count > 0).then(|| metadata.nth(Kind::Tuple, 0));
        Memo { count, first, cells: OnceLock::new() }
    }

    #[inline]
    fn id(&self, node: Reference) -> Option<u32> {
        (node.kind == Kind::Tuple && (node.id != 0 || self.first == Some(node))).then_some(node.id)
    }

    #[inline]
    fn get(
        &self,
        metadata: &dyn Metadata,
        tuple: Reference,
        decode: impl FnOnce(&[Field]) -> Option<T>,
    ) -> Option<&T> {
        let cells = self.cells.get_or_init(|| (0..self.count).map(|_| OnceLock::new()).collect());
        let meaning = || decode(&metadata.elements(tuple).ok()?).map(Box::new);
        cells.get(self.id(tuple)? as usize)?.get_or_init(meaning).as_deref()
    }
}
