//! Answers about the source program that would otherwise take a search.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use varloc_source::{
    GlobalId, LabelId, Modifier, Parent, Program, ScopeId, ScopeKind, Subprogram, Type, TypeId,
    TypeKind, VariableId,
};

use super::variants;
use crate::Error;

/// A program, with its scopes seen from outside in.
///
/// A *visible* scope is one that a debugger is told about: a function, or a block of one that
/// declares something. What any other block holds belongs to the visible scope around it.
#[derive(Debug)]
pub(crate) struct Index<'a> {
    pub(crate) program: &'a Program,
    visible: Nearest<ScopeId>,
    owner: Nearest<ScopeId>,
    underlying: Nearest<TypeId>,
    contents: SecondaryMap<ScopeId, Contents>,
    /// Whether it has any of Rust's enums.
    pub(crate) has_enums: bool,
    /// Whether one of those has too many variants for [decoys](variants).
    pub(crate) has_enum_without_decoys: bool,
}

/// What a visible scope holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    /// Parameters in order, and then other variables.
    pub(crate) variables: Vec<VariableId>,
    pub(crate) labels: Vec<LabelId>,
    /// Its variables with static storage.
    pub(crate) statics: Vec<GlobalId>,
    /// A function's visible blocks, at every depth.
    pub(crate) blocks: Vec<ScopeId>,
}

impl<'a> Index<'a> {
    pub(crate) fn new(program: &'a Program) -> Result<Self, Error> {
        let cycle = Error::Cycle("a scope inside itself");
        let outer = |id: ScopeId| program.scopes[id].parent?.scope();
        let is_function = |id| matches!(program.scopes[id].kind, ScopeKind::Subprogram(_));
        let is_included = |id| matches!(program.scopes[id].kind, ScopeKind::Included);
        let owner = nearest(&program.scopes, is_function, outer).ok_or(cycle.clone())?;
        let host = nearest(&program.scopes, |id| !is_included(id), outer).ok_or(cycle.clone())?;

        let mut declares = SecondaryMap::with_capacity(program.scopes.len());
        for scope in declaring_scopes(program).filter_map(|scope| host[scope].expand()) {
            declares[scope] = program.scopes[scope].kind == ScopeKind::Block;
        }
        let is_visible = |id| is_function(id) || declares[id] && owner[id].is_some();
        let visible = nearest(&program.scopes, is_visible, outer).ok_or(cycle)?;

        let base = |id: TypeId| alias_of(&program.types[id]).flatten();
        let underlying = nearest(&program.types, |id| alias_of(&program.types[id]).is_none(), base)
            .ok_or(Error::Cycle("a type that is another name for itself"))?;

        let is_enum =
            |ty: &Type| matches!(&ty.kind, TypeKind::Record(it) if it.variant_part.is_some());
        let mut index = Index {
            program,
            visible,
            owner,
            underlying,
            contents: SecondaryMap::new(),
            has_enums: program.types.values().any(is_enum),
            has_enum_without_decoys: false,
        };
        index.list_contents();
        index.has_enum_without_decoys = index.has_enums && variants::any_lacks_decoys(&index);
        Ok(index)
    }

    fn list_contents(&mut self) {
        let program = self.program;
        self.contents.resize(program.scopes.len());
        for (id, variable) in &program.variables {
            if let Some(scope) = self.visible(variable.scope) {
                self.contents[scope].variables.push(id);
            }
        }
        for (id, label) in &program.labels {
            if let Some(scope) = self.visible(label.scope) {
                self.contents[scope].labels.push(id);
            }
        }
        for (id, global) in &program.globals {
            if let Some(scope) = self.visible(global.parent.and_then(Parent::scope)) {
                self.contents[scope].statics.push(id);
            }
        }
        for scope in program.scopes.keys().filter(|&scope| self.visible[scope] == scope.into()) {
            let position = |&id: &VariableId| program.variables[id].argument.unwrap_or(u32::MAX);
            self.contents[scope].variables.sort_by_key(position);
            if let Some(function) = self.owner[scope].expand().filter(|&owner| owner != scope) {
                self.contents[function].blocks.push(scope);
            }
        }
    }

    /// The innermost visible scope that is `scope` or holds it.
    pub(crate) fn visible(&self, scope: Option<ScopeId>) -> Option<ScopeId> {
        self.visible[scope?].expand()
    }

    /// The visible scope around a block.
    pub(crate) fn outer(&self, block: ScopeId) -> Option<ScopeId> {
        self.visible(self.program.scopes[block].parent?.scope())
    }

    /// The function that is `scope` or holds it.
    pub(crate) fn owner(&self, scope: ScopeId) -> Option<ScopeId> {
        self.owner[scope].expand()
    }

    pub(crate) fn subprogram(&self, scope: ScopeId) -> Option<&'a Subprogram> {
        match &self.program.scopes[scope].kind {
            ScopeKind::Subprogram(subprogram) => Some(subprogram),
            _ => None,
        }
    }

    pub(crate) fn contents(&self, scope: ScopeId) -> &Contents {
        &self.contents[scope]
    }

    /// The type under any qualifiers, typedefs and enumerations.
    pub(crate) fn underlying(&self, ty: Option<TypeId>) -> Option<&'a Type> {
        Some(&self.program.types[self.underlying[ty?].expand()?])
    }
}

/// The scope of each declaration that has one.
fn declaring_scopes(program: &Program) -> impl Iterator<Item = ScopeId> {
    (program.variables.values().map(|variable| variable.scope))
        .chain(program.labels.values().map(|label| label.scope))
        .chain(program.globals.values().map(|global| global.parent.and_then(Parent::scope)))
        .chain(program.types.values().map(|ty| ty.parent.and_then(Parent::scope)))
        .chain(program.imports.iter().map(|import| import.into))
        .flatten()
}

/// The type, possibly `void`, whose representation `ty` shares.
fn alias_of(ty: &Type) -> Option<Option<TypeId>> {
    use Modifier::{Atomic, Const, Restrict, Typedef, Volatile};
    match ty.kind {
        TypeKind::Derived { modifier: Const | Volatile | Restrict | Atomic | Typedef, base }
        | TypeKind::Enumeration { base: base @ Some(_), .. } => Some(base),
        _ => None,
    }
}

type Nearest<K> = SecondaryMap<K, PackedOption<K>>;

/// For each key, the first that `is_wanted` on the chain that starts there and follows `next`.
///
/// Takes linear time. None if a chain runs in a circle.
fn nearest<K: EntityRef + cranelift_entity::packed_option::ReservedValue, V>(
    keys: &PrimaryMap<K, V>,
    is_wanted: impl Fn(K) -> bool,
    next: impl Fn(K) -> Option<K>,
) -> Option<Nearest<K>> {
    let mut answers = Nearest::with_capacity(keys.len());
    let mut is_answered = vec![false; keys.len()];
    let mut chain = Vec::new();
    for start in keys.keys() {
        let mut link = Some(start);
        let answer = loop {
            let Some(key) = link else { break None.into() };
            if is_answered[key.index()] {
                break answers[key];
            }
            if chain.len() == keys.len() {
                return None;
            }
            chain.push(key);
            if is_wanted(key) {
                break key.into();
            }
            link = next(key);
        };
        for key in chain.drain(..) {
            answers[key] = answer;
            is_answered[key.index()] = true;
        }
    }
    Some(answers)
}
