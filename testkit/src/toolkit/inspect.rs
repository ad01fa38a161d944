//! Looks into objects and linked files. All but the report is by tools that we did not write.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::{Object, ObjectSection, SectionKind};
use serde_json::Value;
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

    /// What `varloc report --json` prints.
    pub fn report(&self, file: &Path) -> Result<Value> {
        let json = self.step(&Command::varloc("report")?.arg("--json").arg(file))?;
        Ok(serde_json::from_str(&json)?)
    }

    /// What `llvm-dwarfdump` prints.
    pub fn dwarfdump(&self, file: &Path, args: &[&str]) -> Result<String> {
        self.step(&Command::new("llvm-dwarfdump-22").args(args).arg(file))
    }

    /// The names of a file's compile units whose code varloc generated.
    pub fn units_by_varloc(&self, file: &Path) -> Result<Vec<String>> {
        let dump = self.dwarfdump(file, &["--debug-info", "--recurse-depth=0"])?;
        let ours = dump.split("DW_TAG_compile_unit").filter(|unit| unit.contains("; varloc "));
        let names = ours.filter_map(|unit| unit.split_once("DW_AT_name")?.1.split('"').nth(1));
        Ok(names.map(String::from).collect())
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
    let mut code = Vec::new();
    if Parser::is_core_wasm(&bytes) {
        for payload in Parser::new(0).parse_all(&bytes) {
            if let Payload::CodeSectionStart { unchecked_range: range, .. } = payload? {
                code.extend(
                    bytes
                        .get(range.start as usize..range.end as usize)
                        .context("the code is cut short")?,
                );
            }
        }
    } else {
        for section in object::File::parse(&*bytes)?
            .sections()
            .filter(|section| section.kind() == SectionKind::Text)
        {
            code.extend(section.data()?);
        }
    }
    Ok(code)
}

/// The DWARF sections of a wasm or ELF file, by name.
pub fn debug_sections(file: &[u8]) -> Result<HashMap<&str, &[u8]>> {
    let mut sections = HashMap::new();
    if Parser::is_core_wasm(file) {
        for payload in Parser::new(0).parse_all(file) {
            if let Payload::CustomSection(section) = payload? {
                sections.insert(section.name(), section.data());
            }
        }
    } else {
        for section in object::File::parse(file)?.sections() {
            sections.insert(section.name()?, section.data()?);
        }
    }
    sections.retain(|name, _| name.starts_with(".debug_"));
    Ok(sections)
}

/// The lines of a file of IR that give its triple and data layout.
pub fn target_lines(ir: &Path) -> Result<String> {
    let text = String::from_utf8(read(ir)?)?;
    Ok(text.lines().filter(|line| line.starts_with("target ")).collect::<Vec<_>>().join("\n"))
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
