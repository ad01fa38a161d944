//! Looks into objects and linked files with tools that we did not write.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::{Object, ObjectSection, SectionKind};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

use super::{Build, Command};

impl Build {
    /// Requires that a wasm file validates in wasmparser, and that any file passes
    /// `llvm-dwarfdump --verify`.
    pub fn verify(&self, file: &Path) -> Result<()> {
        let bytes = read(file)?;
        if Parser::is_core_wasm(&bytes) {
            let features = WasmFeatures::default() | WasmFeatures::LEGACY_EXCEPTIONS;
            let validated = Validator::new_with_features(features).validate_all(&bytes);
            self.explain(
                validated.with_context(|| format!("wasmparser rejects {}", file.display())),
            )?;
        }
        self.dwarfdump(file, &["--verify"]).map(drop)
    }

    /// What `llvm-dwarfdump` prints.
    pub fn dwarfdump(&self, file: &Path, args: &[&str]) -> Result<String> {
        self.step(&Command::new("llvm-dwarfdump-22").args(args).arg(file))
    }

    /// What `llvm-objdump` prints of the code and its relocations.
    pub fn disassemble(&self, file: &Path) -> Result<String> {
        self.step(
            &Command::new("llvm-objdump-22")
                .args(["--disassemble", "--reloc", "--no-show-raw-insn"])
                .arg(file),
        )
    }
}

/// A wasm file's code section, or an ELF file's executable sections one after another.
pub fn code_bytes(file: &Path) -> Result<Vec<u8>> {
    let bytes = read(file)?;
    Ok(sections(&bytes)?
        .iter()
        .filter(|section| section.is_code)
        .flat_map(|section| section.data)
        .copied()
        .collect())
}

/// A section of an ELF file, or the code section or a custom section of a wasm file.
pub(crate) struct Section<'a> {
    pub(crate) is_code: bool,
    pub(crate) data: &'a [u8],
}

pub(crate) fn sections(file: &[u8]) -> Result<Vec<Section<'_>>> {
    let mut sections = Vec::new();
    if Parser::is_core_wasm(file) {
        for payload in Parser::new(0).parse_all(file) {
            if let Payload::CodeSectionStart { unchecked_range: range, .. } = payload? {
                let data = file
                    .get(range.start as usize..range.end as usize)
                    .context("the code is cut short")?;
                sections.push(Section { is_code: true, data });
            }
        }
    } else {
        for section in object::File::parse(file)?.sections() {
            sections.push(Section {
                is_code: section.kind() == SectionKind::Text,
                data: section.data()?,
            });
        }
    }
    Ok(sections)
}

pub(crate) fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
