//! The code that `-Og` keeps as debuggable as at `-O0`: all but that of system headers and
//! standard libraries.

use std::path::{Path, PathBuf};

use varloc_source::{FileId, Program, ScopeId, SiteId, VariableId};

use super::Level;
use crate::ir::{Record, RecordKind};

/// By default nothing is kept, as at every level but `-Og`.
#[derive(Debug, Default)]
pub struct Kept {
    keeps_others: bool,
    /// In order.
    library: Vec<FileId>,
}

impl Kept {
    pub(super) const NOTHING: &Kept = &Kept { keeps_others: false, library: Vec::new() };

    /// At `-Og`, keeps the code of every file that is not inside one of `library_paths`.
    pub fn new(level: Level, library_paths: &[PathBuf], source: &Program) -> Self {
        let library = source.files.iter().filter_map(|(id, file)| {
            let path = Path::new(&file.directory).join(&file.name);
            library_paths.iter().any(|folder| path.starts_with(folder)).then_some(id)
        });
        Kept { keeps_others: level == Level::Debuggable, library: library.collect() }
    }

    pub fn is_empty(&self) -> bool {
        !self.keeps_others
    }

    pub fn has_record(&self, source: &Program, record: &Record) -> bool {
        !self.is_empty()
            && match &record.kind {
                RecordKind::Assign(it) | RecordKind::Declare(it) => {
                    self.has_variable(source, it.variable.id)
                }
                RecordKind::Label(label) => self.has_scope(source, source.labels[label.id].scope),
                RecordKind::Statement(site) | RecordKind::Resume(site) => {
                    self.has_site(source, *site)
                }
            }
    }

    pub fn has_site(&self, source: &Program, site: SiteId) -> bool {
        self.has_scope(source, source.sites[site].scope)
    }

    pub fn has_variable(&self, source: &Program, variable: VariableId) -> bool {
        self.has_scope(source, source.variables[variable].scope)
    }

    pub fn has_scope(&self, source: &Program, scope: Option<ScopeId>) -> bool {
        self.keeps_others && !self.is_library(source, scope)
    }

    /// This has the same answer at every level.
    pub fn is_library(&self, source: &Program, scope: Option<ScopeId>) -> bool {
        let file = scope.and_then(|scope| source.scopes[scope].declared.file);
        file.is_some_and(|file| self.library.binary_search(&file).is_ok())
    }
}
