//! Recognises a wasm module whose code was rewritten after linking, by a tool that spoils DWARF.
//!
//! | Tool | What becomes of the DWARF |
//! |---|---|
//! | wasm-bindgen from 0.2.131, with walrus from 0.29 | it stays true |
//! | an older one | location lists keep old offsets, locals old numbers, and statics lose their addresses |
//! | Binaryen: `wasm-opt`, and most of Emscripten's links | addresses follow the code, but locations don't follow values off the operand stack |

use anyhow::{Result, bail};
use wasmparser::{BinaryReader, Operator, ProducersSectionReader};

use crate::image::{Image, Target};
use crate::machine::wasm::code::operators;

const FIRST_SOUND_WALRUS: [u32; 2] = [0, 29];

/// A direct call as a linker leaves it, with room for any function's index.
const PADDED_CALL_BYTES: u64 = 6;

/// Fails if the program's DWARF would show wrong values.
pub fn require_unspoilt(image: &Image) -> Result<()> {
    let Some(info) = image.section_in_file(".debug_info") else { return Ok(()) };
    if image.target != Target::Wasm32 {
        return Ok(());
    }
    let mentions = |text: &str| {
        let strings = image.section(".debug_str").1;
        strings.windows(text.len()).any(|window| window == text.as_bytes())
    };
    let walrus = version_of(image, "walrus");
    // walrus writes the producers before the DWARF, and Binaryen after it.
    let is_walrus_last = image.section_in_file("producers").is_some_and(|it| it.start < info.start);
    let culprit = match walrus {
        Some(version) if version < FIRST_SOUND_WALRUS.to_vec() => "wasm-bindgen before 0.2.131",
        Some(_) if is_walrus_last => return Ok(()),
        Some(_) => "a tool that ran after wasm-bindgen, such as wasm-opt,",
        None if has_short_calls(image) && mentions("__wbindgen_") => "wasm-bindgen or wasm-opt",
        None if has_short_calls(image) && mentions("; varloc ") => bail!(
            "a tool such as wasm-opt has rewritten the code since it was linked, so the debug info \
             would show wrong values; link without optimising (with emcc: -O1 -sWASM_BIGINT)"
        ),
        None => return Ok(()),
    };
    bail!(
        "{culprit} has rewritten the code, so the debug info would show wrong values; give `serve \
         --node` the module that Cargo built, under target/, and it finds that code in this one"
    )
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
