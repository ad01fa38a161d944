//! Debug records, and the calls of `llvm.dbg.*` that stood for them before LLVM 19.

use smallvec::SmallVec;

use super::BodyDecoder;
use crate::bitcode::codes::function as code;
use crate::bitcode::metadata::Held;
use crate::bitcode::stream::Record;
use crate::error::{Fault, Pos, Result};
use crate::model::metadata::{Kind, Reference};
use crate::model::{Constant, LinkedStore, Operand, RecordKind, Ty, Value};

#[derive(Clone, Copy)]
pub enum Form {
    Value,
    Declare,
    Assign,
    Label,
}

impl BodyDecoder<'_> {
    /// A record follows the instruction that it is before.
    pub(super) fn debug_record(&mut self, record: &mut Record) -> Result<()> {
        let (site, pos) = (self.node(record.take()?)?.expect(Kind::Site, 0)?, record.pos);
        let kind = match (record.code, record.operands) {
            (code::SIMPLE_DEBUG_VALUE, &[variable, expression, distance]) => {
                self.push_defined(self.absolute(distance), pos)?;
                let (variable, expression) = (self.node(variable)?, self.node(expression)?);
                RecordKind::Value { variable, expression, is_list: false, store: None }
            }
            (code::DEBUG_VALUE, &[variable, expression, location]) => {
                self.statement(Form::Value, &[location, variable, expression], record)?
            }
            (code::DEBUG_DECLARE, &[variable, expression, location]) => {
                self.statement(Form::Declare, &[location, variable, expression], record)?
            }
            (code::DEBUG_ASSIGN, &[variable, expression, location, id, displacement, address]) => {
                let arguments = [location, variable, expression, id, address, displacement];
                self.statement(Form::Assign, &arguments, record)?
            }
            (code::DEBUG_LABEL, label) => self.statement(Form::Label, label, record)?,
            (code::DEBUG_DECLARE_VALUE, _) => {
                return Err(Fault::unsupported(pos, "the record `#dbg_declare_value`"));
            }
            _ => return Err(record.invalid("the wrong number of operands")),
        };
        let before = self.written.last().copied().flatten();
        let before = before.ok_or_else(|| record.invalid("no instruction before it"))?;
        self.builder.record(kind, before, Some(site), pos);
        Ok(())
    }

    /// None unless the callee is one of `llvm.dbg.*`.
    pub(super) fn debug_form(&self, callee: &Operand) -> Option<Form> {
        let constants = &self.builder.body().tables.constants;
        let &Constant::Global(global) = constants.get(callee.as_constant()?) else { return None };
        match self.module.globals[global].name.text() {
            b"llvm.dbg.value" => Some(Form::Value),
            b"llvm.dbg.declare" => Some(Form::Declare),
            b"llvm.dbg.assign" => Some(Form::Assign),
            b"llvm.dbg.label" => Some(Form::Label),
            _ => None,
        }
    }

    /// Reads the arguments. Their numbers as metadata are written as if they were those of values.
    pub(super) fn debug_call(&mut self, form: Form, record: &Record) -> Result<()> {
        let numbers = record.operands.iter().map(|&distance| self.absolute(distance).into());
        let arguments: SmallVec<[u64; 6]> = numbers.collect();
        let kind = self.statement(form, &arguments, record)?;
        let next = self.builder.body().instructions.next_key();
        self.builder.record(kind, next, self.site, record.pos);
        self.written.push(None);
        Ok(())
    }

    /// Pushes the operands of a record. The `arguments` are metadata, in the order of a call's.
    fn statement(&mut self, form: Form, arguments: &[u64], record: &Record) -> Result<RecordKind> {
        let miscounted = || record.invalid("the wrong number of operands");
        if let (Form::Label, &[label]) = (form, arguments) {
            return self.node(label)?.expect(Kind::Label, 0).map(RecordKind::Label);
        }
        let (&[location, variable, expression], rest) =
            arguments.split_first_chunk().ok_or_else(miscounted)?;
        let (variable, expression) = (self.node(variable)?, self.node(expression)?);
        let (nodes, owner) = (&self.bitcode.nodes, self.unread.owner);
        let is_list = match nodes.held(owner, location)? {
            // No expression could use so many, and each record that shares the list would copy it.
            Held::List(list) if list.len() > 1 << u8::BITS => {
                self.push_debug_operand(None, record.pos).map(|()| true)?
            }
            Held::List(list) => {
                list.iter()
                    .try_for_each(|&it| self.push_held(nodes.held(owner, it)?, record.pos))?;
                true
            }
            single => self.push_held(single, record.pos).map(|()| false)?,
        };
        Ok(match (form, rest) {
            (Form::Declare, []) => RecordKind::Declare { variable, expression, is_list },
            (Form::Value, []) => RecordKind::Value { variable, expression, is_list, store: None },
            (Form::Assign, &[id, address, displacement]) => {
                self.push_held(nodes.held(owner, address)?, record.pos)?;
                let store =
                    LinkedStore { id: self.node(id)?, expression: self.node(displacement)? };
                RecordKind::Value { variable, expression, is_list, store: Some(store) }
            }
            _ => return Err(miscounted()),
        })
    }

    #[inline]
    fn node(&self, number: u64) -> Result<Reference> {
        self.bitcode.nodes.reference(self.unread.owner, number)
    }

    fn push_held(&mut self, held: Held, pos: Pos) -> Result<()> {
        let Held::Value { ty, value } = held else { return self.push_debug_operand(None, pos) };
        let operand =
            self.bitcode.types.get(ty, pos).and_then(|ty| self.operand_of(value, ty, pos));
        self.push_debug_operand(unless_unsupported(operand)?, pos)
    }

    /// Pushes a value that is not a forward reference.
    #[inline]
    fn push_defined(&mut self, number: u32, pos: Pos) -> Result<()> {
        let operand = match unless_unsupported(self.value(number, pos))? {
            Some((_, None)) => return Err(Fault::about_value(pos, "is not defined")),
            Some((value, Some(ty))) => Some(Operand::new(ty, value, pos)),
            None => None,
        };
        self.push_debug_operand(operand, pos)
    }

    #[inline]
    fn push_debug_operand(&mut self, operand: Option<Operand>, pos: Pos) -> Result<()> {
        let types = &self.builder.body().tables.types;
        let operand = operand.filter(|operand| types.check_value(operand.ty, pos).is_ok());
        self.push(operand.unwrap_or(Operand::new(Ty::Void, Value::Absent, pos))).map(drop)
    }
}

/// A type or a constant that code could not use is no reason to refuse a record.
#[inline]
fn unless_unsupported<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(fault) if fault.is_unsupported() => Ok(None),
        result => result.map(Some),
    }
}
