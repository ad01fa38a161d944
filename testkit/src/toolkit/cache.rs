//! Keeps what does not depend on varloc: generated sources, IR, and llc's results.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};

use crate::{Command, project};

/// A folder of files that all follow from one key.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Entry {
    dir: PathBuf,
}

impl Entry {
    /// The entry for `key`, which must hold everything that its files depend on but LLVM's version.
    pub(crate) fn new(name: &str, key: impl Hash) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        (llvm_version()?, key).hash(&mut hasher);
        let cache = project::path_from_env("VARLOC_CACHE")
            .unwrap_or_else(|| project::target_dir().join("cache"));
        let dir = cache.join(format!("{name}-{:016x}", hasher.finish()));
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(Self { dir })
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The file of this name. If it is missing, `make` writes it to the path that it is given.
    pub(crate) fn file(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.dir.join(name);
        // Other threads and other checkouts may want the same file.
        let lock = File::create(self.dir.join(format!(".{name}.lock")))?;
        lock.lock()?;
        if !path.exists() {
            let partial = self.dir.join(format!(".{name}.partial"));
            make(&partial)?;
            fs::rename(partial, &path)?;
        }
        Ok(path)
    }

    /// The file that a command writes to its `-o`.
    pub(crate) fn output_of(
        &self,
        name: &str,
        command: impl FnOnce() -> Result<Command>,
    ) -> Result<PathBuf> {
        self.file(name, |path| command()?.arg("-o").arg(path).run().map(drop))
    }
}

fn llvm_version() -> Result<&'static str> {
    static VERSION: OnceLock<Result<String>> = OnceLock::new();
    let version = VERSION.get_or_init(|| Command::new("clang-22").arg("--version").run());
    version.as_deref().map_err(|error| anyhow!("{error:#}"))
}
