//! The code that `-Og` keeps as debuggable as at `-O0`: all but that of system headers and
//! standard libraries.

use std::path::{Path, PathBuf};

use cranelift_entity::EntitySet;
use varloc_source::{FileId, Program, ScopeId, SiteId, VariableId};

use crate::ir::{Record, RecordKind};

/// By default nothing is kept, as at every level but `-Og`.
#[derive(Debug, Default)]
pub struct Kept {
    /// None if nothing is kept.
    library: Option<EntitySet<FileId>>,
}

impl Kept {
    pub(super) const NOTHING: &Kept = &Kept { library: None };

    /// Keeps the code of every file that is not inside one of `library_paths`.
    pub fn outside(library_paths: &[PathBuf], source: &Program) -> Self {
        let mut library = EntitySet::new();
        for (id, file) in &source.files {
            let path = Path::new(&file.directory).join(&file.name);
            if library_paths.iter().any(|folder| path.starts_with(folder)) {
                library.insert(id);
            }
        }
        Kept { library: Some(library) }
    }

    pub fn is_empty(&self) -> bool {
        self.library.is_none()
    }

    pub fn has_record(&self, source: &Program, record: &Record) -> bool {
        !self.is_empty()
            && match &record.kind {
                RecordKind::Assign(it) | RecordKind::Declare(it) => {
                    self.has_variable(source, it.variable.id)
                }
                RecordKind::Label(label) => self.has_scope(source, source.labels[label.id].scope),
                RecordKind::Statement(site) => self.has_site(source, *site),
            }
    }

    pub fn has_site(&self, source: &Program, site: SiteId) -> bool {
        self.has_scope(source, source.sites[site].scope)
    }

    pub fn has_variable(&self, source: &Program, variable: VariableId) -> bool {
        self.has_scope(source, source.variables[variable].scope)
    }

    pub fn has_scope(&self, source: &Program, scope: Option<ScopeId>) -> bool {
        self.library.as_ref().is_some_and(|library| {
            let file = scope.and_then(|scope| source.scopes[scope].declared.file);
            !file.is_some_and(|file| library.contains(file))
        })
    }
}
