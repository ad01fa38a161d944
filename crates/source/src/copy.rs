//! Copying a part of one program into another, so that a function can be inlined across modules.

use std::collections::HashMap;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{
    Bound, Declared, FileId, LabelId, Member, Parent, Program, Scope, ScopeId, ScopeKind, Site,
    SiteId, TemplateArgument, TemplateParameter, Type, TypeId, TypeKind, Unit, VariableId,
};

/// The copy of each entry that has one.
type Copies<Id> = SecondaryMap<Id, PackedOption<Id>>;

/// Copies each entry that it is asked for once, with all that the entry names. The copies join the
/// first unit of their new program. They are complete after [`finish`](Self::finish).
pub struct Copier<'a> {
    from: &'a Program,
    to: &'a mut Program,
    files: Copies<FileId>,
    types: Copies<TypeId>,
    scopes: Copies<ScopeId>,
    variables: Copies<VariableId>,
    labels: Copies<LabelId>,
    sites: Copies<SiteId>,
    /// The variables of each function of `from`, in order.
    locals: SecondaryMap<ScopeId, Vec<VariableId>>,
    /// The namespaces of `to`, which the copies share.
    namespaces: HashMap<(Option<Parent>, String), ScopeId>,
    /// The types that have been asked for, in order. They wait, since their chains can be long.
    asked_types: Vec<TypeId>,
}

impl<'a> Copier<'a> {
    /// A copier that has copied nothing.
    pub fn new(from: &'a Program, to: &'a mut Program) -> Self {
        let mut locals = SecondaryMap::<_, Vec<_>>::new();
        for (id, variable) in &from.variables {
            let function = variable.scope.and_then(|scope| from.subprogram_of(scope));
            function.into_iter().for_each(|function| locals[function].push(id));
        }
        let namespaces = to.scopes.iter().filter_map(|(id, scope)| Some((namespace(scope)?, id)));
        let namespaces = namespaces.collect();
        let (files, types, scopes, variables, labels, sites, asked_types) = Default::default();
        Copier {
            from,
            to,
            files,
            types,
            scopes,
            variables,
            labels,
            sites,
            locals,
            namespaces,
            asked_types,
        }
    }

    /// The copy of a site.
    pub fn site(&mut self, id: SiteId) -> SiteId {
        self.sites[id].expand().unwrap_or_else(|| {
            let site = self.from.sites[id];
            let scope = site.scope.map(|scope| self.scope(scope));
            let inlined_at = site.inlined_at.map(|call| self.site(call));
            let copy = self.to.sites.push(Site { scope, inlined_at, ..site });
            self.sites[id] = copy.into();
            copy
        })
    }

    /// The copy of a scope. A function comes with all of its variables.
    pub fn scope(&mut self, id: ScopeId) -> ScopeId {
        if let Some(copy) = self.scopes[id].expand() {
            return copy;
        }
        if let ScopeKind::Unit(unit) = &self.from.scopes[id].kind {
            let copy = self.to.first_unit().unwrap_or_else(|| self.bare_unit(id, unit));
            self.scopes[id] = copy.into();
            return copy;
        }
        let mut scope = self.from.scopes[id].clone();
        scope.parent = scope.parent.map(|parent| self.parent(parent));
        // A function has asked for its blocks by way of its variables.
        if let Some(copy) = self.scopes[id].expand() {
            return copy;
        }
        self.declared(&mut scope.declared);
        let copy = match namespace(&scope) {
            Some(key) => *self.namespaces.entry(key).or_insert_with(|| self.to.scopes.push(scope)),
            None => self.to.scopes.push(scope),
        };
        self.scopes[id] = copy.into();
        if let ScopeKind::Subprogram(function) = &self.from.scopes[id].kind {
            let mut function = function.clone();
            self.ty(&mut function.ty);
            function.unit = function.unit.map(|unit| self.scope(unit));
            function.declaration = function.declaration.map(|declaration| self.scope(declaration));
            self.template_parameters(&mut function.template_parameters);
            self.to.scopes[copy].kind = ScopeKind::Subprogram(function);
            for variable in std::mem::take(&mut self.locals[id]) {
                self.variable(variable);
            }
        }
        copy
    }

    /// The copy of a variable.
    pub fn variable(&mut self, id: VariableId) -> VariableId {
        // This comes first, so that the variables of a function keep their order.
        let scope = self.from.variables[id].scope.map(|scope| self.scope(scope));
        self.variables[id].expand().unwrap_or_else(|| {
            let mut variable = self.from.variables[id].clone();
            variable.scope = scope;
            self.ty(&mut variable.ty);
            self.declared(&mut variable.declared);
            let copy = self.to.variables.push(variable);
            self.variables[id] = copy.into();
            copy
        })
    }

