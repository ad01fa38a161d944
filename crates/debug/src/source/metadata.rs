//! Reads a module's debug metadata into the [`Source`].

use rustc_hash::FxHashMap;

use super::model::{Place, PlaceId, Scope, ScopeId, Source, Variable};
use crate::ir::text::{field, unquote};
use crate::ir::{Module, Record};

/// No real chain of scopes or of typedefs is longer.
const MAX_DEPTH: usize = 500;

/// Where an instruction is in the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Position {
    pub(super) scope: ScopeId,
    pub(super) place: PlaceId,
}

/// Nodes go by their names in the module, such as `!7`.
pub(super) struct Metadata<'a> {
    pub(super) source: &'a mut Source,
    module: &'a Module<'a>,
    /// By the scope's node and the inlined call's.
    scopes: FxHashMap<(&'a str, Option<&'a str>), ScopeId>,
    /// The scope of each variable and its index there, by its node and the inlined call's.
    variables: FxHashMap<(&'a str, Option<&'a str>), (ScopeId, usize)>,
    /// The name of the file of each scope's node.
    files: FxHashMap<&'a str, String>,
    is_in_c: bool,
}

impl<'a> Metadata<'a> {
    pub(super) fn new(source: &'a mut Source, module: &'a Module<'a>) -> Self {
        let (scopes, variables, files) = Default::default();
        Metadata { source, module, scopes, variables, files, is_in_c: module.is_in_c() }
    }

    /// The position in a `!DILocation`, unless it has no line.
    pub(super) fn position(&mut self, location: &str) -> Option<Position> {
        let location = self.module.node(location)?;
        let line = Some(number(&location, "line")).filter(|&line| line > 0)?;
        let node = field(&location, "scope")?;
        let scope = self.scope(node, field(&location, "inlinedAt"), 0)?;
        let file = || file_name(self.module, &self.module.node(node).unwrap_or_default());
        let file = self.files.entry(node).or_insert_with(file).clone();
        let routine = self.source.scopes[scope].routine;
        let place = self.source.add_place(Place { routine, file, line, callee: None });
        Some(Position { scope, place })
    }

    /// The variable that a record is about.
    pub(super) fn variable(&mut self, record: &Record<'a>) -> Option<&mut Variable> {
        let identity = record.identity(self.module);
        if !self.variables.contains_key(&identity) {
            let node = self.module.node(record.variable)?;
            let scope = self.scope(field(&node, "scope")?, identity.1, 0)?;
            let (name, line, size) = (name(&node), number(&node, "line"), self.size(&node));
            let variables = &mut self.source.scopes[scope].variables;
            self.variables.insert(identity, (scope, variables.len()));
            variables.push(Variable { name, line, size, pieces: Vec::new(), is_followed: true });
        }
        let (scope, index) = self.variables[&identity];
        Some(&mut self.source.scopes[scope].variables[index])
    }

    /// Whether reaching this declaration leaves its variable uninitialised. That is C's rule, but
    /// clang marks no lifetime for a variable that a jump can pass by.
    pub(super) fn resets(&self, record: &Record<'a>) -> bool {
        let is_local =
            |node: Vec<&str>| ["arg", "flags"].iter().all(|it| field(&node, it).is_none());
        self.is_in_c && self.module.node(record.variable).is_some_and(is_local)
    }

    /// Takes note that a `!DIGlobalVariableExpression` describes the object with a number.
    pub(super) fn add_global(&mut self, description: &str, object: usize) {
        let Some(description) = self.module.node(description) else { return };
        let variable = field(&description, "var").and_then(|node| self.module.node(node));
        if let Some(node) = variable.filter(|node| field(node, "name").is_some())
            && field(&description, "expr") == Some("!DIExpression()")
        {
            let key = (name(&node), file_name(self.module, &node), number(&node, "line"));
            self.source.globals.entry(key).or_default().push(object);
        }
    }

    fn scope(&mut self, id: &'a str, call: Option<&'a str>, depth: usize) -> Option<ScopeId> {
        if let Some(&scope) = self.scopes.get(&(id, call)) {
            return Some(scope);
        }
        let (kind, node) = self.module.kind_and_node(id).filter(|_| depth < MAX_DEPTH)?;
        let scope = if kind == "!DISubprogram" {
            let routine = self.source.add_routine(&name(&node), number(&node, "line"));
            let caller = call.and_then(|call| {
                let call = self.module.node(call)?;
                let outer = field(&call, "inlinedAt");
                Some((self.scope(field(&call, "scope")?, outer, depth + 1)?, number(&call, "line")))
            });
            Scope { routine, parent: None, caller, variables: Vec::new() }
        } else {
            let parent = self.scope(field(&node, "scope")?, call, depth + 1)?;
            if kind == "!DILexicalBlockFile" {
                return Some(parent);
            }
            let Scope { routine, caller, .. } = self.source.scopes[parent];
            Scope { routine, parent: Some(parent), caller, variables: Vec::new() }
        };
        self.scopes.insert((id, call), self.source.scopes.len());
        self.source.scopes.push(scope);
        Some(self.source.scopes.len() - 1)
    }

    /// In bytes. A typedef or a qualifier has none of its own.
    fn size(&self, variable: &[&str]) -> usize {
        let ty = field(variable, "type").and_then(|ty| self.module.node(ty));
        let types = std::iter::successors(ty, |ty| {
            self.module.node(field(ty, "baseType").filter(|_| field(ty, "elements").is_none())?)
        });
        let bits = types.take(MAX_DEPTH).map(|ty| number(&ty, "size")).find(|&bits| bits > 0);
        bits.unwrap_or(0).div_ceil(8) as usize
    }
}

fn number(node: &[&str], name: &str) -> u64 {
    field(node, name).and_then(|number| number.parse().ok()).unwrap_or(0)
}

fn name(node: &[&str]) -> String {
    field(node, "name").map(unquote).unwrap_or_default()
}

fn file_name(module: &Module<'_>, node: &[&str]) -> String {
    let file = field(node, "file").and_then(|file| module.node(file)).unwrap_or_default();
    let path = field(&file, "filename").map(unquote).unwrap_or_default();
    path.rsplit(['/', '\\']).next().unwrap_or_default().to_owned()
}
