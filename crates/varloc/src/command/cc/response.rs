//! Response files: `@FILE` stands for the words in that file, which may name further files.
//!
//! clang reads them itself. We read them only to know the options, and to take out our own.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;
use tempfile::TempDir;

use crate::command::backend::{Settings, end_of_options};
use crate::command::{files, process};

/// The user's arguments, shared out between varloc and clang.
#[derive(Default)]
pub struct CommandLine {
    /// varloc's own options.
    pub ours: Vec<String>,
    /// The arguments for clang. Where a response file had options of ours, they name a copy without.
    pub words: Vec<OsString>,
    /// What clang will find before any `--`, once it has read the response files.
    pub options: Vec<OsString>,
    copies: Vec<TempDir>,
}

impl CommandLine {
    pub fn read(arguments: Vec<OsString>) -> Result<Self> {
        let mut line = Self::default();
        let has_other_quoting = arguments.iter().any(|word| word == "--rsp-quoting=windows");
        let mut arguments = arguments.into_iter();
        for word in arguments.by_ref() {
            let mut words = match has_other_quoting {
                true => vec![word.clone()],
                false => expanded(word.clone(), &mut Vec::new())?,
            };
            let ours = Settings::extract(&mut words);
            if ours.is_empty() {
                line.words.push(word);
            } else if !words.is_empty() {
                let folder = files::scratch()?;
                line.words.push(write(&folder.path().join("arguments"), &words)?);
                line.copies.push(folder);
            }
            line.ours.extend(ours);
            let end = end_of_options(&words);
            line.options.extend_from_slice(&words[..end]);
            if end < words.len() {
                break;
            }
        }
        line.words.extend(arguments);
        Ok(line)
    }

    /// Leaves the whole command to `clang`.
    pub fn hand_over(&self, mut clang: Command) -> Result<()> {
        clang.args(&self.words);
        // We must outlive clang to remove the copies.
        if self.copies.is_empty() {
            process::hand_over(&mut clang)
        } else {
            process::run(&mut clang)
        }
    }
}

/// The words that `word` stands for, inside the response files that are `open`.
fn expanded(word: OsString, open: &mut Vec<PathBuf>) -> Result<Vec<OsString>> {
    let name = word.as_encoded_bytes().strip_prefix(b"@");
    let path = name.map(|name| PathBuf::from(os_string(name.into())));
    // clang takes a word that names nothing as it is. A pipe can be read only once, so it is clang's.
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(vec![word]) };
    ensure!(!open.contains(&path), "the response file {} names itself", path.display());
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let inner = match Encoding::for_bom(&bytes) {
        Some((encoding, _)) => split(encoding.decode(&bytes).0.as_bytes()),
        None => split(&bytes),
    };
    open.push(path);
    let words: Result<Vec<_>> = inner.into_iter().map(|word| expanded(word, open)).collect();
    open.pop();
    Ok(words?.concat())
}

/// Splits as clang does. Unlike a shell, it has no comments, and a backslash escapes any character,
/// inside either kind of quotes too.
fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = vec![Vec::new()];
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        let word = words.last_mut().expect("there is always one");
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(byte)),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(open)) if byte == open => quote = None,
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.push(Vec::new()),
            _ => word.push(byte),
        }
    }
    words.into_iter().filter(|word| !word.is_empty()).map(os_string).collect()
}

/// Writes a response file, and gives the word that stands for it.
pub fn write(path: &Path, words: &[OsString]) -> Result<OsString> {
    files::write(path, &quoted(words))?;
    Ok([OsStr::new("@"), path.as_os_str()].into_iter().collect())
}

/// Each word after a space and in quotes, as a response file or clang's plan has them.
pub fn quoted(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.extend(b" \"");
        for &byte in word.as_encoded_bytes() {
            text.extend(b"\"\\$".contains(&byte).then_some(b'\\'));
            text.push(byte);
        }
        text.push(b'"');
    }
    text
}

pub fn os_string(bytes: Vec<u8>) -> OsString {
    cfg_select! {
        unix => std::os::unix::ffi::OsStringExt::from_vec(bytes),
        _ => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}
