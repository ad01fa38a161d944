//! Loads the Rust toolchain's formatters into lldb, which print enums, strings and collections.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use gimli::{AttributeValue, DW_AT_language};
use varloc_binary::Binary;

use super::lldb::quoted;
use crate::messages::say;

/// The commands for lldb. A program with no Rust in it needs none.
pub fn commands(program: &[u8]) -> Vec<String> {
    // DWARF that can't be read gets its warning elsewhere.
    if !has_rust(program).unwrap_or(false) {
        return Vec::new();
    }
    load().unwrap_or_else(|error| {
        say!("warning: Rust's values will be printed raw: {error:#}");
        Vec::new()
    })
}

fn has_rust(program: &[u8]) -> Result<bool> {
    for unit in Binary::new(program)?.units() {
        let unit = unit?;
        let mut entries = unit.raw().unit.entries();
        let language = entries.next_dfs()?.and_then(|root| root.attr_value(DW_AT_language));
        if matches!(language, Some(AttributeValue::Language(gimli::DW_LANG_Rust))) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn load() -> Result<Vec<String>> {
    let folder = sysroot()?.join("lib/rustlib/etc");
    let (script, types) = (folder.join("lldb_lookup.py"), folder.join("lldb_commands"));
    ensure!(script.exists(), "the toolchain has no {}", script.display());
    let mut commands = vec![format!("command script import {}", quoted(&script)?)];
    // Without this file, it is for the script to name the types that it formats.
    if types.exists() {
        commands.push(format!("command source --silent-run true {}", quoted(&types)?));
    }
    Ok(commands)
}

fn sysroot() -> Result<PathBuf> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let name = rustc.display();
    let output = Command::new(&rustc).args(["--print", "sysroot"]).output();
    let output = output.with_context(|| format!("can't start {name}"))?;
    ensure!(output.status.success(), "`{name} --print sysroot` ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim_end_matches('\n').into())
}
