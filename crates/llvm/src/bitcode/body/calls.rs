//! The records of `call`, `invoke` and operand bundles.

use super::BodyDecoder;
use crate::bitcode::head::CallHead;
use crate::bitcode::operations::convention;
use crate::bitcode::stream::Record;
use crate::error::Result;
use crate::model::{Bundle, Call, Operand, Ty, Value};

impl BodyDecoder<'_> {
    pub(super) fn call(&mut self, record: &mut Record) -> Result<()> {
        let (head, types, pos) = (CallHead::take(record)?, &self.bitcode.types, record.pos);
        let (signature, callee) =
            (types.signature(head.signature, pos)?, self.take_operand(record)?);
        if signature.parameters.first().is_some_and(|&first| types.is(first, Ty::Metadata))
            && let Some(form) = self.debug_form(&callee)
        {
            return self.debug_call(form, record);
        }
        self.push(callee)?;
        let attributes = self.bitcode.attributes.get(head.attributes, record)?;
        let (mut sets, mut fixed) = (attributes.parameters(), signature.parameters.iter());
        let mut argument_count = 0;
        loop {
            let argument = match fixed.next().map(|&ty| types.get(ty, pos)).transpose()? {
                Some(Ty::Metadata) => {
                    self.metadata_operand(self.absolute(record.take()?).into(), record)?
                }
                Some(ty) => self.take_operand_of(record, ty)?,
                None if record.is_empty() => break,
                None if signature.is_variadic => self.take_operand(record)?,
                None => return Err(record.invalid("too many arguments")),
            };
            self.push(Operand { attributes: sets.next().unwrap_or_default(), ..argument })?;
            argument_count += 1;
        }
        for operand in std::mem::take(&mut self.bundled) {
            self.push(operand)?;
        }
        self.push_blocks(&head.targets, pos)?;
        let op = self.builder.call(Call {
            kind: head.kind,
            convention: convention(head.convention, pos)?,
            result: types.get(signature.result, pos)?,
            result_attributes: attributes.result,
            attributes: attributes.function,
            argument_count,
            fixed: signature.is_variadic.then_some(signature.parameters.len() as u32),
            bundles: std::mem::take(&mut self.bundles),
        });
        self.add(op, head.flags, pos)
    }

    /// A bundle's record precedes that of its call.
    pub(super) fn bundle(&mut self, record: &mut Record) -> Result<()> {
        /// Stands in the place of a value, before the number of some metadata.
        const METADATA: u64 = 1 << 31;
        let (tag, first) = (record.take()?, self.bundled.len());
        let tag = record.entry(&self.bitcode.tags, tag, "operand bundle")?.into();
        while let [next, ..] = *record.operands {
            let operand = match next {
                METADATA => self.metadata_operand(record.take_array::<2>()?[1], record)?,
                _ => self.take_operand(record)?,
            };
            self.bundled.push(operand);
        }
        let operand_count = (self.bundled.len() - first) as u32;
        self.bundles.push(Bundle { tag, operand_count, pos: record.pos });
        Ok(())
    }

    fn metadata_operand(&self, number: u64, record: &Record) -> Result<Operand> {
        let node = self.bitcode.nodes.reference(self.unread.owner, number)?;
        Ok(Operand::new(Ty::Metadata, Value::Metadata(node.at), record.pos))
    }
}
