//! A short way to fill in a source program.

use gimli::DwAte;
use varloc_emit::source::*;

/// A C program of one unit and one file, `test.c`.
pub struct Source {
    pub program: Program,
    pub unit: ScopeId,
    file: FileId,
}

impl Source {
    pub fn new() -> Self {
        let mut program = Program::default();
        let file = program.files.push(File { name: "test.c".into(), ..File::default() });
        let unit = Unit { language: gimli::DW_LANG_C11.0, ..Unit::default() };
        let unit = program.scopes.push(Scope::new(ScopeKind::Unit(unit.into()), None));
        program.scopes[unit].declared.file = Some(file);
        Source { program, unit, file }
    }

    pub fn ty(&mut self, name: &str, bytes: u64, kind: TypeKind) -> TypeId {
        let size_in_bits = Some(8 * bytes).filter(|&bits| bits != 0);
        self.program.types.push(Type { kind, name: name.into(), size_in_bits, ..Type::default() })
    }

    pub fn base(&mut self, name: &str, bytes: u64, encoding: DwAte) -> TypeId {
        self.ty(name, bytes, TypeKind::Base { encoding: encoding.0 })
    }

    /// A structure with members at these offsets in bytes.
    pub fn structure(&mut self, name: &str, bytes: u64, members: &[(&str, TypeId, u64)]) -> TypeId {
        let member = |&(name, ty, offset): &(&str, TypeId, u64)| Member {
            name: name.into(),
            ty: Some(ty),
            offset_in_bits: 8 * offset,
            ..Member::default()
        };
        let members = members.iter().map(member).collect();
        self.ty(name, bytes, TypeKind::Record(Record { members, ..Record::default() }.into()))
    }

    pub fn scope(&mut self, kind: ScopeKind, parent: Option<Parent>, line: u32) -> ScopeId {
        let mut scope = Scope::new(kind, parent);
        scope.declared = Declared::new(Some(self.file), line);
        self.program.scopes.push(scope)
    }

    pub fn function(&mut self, name: &str, line: u32) -> ScopeId {
        let function =
            Subprogram { name: name.into(), unit: Some(self.unit), ..Subprogram::default() };
        self.scope(ScopeKind::Subprogram(function.into()), None, line)
    }

    pub fn variable(&mut self, name: &str, scope: ScopeId, ty: TypeId) -> VariableId {
        let (scope, ty) = (Some(scope), Some(ty));
        self.program.variables.push(Variable {
            name: name.into(),
            scope,
            ty,
            ..Variable::default()
        })
    }

    pub fn site(&mut self, line: u32, scope: ScopeId, inlined_at: Option<SiteId>) -> SiteId {
        self.program.sites.push(Site {
            line,
            column: 1,
            scope: Some(scope),
            inlined_at,
            ..Site::default()
        })
    }
}
