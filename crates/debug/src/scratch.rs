//! Temporary folders.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use tempfile::TempDir;

/// A new folder that only this user can enter, whatever the umask.
pub fn folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("varloc-").permissions(Permissions::from_mode(0o700)).tempdir().with_context(
        || format!("can't make a folder in {}; name another in TMPDIR", env::temp_dir().display()),
    )
}
