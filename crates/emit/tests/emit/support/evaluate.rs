//! gimli's evaluator, on a simulated machine that is stopped in the probe.

use anyhow::{Result, bail};
use gimli::{EndianSlice, EvaluationResult as Needs, LittleEndian, Location, Value, ValueType};
use object::{Object, ObjectSection};
use wasmparser::{Parser, Payload};

use super::probe::{REAL, Shown};

/// Where the probe's `words` points.
const WORDS_ADDRESS: u64 = 0x1000;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// The bits of each variable with a location list in a linked file, in decimal.
pub fn variables(file: &[u8], state: [u64; 2]) -> Result<Shown> {
    let dwarf = load(file)?;
    let mut shown = Shown::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        if unit.name.is_none_or(|name| name.slice() != b"test.c") {
            continue;
        }
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let (Some(name), Some(list), Some(gimli::AttributeValue::UnitRef(ty))) = (
                entry.attr_value(gimli::DW_AT_name),
                entry.attr_value(gimli::DW_AT_location),
                entry.attr_value(gimli::DW_AT_type),
            ) else {
                continue;
            };
            let location = dwarf.attr_locations(&unit, list)?.unwrap().next()?.unwrap().data;
            let bits =
                evaluate(&unit, location, state)? & (u64::MAX >> (64 - 8 * size(&unit, ty)?));
            shown.insert(dwarf.attr_string(&unit, name)?.to_string()?.into(), bits.to_string());
        }
    }
    Ok(shown)
}

/// A file's DWARF, with no relocations applied.
pub fn load(file: &[u8]) -> Result<gimli::Dwarf<Slice<'_>>> {
    gimli::Dwarf::load(|id| Ok(Slice::new(section(file, id.name())?, LittleEndian)))
}

fn section<'a>(file: &'a [u8], name: &str) -> Result<&'a [u8]> {
    if !Parser::is_core_wasm(file) {
        return Ok(object::File::parse(file)?
            .section_by_name(name)
            .map_or(Ok(&[][..]), |s| s.data())?);
    }
    for payload in Parser::new(0).parse_all(file) {
        if let Payload::CustomSection(section) = payload?
            && section.name() == name
        {
            return Ok(section.data());
        }
    }
    Ok(&[])
}

fn size(unit: &gimli::Unit<Slice<'_>>, ty: gimli::UnitOffset) -> Result<u64> {
    Ok(unit
        .entry(ty)?
        .attr_value(gimli::DW_AT_byte_size)
        .and_then(|size| size.udata_value())
        .unwrap())
}

fn evaluate(
    unit: &gimli::Unit<Slice<'_>>,
    expression: gimli::Expression<Slice<'_>>,
    state: [u64; 2],
) -> Result<u64> {
    let register =
        |number: gimli::Register| [state[0], state[1], 0, 0, WORDS_ADDRESS][usize::from(number.0)];
    let memory = |address: u64| state[(address - WORDS_ADDRESS) as usize / 8];
    let mut evaluation = expression.evaluation(unit.encoding());
    let mut needs = evaluation.evaluate()?;
    while needs != Needs::Complete {
        needs = match needs {
            Needs::RequiresRegister { register: number, .. } => {
                evaluation.resume_with_register(Value::Generic(register(number)))?
            }
            Needs::RequiresFrameBase => evaluation.resume_with_frame_base(WORDS_ADDRESS)?,
            Needs::RequiresMemory { address, size, .. } => {
                let bits = memory(address) & (u64::MAX >> (64 - 8 * size));
                evaluation.resume_with_memory(Value::Generic(bits))?
            }
            Needs::RequiresWasmLocal { index } | Needs::RequiresWasmStack { index } => {
                let bytes = wasm_local(state, index as usize);
                evaluation.resume_with_wasm_value(match bytes[..].try_into() {
                    Ok(narrow) => Value::Generic(u32::from_le_bytes(narrow).into()),
                    Err(_) => Value::I64(i64::from_le_bytes(bytes[..].try_into()?)),
                })?
            }
            Needs::RequiresBaseType(gimli::UnitOffset(0)) => {
                evaluation.resume_with_base_type(ValueType::Generic)?
            }
            Needs::RequiresBaseType(offset) => {
                let encoding = unit.entry(offset)?.attr_value(gimli::DW_AT_encoding);
                let Some(gimli::AttributeValue::Encoding(encoding)) = encoding else {
                    bail!("{offset:?} is not a base type");
                };
                let ty = ValueType::from_encoding(encoding, size(unit, offset)?);
                evaluation.resume_with_base_type(ty.unwrap())?
            }
            other => bail!("the probe has no answer to {other:?}"),
        };
    }
    let address_mask = u64::MAX >> (64 - 8 * unit.encoding().address_size);
    let (mut bits, mut offset) = (0, 0);
    for piece in evaluation.result() {
        let size = piece.size_in_bits.unwrap_or(64);
        let value = match piece.location {
            Location::Register { register: number } => register(number),
            Location::Address { address } => memory(address),
            Location::Value { value } => value.to_u64(address_mask)?,
            other => bail!("the probe has no {other:?}"),
        };
        bits |= (value & (u64::MAX >> (64 - size))) << offset;
        offset += size;
    }
    Ok(bits)
}

/// One of the probe's locals, which are also the slots of its operand stack.
fn wasm_local([a, b]: [u64; 2], index: usize) -> Vec<u8> {
    let value = [a, b, REAL.to_bits(), a, b, WORDS_ADDRESS][index];
    value.to_le_bytes()[..if index < 3 { 8 } else { 4 }].to_vec()
}
