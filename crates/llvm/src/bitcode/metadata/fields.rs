//! Decodes the record of one node, tuple or expression.

use std::borrow::Cow;

use varloc_source::Site;

use super::group::Content;
use super::{Nodes, Owner, layout};
use crate::bitcode::codes::metadata as code;
use crate::bitcode::stream::signed;
use crate::error::{Fault, Result};
use crate::model::metadata::{
    Class, Expression, Field, Key, Kind, Metadata, Named, Node, Reference,
};

impl Metadata for Nodes<'_> {
    fn count(&self, kind: Kind) -> usize {
        self.series[kind.series()].len()
    }

    fn nth(&self, kind: Kind, id: usize) -> Reference {
        let at = self.series[kind.series()][id];
        match kind {
            // No other kind shares this series, which is the longest.
            Kind::Site => Reference { at, id: id as u32, kind },
            _ => {
                let (owner, index) = self.locate(at);
                self.reference_at(owner, index)
            }
        }
    }

    fn named(&self) -> &[Named<'_>] {
        &self.named
    }

    fn node(&self, node: Reference) -> Result<Node<'_>> {
        let record = self.record(node).filter(|_| node.kind != Kind::Tuple);
        let laid_out = record.and_then(|record| Some((record, layout::of(record.1)?)));
        let ((owner, code, operands), layout) = laid_out.ok_or_else(|| expected("a debug node"))?;
        let mut node = Node::new(self, layout.class, 0);
        for slot in layout.slots {
            match slot.read(operands) {
                (Some(key), layout::Content::Metadata(number)) => {
                    node.add(key, self.field(owner, number)?);
                }
                (Some(key), layout::Content::Number(number)) => {
                    node.add(key, Field::Number(number));
                }
                _ => {}
            }
        }
        if let Some((key, field)) = packed_field(code, operands) {
            node.add(key, field);
        }
        Ok(node)
    }

    fn elements(&self, tuple: Reference) -> Result<Vec<Field<'_>>> {
        let (owner, elements) = self.tuple(tuple)?;
        let field =
            |it: &u64| it.checked_sub(1).map_or(Ok(Field::Nothing), |it| self.field(owner, it));
        let mut fields = Vec::with_capacity(elements.len());
        for element in elements {
            fields.push(field(element)?);
        }
        Ok(fields)
    }

    fn starts_with_text(&self, tuple: Reference) -> bool {
        let Ok((owner, &[first @ 1..=u64::MAX, ..])) = self.tuple(tuple) else { return false };
        matches!(self.field(owner, first - 1), Ok(Field::Text(_)))
    }

    fn text(&self, at: u32) -> Option<Cow<'_, [u8]>> {
        let (owner, index) = self.locate(at);
        let group = &self.groups[owner.0];
        let Content::String(string) = group.entries[index].content else { return None };
        Some(group.strings[string as usize].into())
    }

    fn expression(&self, expression: Reference) -> Result<Expression> {
        match self.record(expression) {
            Some((_, code::EXPRESSION, [_version, elements @ ..])) => {
                Ok(Expression::from_slice(elements))
            }
            _ => Err(expected("a `!DIExpression`")),
        }
    }

    fn site(&self, location: Reference) -> Result<Site> {
        let (owner, index) = self.locate(location.at);
        let content = self.groups[owner.0].entries[index].content;
        let Content::Location { line, column, scope, inlined_at } = content else {
            return Err(expected("a `!DILocation`"));
        };
        let invalid = |key| Node::new(self, Class::Location, 0).invalid(key);
        let scope = self.reference(owner, scope.into())?.local_scope();
        let call = |number: u32| {
            self.reference(owner, number.into())?
                .of(Kind::Site)
                .ok_or_else(|| invalid(Key::InlinedAt))
        };
        Ok(Site {
            line,
            column: column.into(),
            scope: Some(scope.ok_or_else(|| invalid(Key::Scope))?),
            inlined_at: inlined_at.checked_sub(1).map(call).transpose()?,
            ..Site::default()
        })
    }
}

impl Nodes<'_> {
    /// The owner, the code and the operands of any node but a location.
    #[inline]
    fn record(&self, node: Reference) -> Option<(Owner, u64, &[u64])> {
        let (owner, index) = self.locate(node.at);
        let group = &self.groups[owner.0];
        let Content::Node { code, operands } = group.entries[index].content else { return None };
        Some((owner, code.into(), &group.operands[operands.range()]))
    }

    /// The owner of a tuple, and the number of each element plus 1.
    pub(super) fn tuple(&self, tuple: Reference) -> Result<(Owner, &[u64])> {
        let record = self.record(tuple).filter(|_| tuple.kind == Kind::Tuple);
        record.map(|(owner, _, elements)| (owner, elements)).ok_or_else(|| expected("a tuple"))
    }

    #[inline]
    fn field(&self, owner: Owner, number: u64) -> Result<Field<'_>> {
        let (owner, index) = self.find(owner, number)?;
        let group = &self.groups[owner.0];
        Ok(match group.entries[index].content {
            Content::String(string) => Field::Text(group.strings[string as usize].into()),
            Content::Value { value, .. } => {
                self.integers.get(&value).cloned().unwrap_or(Field::Other)
            }
            _ => Field::Node(self.reference_at(owner, index)),
        })
    }
}

/// The field of a record that is not one whole operand, if it has such a field.
fn packed_field(code: u64, operands: &[u64]) -> Option<(Key, Field<'static>)> {
    const IS_DWARF_6: u64 = 1 << 63;
    Some(match (code, operands) {
        (code::NAMESPACE, &[flags, ..]) => (Key::ExportSymbols, Field::Number(flags >> 1 & 1)),
        (code::COMPILE_UNIT, &[_, name @ IS_DWARF_6..=u64::MAX, ..]) => {
            (Key::LanguageName, Field::Number(name - IS_DWARF_6))
        }
        (code::COMPILE_UNIT, &[_, language, ..]) => (Key::Language, Field::Number(language)),
        (code::ENUMERATOR, &[flags, bits @ 1..=u64::MAX, _name, ref words @ ..]) => {
            let word = |index| words.get(index).map_or(0, |&word| i128::from(signed(word) as u64));
            let (value, is_unsigned) = (word(1) << 64 | word(0), flags & 2 != 0);
            let spare = if is_unsigned { 0 } else { 128 - bits.min(128) };
            (Key::Value, Field::Integer { value: value << spare >> spare, bits: 128 })
        }
        _ => return None,
    })
}

#[cold]
fn expected(what: &str) -> Fault {
    Fault::malformed(0, format!("expected {what} in the metadata"))
}
