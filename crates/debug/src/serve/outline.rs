//! The debugging entries of a [stand-in](super::stand_ins): a function as it is at one address.

use std::ops::Range;

use anyhow::{Context, Result};
use gimli::constants::*;
use gimli::{AttributeValue, Operation, UnitOffset};
use varloc_binary::{Binary, EntryId, Unit, number};

use super::new_unit::{NewUnit, Value};
use super::own_code::Site;
use crate::dwarf::{self, DebugInfo};

/// The scopes that hold a site, outermost first.
pub struct Outline {
    function: EntryId,
    frame_base: Option<Vec<u8>>,
    scopes: Vec<Scope>,
}

struct Scope {
    call: Option<Call>,
    variables: Vec<Variable>,
}

/// An inlined call.
struct Call {
    callee: EntryId,
    file: String,
    line: u64,
}

/// It names no origin, since lldb would take that one's location too.
struct Variable {
    tag: DwTag,
    name: String,
    ty: Option<EntryId>,
    value: Option<(DwAt, Vec<u8>)>,
}

/// The types that an expression may convert to, with their offsets in the new unit. They come first
/// there, so that each offset fits where the old one was.
pub struct BaseTypes(Vec<(DwAte, u64, u8)>);

impl BaseTypes {
    /// `start` is the unit's offset.
    pub fn add(unit: &mut NewUnit, start: usize) -> Result<BaseTypes> {
        let mut types = Vec::new();
        for encoding in [DW_ATE_signed, DW_ATE_unsigned] {
            for bytes in [1, 2, 4, 8, 16] {
                let encoded = (DW_AT_encoding, Value::Number(encoding.0.into()));
                let entry = unit
                    .open(DW_TAG_base_type, &[encoded, (DW_AT_byte_size, Value::Number(bytes))])?;
                unit.close()?;
                types.push((encoding, bytes, u8::try_from(entry - start)?));
            }
        }
        Ok(BaseTypes(types))
    }

    fn equal_of(&self, unit: &Unit<'_>, ty: UnitOffset) -> Option<u8> {
        let entry = unit.raw().entry(ty).ok()?;
        let AttributeValue::Encoding(encoding) = entry.attr_value(DW_AT_encoding)? else {
            return None;
        };
        let wanted = (encoding, number(&entry, DW_AT_byte_size)?);
        self.0.iter().find(|&&(encoding, bytes, _)| (encoding, bytes) == wanted).map(|it| it.2)
    }
}

pub fn read(
    binary: &Binary<'_>,
    info: &DebugInfo,
    site: Site,
    types: &BaseTypes,
) -> Result<Outline> {
    let function = info.function_at(site.pc).context("a frame has no debug info")?;
    let reader = Reader { unit: binary.unit_at(function.unit)?, pc: site.pc, types };
    let mut scopes: Vec<&dwarf::Scope> = function.scopes_at(site.pc).collect();
    for _ in 0..site.hidden_calls {
        scopes.truncate(scopes.iter().rposition(|it| it.inlined.is_some()).unwrap_or(scopes.len()));
    }
    Ok(Outline {
        function: function.scope.id,
        frame_base: reader.expression(function.scope.id, DW_AT_frame_base)?,
        scopes: scopes.into_iter().map(|scope| reader.scope(scope)).collect::<Result<_>>()?,
    })
}

struct Reader<'a> {
    unit: Unit<'a>,
    pc: u64,
    types: &'a BaseTypes,
}

