//! Finds clang.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

pub fn find() -> Result<PathBuf> {
    let named = env::var_os("VARLOC_CLANG").filter(|name| !name.is_empty());
    named.map(PathBuf::from).or_else(search_path).context(
        "cannot find clang: put `clang` or `clang-N` on the path, or name it in VARLOC_CLANG",
    )
}

/// The first `clang`, or else the newest `clang-N`.
fn search_path() -> Option<PathBuf> {
    which::which("clang").ok().or_else(|| {
        let path = env::var_os("PATH")?;
        let entries = env::split_paths(&path).filter_map(|folder| fs::read_dir(folder).ok());
        let versioned = entries.flatten().flatten().filter_map(|entry| {
            let version: u32 = entry.file_name().to_str()?.strip_prefix("clang-")?.parse().ok()?;
            Some((version, entry.path())).filter(|(_, path)| path.is_file())
        });
        versioned.min_by_key(|&(version, _)| std::cmp::Reverse(version)).map(|(_, path)| path)
    })
}
