//! The syntax of debug records, and of the calls of `llvm.dbg.*` that stood for them before LLVM 19.

use varloc_source::SiteId;

use super::BodyParser;
use crate::error::{Pos, Result};
use crate::model::metadata::{Kind, Reference};
use crate::model::{AttributeSet, LinkedStore, Operand, RecordKind, Ty, Value};
use crate::text::types::eat_usual_type;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Value,
    Declare,
    Assign,
    Label,
}

impl Form {
    /// `name` is what follows `dbg_` or `llvm.dbg.`.
    fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"value" => Form::Value,
            b"declare" => Form::Declare,
            b"assign" => Form::Assign,
            b"label" => Form::Label,
            _ => return None,
        })
    }
}

impl BodyParser<'_> {
    /// Reads from the `#`.
    pub(super) fn record(&mut self) -> Result<()> {
        let start = self.text;
        let form = if self.text.eat_exactly("#dbg_value(") {
            Form::Value
        } else {
            self.text.advance(1);
            let form = self.text.word().strip_prefix(b"dbg_").and_then(Form::named);
            let form = form.ok_or_else(|| start.expected("a debug record"))?;
            self.text.expect(b'(').map(|()| form)?
        };
        let kind = self.debug_arguments(form)?;
        let site = self.next_node(Kind::Site)?.id();
        self.add_record(kind, Some(site), start.pos());
        self.text.expect(b')')
    }

    /// Reads the rest of the call at `pos`, if its callee is next and is a debug intrinsic.
    pub(super) fn debug_call(&mut self, pos: Pos) -> Result<bool> {
        if !self.text.is_before("@llvm.dbg.") {
            return Ok(false);
        }
        let name = self.text.at(self.text.offset() + "@llvm.dbg.".len()).peek_word();
        let Some(form) = Form::named(name) else { return Ok(false) };
        self.parser().global()?;
        self.text.expect(b'(')?;
        let kind = self.debug_arguments(form)?;
        self.text.expect(b')')?;
        self.call_attributes()?;
        let mut site = None;
        while self.text.eat(b',') {
            let start = self.text.offset();
            if let (b"dbg", node) = self.names.metadata.attachment(&mut self.text)? {
                site = Some(node.expect(Kind::Site, start)?);
            }
        }
        self.add_record(kind, site, pos);
        Ok(true)
    }

    #[inline]
    fn add_record(&mut self, kind: RecordKind, site: Option<SiteId>, pos: Pos) {
        let before = self.builder.body().instructions.next_key();
        self.builder.record(kind, before, site, pos);
    }

    /// Reads from after the opening bracket to the site, or to the closing bracket of a call.
    #[inline]
    fn debug_arguments(&mut self, form: Form) -> Result<RecordKind> {
        self.text.eat_word("metadata");
        if form == Form::Label {
            return self.names.metadata.entry(&mut self.text, Kind::Label).map(RecordKind::Label);
        }
        let is_list = self.location()?;
        let (variable, expression) = (self.next_node(Kind::Variable)?, self.next_expression()?);
        if form == Form::Declare {
            return Ok(RecordKind::Declare { variable, expression, is_list });
        }
        let store = (form == Form::Assign).then(|| self.linked_store()).transpose()?;
        Ok(RecordKind::Value { variable, expression, is_list, store })
    }

    /// The rest of a `#dbg_assign`: the id of its store, and the address of its fragment.
    fn linked_store(&mut self) -> Result<LinkedStore> {
        self.separator()?;
        let id = self.names.metadata.reference(&mut self.text)?;
        self.separator()?;
        self.debug_operand()?;
        Ok(LinkedStore { id, expression: self.next_expression()? })
    }

    #[inline]
    fn separator(&mut self) -> Result<()> {
        self.text.expect(b',')?;
        self.text.eat_word("metadata");
        Ok(())
    }

    /// Reads a comma and a node of this kind.
    #[inline(always)]
    fn next_node(&mut self, kind: Kind) -> Result<Reference> {
        let metadata = &self.names.metadata;
        if let Some(node) = metadata.eat_usual(&mut self.text, ", !", kind) {
            return Ok(node);
        }
        self.separator()?;
        let (start, node) = (self.text.offset(), metadata.reference(&mut self.text)?);
        node.expect::<SiteId>(kind, start).map(|_| node)
    }

    #[inline]
    fn next_expression(&mut self) -> Result<Reference> {
        self.separator()?;
        self.names.metadata.expression_reference(&mut self.text)
    }

    /// Pushes the operands of a location. True if it is a `!DIArgList`.
    #[inline]
    fn location(&mut self) -> Result<bool> {
        if !self.text.eat_exactly("!DIArgList(") {
            return self.debug_operand().map(|()| false);
        }
        let mut is_first = true;
        while self.text.next_item(b')', std::mem::take(&mut is_first))? {
            self.debug_operand()?;
        }
        Ok(true)
    }

    #[inline]
    fn debug_operand(&mut self) -> Result<()> {
        let (pos, mut ahead) = (self.text.pos(), self.text);
        if let Some(scalar) = eat_usual_type(&mut ahead)
            && let Some(value) = self.eat_usual_value(&mut ahead, scalar)
        {
            self.text = ahead;
            return self.builder.operand(Operand::new(Ty::Scalar(scalar), value, pos)).map(drop);
        }
        self.any_debug_operand()
    }

    /// A type or a constant that code could not use is no reason to refuse a record.
    fn any_debug_operand(&mut self) -> Result<()> {
        let (start, pos) = (self.text, self.text.pos());
        if self.text.peek() == b'!' {
            self.names.metadata.reference(&mut self.text)?;
        } else {
            let outcome = self.parser().ty().and_then(|ty| {
                let is_value = self.builder.body().tables.types.check_value(ty, pos).is_ok();
                is_value.then(|| self.any_value(ty, AttributeSet::EMPTY, pos)).transpose()
            });
            match outcome {
                Ok(Some(())) => return Ok(()),
                Err(fault) if !fault.is_unsupported() => return Err(fault),
                _ => self.text = start,
            }
            self.skip_operand()?;
        }
        self.builder.operand(Operand::new(Ty::Void, Value::Absent, pos)).map(drop)
    }
}
