//! The objects of one crate's last build, each in a file that is named for all that it was made from.
//!
//! A file has a checksum, a line of JSON with the warnings and the exports, and the object.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use twox_hash::XxHash64;
use varloc::Exports;

use crate::command::files;

/// A folder of objects.
pub struct Cache {
    folder: PathBuf,
    /// The hash of what decides every object besides its IR.
    context: u64,
}

/// What varloc makes of one unit.
pub struct Compiled {
    pub object: Vec<u8>,
    pub warnings: Vec<String>,
    pub exports: Option<Exports>,
}

/// The name of a unit's file.
pub struct Key(String);

impl Cache {
    /// `context` must say all that decides an object, but for its IR.
    pub fn new(folder: PathBuf, context: &str) -> Self {
        Self { folder, context: hash(context.as_bytes()) }
    }

    pub fn key(&self, ir: &[u8]) -> Key {
        Key(format!("{:016x}-{:016x}-{:x}", self.context, hash(ir), ir.len()))
    }

    /// Removes all other files, so that the folder never holds more than one build.
    pub fn keep_only(&self, keys: &[Key]) -> Result<()> {
        let names: HashSet<_> = keys.iter().map(|Key(name)| name.as_str()).collect();
        let remove_others = || {
            fs::create_dir_all(&self.folder)?;
            for entry in fs::read_dir(&self.folder)? {
                let entry = entry?;
                if !entry.file_name().to_str().is_some_and(|name| names.contains(name)) {
                    fs::remove_file(entry.path())?;
                }
            }
            anyhow::Ok(())
        };
        remove_others().with_context(|| files::cannot_write(&self.folder))
    }

    /// A file that is damaged counts as missing.
    pub fn get(&self, Key(name): &Key) -> Option<Compiled> {
        let mut file = fs::read(self.folder.join(name)).ok()?;
        let (checksum, rest) = file.split_first_chunk()?;
        if u64::from_le_bytes(*checksum) != hash(rest) {
            return None;
        }
        let line = rest.split_inclusive(|&byte| byte == b'\n').next()?;
        let (warnings, exports): (_, Option<_>) = serde_json::from_slice(line).ok()?;
        let exports = exports.map(|(names, mir)| Exports { names, mir });
        file.drain(..checksum.len() + line.len());
        Some(Compiled { object: file, warnings, exports })
    }

    pub fn put(
        &self,
        Key(name): &Key,
        Compiled { object, warnings, exports }: &Compiled,
    ) -> Result<()> {
        let exports = exports.as_ref().map(|Exports { names, mir }| (names, mir));
        let rest = [&serde_json::to_vec(&(warnings, exports))?[..], b"\n", object].concat();
        files::write(&self.folder.join(name), &[&hash(&rest).to_le_bytes()[..], &rest].concat())
    }
}

fn hash(bytes: &[u8]) -> u64 {
    XxHash64::oneshot(0, bytes)
}
