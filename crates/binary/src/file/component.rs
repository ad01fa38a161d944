//! The core module that holds a wasm component's own code and DWARF.
//!
//! A linker wraps that module in a component, beside small ones that adapt its imports.

use std::ops::Range;

use wasmparser::BinaryReader;

use crate::error::{Error, Result};

/// The magic number, the version and the layer.
const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION: u8 = 0;
const MODULE_SECTION: u8 = 1;
const COMPONENT_SECTION: u8 = 4;

/// Where a component's main module is, unless the file is no component. That is the largest module
/// with DWARF, or else the largest.
pub fn main_module(file: &[u8]) -> Result<Option<Range<usize>>> {
    if !matches!(file, [0, b'a', b's', b'm', _, _, 1, 0, ..]) {
        return Ok(None);
    }
    let (mut modules, mut pending) = (Vec::new(), sections(file, 0..file.len())?);
    while let Some((id, content)) = pending.pop() {
        match id {
            COMPONENT_SECTION => pending.extend(sections(file, content)?),
            MODULE_SECTION => modules.push((has_dwarf(file, content.clone())?, content)),
            _ => {}
        }
    }
    let main = modules.into_iter().max_by_key(|(has_dwarf, bytes)| (*has_dwarf, bytes.len()));
    main.map(|(_, bytes)| Some(bytes)).ok_or(Error::Unsupported("this component has no code"))
}

/// The id and the content of each section of the module or component in some bytes of the file.
fn sections(file: &[u8], bytes: Range<usize>) -> Result<Vec<(u8, Range<usize>)>> {
    let mut reader = BinaryReader::new(&file[bytes.clone()], bytes.start as u64);
    reader.read_bytes(HEADER_BYTES)?;
    let mut sections = Vec::new();
    while !reader.eof() {
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()? as usize);
        let start = reader.original_position() as usize;
        reader.read_bytes(length)?;
        sections.push((id, start..start + length));
    }
    Ok(sections)
}

fn has_dwarf(file: &[u8], module: Range<usize>) -> Result<bool> {
    Ok(sections(file, module)?.into_iter().any(|(id, content)| {
        let name = BinaryReader::new(&file[content], 0).read_string();
        id == CUSTOM_SECTION && name.is_ok_and(|name| name == ".debug_info")
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(id: u8, content: &[u8]) -> Vec<u8> {
        let size = gimli::leb128::write::Leb128::unsigned(content.len() as u64);
        [&[id], size.bytes(), content].concat()
    }

    fn module(custom: &str, padding: usize) -> Vec<u8> {
        let content = [&[custom.len() as u8], custom.as_bytes(), &vec![0; padding]].concat();
        [&b"\0asm\x01\0\0\0"[..], &section(CUSTOM_SECTION, &content)].concat()
    }

    fn component(sections: &[Vec<u8>]) -> Vec<u8> {
        [&b"\0asm\x0d\0\x01\0"[..], &sections.concat()].concat()
    }

    #[test]
    fn a_nested_module_with_dwarf_comes_before_a_larger_one() {
        let main = module(".debug_info", 1);
        let inner = section(COMPONENT_SECTION, &component(&[section(MODULE_SECTION, &main)]));
        let file = component(&[section(MODULE_SECTION, &module("name", 500)), inner]);
        assert_eq!(file[main_module(&file).unwrap().unwrap()], main);
        assert!(main_module(&file[..file.len() - 1]).is_err());
        assert!(main_module(&main).unwrap().is_none());
    }
}
