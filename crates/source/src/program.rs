//! The tables of one module's source.

use cranelift_entity::PrimaryMap;

use crate::{
    File, FileId, Global, GlobalId, Import, Label, LabelId, Scope, ScopeId, ScopeKind, Site,
    SiteId, Type, TypeId, TypeKind, Variable, VariableId,
};

/// The source-level description of one module.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Program {
    /// Source files.
    pub files: PrimaryMap<FileId, File>,
    /// Types.
    pub types: PrimaryMap<TypeId, Type>,
    /// Compile units, namespaces, functions and blocks.
    pub scopes: PrimaryMap<ScopeId, Scope>,
    /// Parameters and local variables.
    pub variables: PrimaryMap<VariableId, Variable>,
    /// Variables with static storage.
    pub globals: PrimaryMap<GlobalId, Global>,
    /// The targets of `goto`.
    pub labels: PrimaryMap<LabelId, Label>,
    /// The lines and columns that instructions come from.
    pub sites: PrimaryMap<SiteId, Site>,
    /// `using` declarations and their like.
    pub imports: Vec<Import>,
}

impl Program {
    /// The first compile unit. A program with none has no debug info.
    #[doc(hidden)]
    pub fn first_unit(&self) -> Option<ScopeId> {
        self.scopes.keys().find(|&id| matches!(self.scopes[id].kind, ScopeKind::Unit(_)))
    }

    /// The function that `scope` is, or is a block of.
    pub fn subprogram_of(&self, scope: ScopeId) -> Option<ScopeId> {
        std::iter::successors(Some(scope), |&inner| self.scopes[inner].parent?.scope())
            .take(self.scopes.len())
            .find(|&outer| matches!(self.scopes[outer].kind, ScopeKind::Subprogram(_)))
    }

    /// The size of a type in bits, looking through qualifiers and typedefs.
    pub fn size_in_bits(&self, ty: TypeId) -> Option<u64> {
        let underlying = |&ty: &TypeId| match self.types[ty].kind {
            TypeKind::Derived { base, .. } | TypeKind::Enumeration { base, .. } => base,
            _ => None,
        };
        std::iter::successors(Some(ty), underlying)
            .take(self.types.len())
            .find_map(|ty| self.types[ty].size_in_bits)
    }
}
