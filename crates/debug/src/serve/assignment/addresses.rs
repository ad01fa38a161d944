//! Whether a pointer could lead to a global.

use std::ops::Range;

use anyhow::Result;
use wasmparser::{Operator, Parser, Payload};

use crate::bits;
use crate::image::Image;

/// Whether the module's code or data has any of these addresses as a number. A plain load or store of a
/// global doesn't: it has the address as its offset.
pub fn is_taken(image: &Image, addresses: &Range<u64>) -> Result<bool> {
    let is_address = |number: u64| addresses.contains(&number);
    for payload in Parser::new(0).parse_all(&image.bytes) {
        match payload? {
            Payload::CodeSectionEntry(body) => {
                for operator in body.get_operators_reader()? {
                    if matches!(operator?, Operator::I32Const { value } if is_address(value.cast_unsigned().into()))
                    {
                        return Ok(true);
                    }
                }
            }
            Payload::DataSection(section) => {
                for segment in section {
                    if segment?
                        .data
                        .windows(4)
                        .any(|word| is_address(bits::from_bytes(word) as u64))
                    {
                        return Ok(true);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(false)
}