impl<'a> Reader<'a> {
    fn entry(&self, id: EntryId) -> Result<varloc_binary::Entry<'a>> {
        Ok(self.unit.raw().entry(UnitOffset(id - self.unit.offset()))?)
    }

    fn scope(&self, scope: &dwarf::Scope) -> Result<Scope> {
        let entry = self.entry(scope.id)?;
        let file = self.unit.file(&entry, DW_AT_call_file);
        let call = scope.inlined.as_ref().map(|call| Call {
            callee: self.unit.reference(&entry, DW_AT_abstract_origin).unwrap_or(scope.id),
            file: file
                .map(|it| it.directory.join(&it.path).display().to_string())
                .unwrap_or_default(),
            line: call.line,
        });
        let variables = scope.variables.iter().map(|variable| self.variable(variable));
        Ok(Scope { call, variables: variables.collect::<Result<_>>()? })
    }

    fn variable(&self, variable: &dwarf::Variable) -> Result<Variable> {
        let entry = self.entry(variable.id)?;
        let value = if entry.has_attr(DW_AT_const_value) {
            let bytes = variable.location.fixed().and_then(dwarf::Expression::constant_bytes);
            // A number's form may be narrower than its type.
            bytes.map(|bytes| (DW_AT_const_value, [bytes, &[0; 16]].concat()))
        } else {
            self.expression(variable.id, DW_AT_location)?.map(|bytes| (DW_AT_location, bytes))
        };
        Ok(Variable { tag: entry.tag(), name: variable.name.clone(), ty: variable.ty, value })
    }

    /// The expression that holds at the site, for the new unit. None if it needs more of its own.
    fn expression(&self, id: EntryId, name: DwAt) -> Result<Option<Vec<u8>>> {
        let locations = self.unit.locations(&self.entry(id)?, name)?;
        let Some((_, old)) = locations.into_iter().find(|(range, _)| range.contains(&self.pc))
        else {
            return Ok(None);
        };
        let (source, mut new) = (gimli::Expression(old), old.to_vec());
        let (mut operations, mut start) = (source.operations(self.unit.raw().encoding()), 0);
        while let Some(operation) = operations.next()? {
            let end = operations.offset_from(&source);
            match operation {
                Operation::Convert { base_type } if base_type.0 != 0 => {
                    let Some(ty) = self.types.equal_of(&self.unit, base_type) else {
                        return Ok(None);
                    };
                    // The operand keeps its length, for the sake of branches.
                    let operand = &mut new[start + 1..end];
                    operand.fill(0x80);
                    operand[0] |= ty;
                    operand[operand.len() - 1] &= 0x7f;
                }
                Operation::AddressIndex { .. }
                | Operation::ConstantIndex { .. }
                | Operation::Call { .. }
                | Operation::TypedLiteral { .. }
                | Operation::Reinterpret { .. } => return Ok(None),
                _ => {}
            }
            start = end;
        }
        Ok(Some(new))
    }
}

impl Outline {
    /// The file of each inlined call.
    pub fn call_files(&self) -> impl Iterator<Item = &str> {
        self.scopes.iter().filter_map(|scope| Some(scope.call.as_ref()?.file.as_str()))
    }

    /// Writes one stand-in. `files` has the numbers of the [`call_files`](Self::call_files).
    pub fn write(&self, unit: &mut NewUnit, code: Range<u64>, files: &[u64]) -> Result<()> {
        let mut files = files.iter();
        for (depth, scope) in self.scopes.iter().enumerate() {
            let mut attributes = vec![
                (DW_AT_low_pc, Value::Address(code.start)),
                (DW_AT_high_pc, Value::Address(code.end)),
            ];
            let tag = if depth == 0 {
                attributes.push((DW_AT_abstract_origin, Value::Entry(self.function)));
                attributes.extend(
                    self.frame_base.as_ref().map(|it| (DW_AT_frame_base, Value::Expression(it))),
                );
                DW_TAG_subprogram
            } else if let Some(call) = &scope.call {
                attributes.push((DW_AT_abstract_origin, Value::Entry(call.callee)));
                attributes.extend(files.next().map(|&file| (DW_AT_call_file, Value::Number(file))));
                attributes.push((DW_AT_call_line, Value::Number(call.line)));
                DW_TAG_inlined_subroutine
            } else {
                DW_TAG_lexical_block
            };
            unit.open(tag, &attributes)?;
            scope.variables.iter().try_for_each(|variable| variable.write(unit))?;
        }
        self.scopes.iter().try_for_each(|_| unit.close())
    }
}

impl Variable {
    fn write(&self, unit: &mut NewUnit) -> Result<()> {
        let mut attributes = vec![(DW_AT_name, Value::Text(&self.name))];
        attributes.extend(self.ty.map(|ty| (DW_AT_type, Value::Entry(ty))));
        attributes.extend(self.value.as_ref().map(|(name, bytes)| match *name {
            gimli::DW_AT_location => (*name, Value::Expression(bytes)),
            _ => (*name, Value::Block(bytes)),
        }));
        unit.add(self.tag, &attributes)
    }
}