    /// The copy of a label.
    pub fn label(&mut self, id: LabelId) -> LabelId {
        self.labels[id].expand().unwrap_or_else(|| {
            let mut label = self.from.labels[id].clone();
            label.scope = label.scope.map(|scope| self.scope(scope));
            self.declared(&mut label.declared);
            let copy = self.to.labels.push(label);
            self.labels[id] = copy.into();
            copy
        })
    }

    /// Fills in the types. A record lists only those of its methods that were asked for.
    pub fn finish(mut self) {
        let mut done = 0;
        while let Some(&id) = self.asked_types.get(done) {
            let (copy, ty) = (self.type_id(id), self.whole_type(id));
            self.to.types[copy] = ty;
            done += 1;
        }
        for copy in self.types.values().filter_map(|copy| copy.expand()) {
            if let TypeKind::Record(record) = &mut self.to.types[copy].kind {
                let methods = record.methods.iter();
                record.methods = methods.filter_map(|&it| self.scopes[it].expand()).collect();
            }
        }
    }

    fn bare_unit(&mut self, id: ScopeId, unit: &Unit) -> ScopeId {
        let unit = Unit { retained_types: Vec::new(), macros: Vec::new(), ..unit.clone() };
        let mut scope = Scope::new(ScopeKind::Unit(Box::new(unit)), None);
        scope.declared = self.from.scopes[id].declared;
        self.declared(&mut scope.declared);
        self.to.scopes.push(scope)
    }

    fn parent(&mut self, parent: Parent) -> Parent {
        match parent {
            Parent::Scope(scope) => self.scope(scope).into(),
            Parent::Type(ty) => self.type_id(ty).into(),
        }
    }

    fn declared(&mut self, declared: &mut Declared) {
        let Some(id) = declared.file else { return };
        let copy = self.files[id].expand().unwrap_or_else(|| {
            let file = &self.from.files[id];
            let known = self.to.files.iter().find(|&(_, known)| known == file).map(|(id, _)| id);
            known.unwrap_or_else(|| self.to.files.push(file.clone()))
        });
        self.files[id] = copy.into();
        declared.file = Some(copy);
    }

    fn ty(&mut self, ty: &mut Option<TypeId>) {
        *ty = ty.map(|id| self.type_id(id));
    }

    fn type_id(&mut self, id: TypeId) -> TypeId {
        self.types[id].expand().unwrap_or_else(|| {
            let copy = self.to.types.push(Type::default());
            self.types[id] = copy.into();
            self.asked_types.push(id);
            copy
        })
    }

    fn whole_type(&mut self, id: TypeId) -> Type {
        let mut ty = self.from.types[id].clone();
        ty.parent = ty.parent.map(|parent| self.parent(parent));
        self.declared(&mut ty.declared);
        match &mut ty.kind {
            TypeKind::Unspecified | TypeKind::Base { .. } => {}
            TypeKind::Derived { base, .. } | TypeKind::Enumeration { base, .. } => self.ty(base),
            TypeKind::MemberPointer { class, base } => {
                *class = self.type_id(*class);
                self.ty(base);
            }
            TypeKind::Record(record) => {
                record.members.iter_mut().for_each(|member| self.member(member));
                self.template_parameters(&mut record.template_parameters);
                self.ty(&mut record.vtable_holder);
                if let Some(part) = &mut record.variant_part {
                    let variants = part.variants.iter_mut().map(|variant| &mut variant.member);
                    part.discriminant.iter_mut().chain(variants).for_each(|it| self.member(it));
                }
            }
            TypeKind::Array { element, dimensions, .. } => {
                self.ty(element);
                for dimension in dimensions {
                    if let Some(Bound::Variable(count)) = &mut dimension.count {
                        *count = self.variable(*count);
                    }
                }
            }
            TypeKind::Function { result, parameters, .. } => {
                self.ty(result);
                parameters.iter_mut().for_each(|ty| *ty = self.type_id(*ty));
            }
        }
        ty
    }

    fn member(&mut self, member: &mut Member) {
        self.ty(&mut member.ty);
        self.declared(&mut member.declared);
    }

    fn template_parameters(&mut self, parameters: &mut [TemplateParameter]) {
        for parameter in parameters {
            match &mut parameter.argument {
                TemplateArgument::Type(ty) | TemplateArgument::Value { ty, .. } => self.ty(ty),
                TemplateArgument::Pack(pack) => self.template_parameters(pack),
                TemplateArgument::Template(_) => {}
            }
        }
    }
}

/// What tells a namespace from the others. An anonymous one is its own unit's.
fn namespace(scope: &Scope) -> Option<(Option<Parent>, String)> {
    match &scope.kind {
        ScopeKind::Namespace { name, .. } if !name.is_empty() => Some((scope.parent, name.clone())),
        _ => None,
    }
}
