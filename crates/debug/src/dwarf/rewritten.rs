//! Recognises a wasm module whose code was rewritten after linking, by a tool that spoils DWARF.
//!
//! | Tool | What becomes of the DWARF |
//! |---|---|
//! | wasm-bindgen from 0.2.131, with walrus from 0.29 | it stays true |
//! | an older one | location lists keep old offsets, locals old numbers, and statics lose their addresses |
//! | Binaryen: `wasm-opt`, and most of Emscripten's links | addresses follow the code, but locations don't follow values off the operand stack |

use anyhow::{Result, bail};
use gimli::{DebugLine, DebugLineOffset, LineInstruction, LittleEndian};
use wasmparser::{BinaryReader, Operator, ProducersSectionReader};

use crate::image::{Image, Target};
use crate::machine::wasm::code::operators;

const FIRST_SOUND_WALRUS: [u32; 2] = [0, 29];

/// A direct call as a linker leaves it, with room for any function's index.
const PADDED_CALL_BYTES: u64 = 6;

/// Fails if the program's DWARF would show wrong values.
pub fn require_unspoilt(image: &Image) -> Result<()> {
    if image.target != Target::Wasm32 || image.section_in_file(".debug_info").is_none() {
        return Ok(());
    }
    let mentions = |text: &str| {
        let strings = image.section(".debug_str").1;
        strings.windows(text.len()).any(|window| window == text.as_bytes())
    };
    let is_binaryens = is_binaryens(image.section(".debug_line").1);
    let culprit = match version_of(image, "walrus") {
        Some(version) if version < FIRST_SOUND_WALRUS.to_vec() => "wasm-bindgen before 0.2.131",
        Some(_) if is_binaryens => "wasm-opt",
        Some(_) => return Ok(()),
        None if has_short_calls(image) && mentions("__wbindgen_") => "wasm-bindgen or wasm-opt",
        None if is_binaryens && mentions("; varloc ") => bail!(
            "wasm-opt has rewritten the code since it was linked, so the debug info \
             would show wrong values; link without optimising (with emcc: -O1 -sWASM_BIGINT)"
        ),
        None => return Ok(()),
    };
    bail!(
        "{culprit} has rewritten the code, so the debug info would show wrong values; give `serve \
         --node` the module that Cargo built, under target/, and it finds that code in this one"
    )
}

/// Whether Binaryen wrote these line tables. It states the address of every row, where compilers and
/// walrus give distances.
fn is_binaryens(section: &[u8]) -> bool {
    const ADDRESS_SIZE: u8 = 4;
    let (tables, mut offset) = (DebugLine::new(section, LittleEndian), 0);
    let (mut addresses, mut sequences) = (0, 0);
    while let Ok(table) = tables.program(DebugLineOffset(offset), ADDRESS_SIZE, None, None) {
        let (header, mut instructions) = (table.header(), table.header().instructions());
        while let Ok(Some(instruction)) = instructions.next_instruction(header) {
            match instruction {
                LineInstruction::SetAddress(_) => addresses += 1,
                LineInstruction::EndSequence => sequences += 1,
                LineInstruction::Special(_)
                | LineInstruction::AdvancePc(_)
                | LineInstruction::FixedAddPc(_) => return false,
                _ => {}
            }
        }
        offset += usize::from(header.format().initial_length_size()) + header.unit_length();
    }
    addresses > sequences
}

/// The numbers in the version of a tool that has had a hand in the module.
fn version_of(image: &Image, tool: &str) -> Option<Vec<u32>> {
    let section = BinaryReader::new(image.section("producers").1, 0);
    let fields = ProducersSectionReader::new(section).ok()?.into_iter().flatten();
    let value = fields.flat_map(|field| field.values).flatten().find(|it| it.name == tool)?;
    Some(value.version.split('.').map_while(|number| number.parse().ok()).collect())
}

/// Whether the module has direct calls, and none has a linker's padding.
fn has_short_calls(image: &Image) -> bool {
    let mut has_calls = false;
    for function in image.functions() {
        let mut reader = operators(image, function.entry..function.range.end);
        while let Ok((operator, start)) = reader.read_with_offset() {
            if let Operator::Call { .. } = operator {
                if reader.original_position() - start == PADDED_CALL_BYTES {
                    return false;
                }
                has_calls = true;
            }
        }
    }
    has_calls
}

#[cfg(test)]
mod tests {
    use super::*;

    const SET_ADDRESS: &[u8] = &[0, 5, 2, 8, 0, 0, 0];
    const COPY: &[u8] = &[1];
    const ADVANCE: &[u8] = &[2, 3];
    const END: &[u8] = &[0, 1, 1];

    /// A table of DWARF 4, with no files.
    fn table(instructions: &[&[u8]]) -> Vec<u8> {
        let fields = [1, 1, 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0];
        let length = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
        let rest = [&[4, 0][..], &length(&fields), &fields, &instructions.concat()].concat();
        [&length(&rest)[..], &rest].concat()
    }

    #[test]
    fn binaryen_is_known_by_an_address_for_each_row() {
        let absolute = table(&[SET_ADDRESS, COPY, SET_ADDRESS, END]);
        let relative = table(&[SET_ADDRESS, COPY, ADVANCE, END]);
        assert!(is_binaryens(&[table(&[]), absolute.clone()].concat()));
        assert!(!is_binaryens(&[absolute, relative].concat()));
        assert!(!is_binaryens(&table(&[SET_ADDRESS, END])));
    }
}
