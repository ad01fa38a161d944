//! The functions.

use wasmparser::{
    FuncValidator, FunctionBody, Operator, Parser, RelocationType, ValidPayload, Validator,
    ValidatorResources, WasmFeatures,
};

use super::declarations::section;
use super::file::File;
use super::instructions::{Instruction, list, signature};
use super::names::Names;
use crate::error::Error;
use crate::listing::Listing;
use crate::source::Source;

pub struct Code<'a> {
    pub object: &'a [u8],
    pub file: &'a File<'a>,
    pub names: &'a Names<'a>,
    pub source: &'a Source<'a>,
}

impl Code<'_> {
    /// Gives an expression for the size of each function but for its statements, and what that must be.
    pub fn print(&self, out: &mut Listing) -> Result<Vec<(String, u32)>, Error> {
        // The assembler wants the type of each `select`, which only following the stack can tell.
        let (mut validator, mut sizes) =
            (Validator::new_with_features(WasmFeatures::all()), Vec::new());
        for payload in Parser::new(0).parse_all(self.object) {
            if let ValidPayload::Func(function, body) = validator.payload(&payload?)? {
                sizes.push(self.function(
                    function.into_validator(Default::default()),
                    &body,
                    out,
                )?);
            }
        }
        Ok(sizes)
    }

    fn function(
        &self,
        mut stack: FuncValidator<ValidatorResources>,
        body: &FunctionBody<'_>,
        out: &mut Listing,
    ) -> Result<(String, u32), Error> {
        let (index, extent) = (stack.index(), body.range());
        let (function, symbol) = (&self.file.functions[index as usize], self.names.label(index));
        let (label, ty) = (self.names.symbol(symbol), &self.file.types[function.ty as usize]);
        section(&format!(".text.{label}"), "", function.comdat, out);
        out.label(label);
        out.label(format_args!(".Lfunc_begin{index}"));
        out.line(format_args!(".functype\t{label} {}", signature(ty)));
        stack.read_locals(&mut body.get_binary_reader())?;
        let locals = (ty.params().len() as u32..stack.len_locals())
            .filter_map(|it| stack.get_local_type(it));
        out.line(format_args!(".local\t{}", list(locals)));

        let mut statements = self.source.statements_in(index as usize - self.imported()).peekable();
        let mut size =
            (format!(".Lfunc_end{index}-.Lfunc_begin{index}"), (extent.end - extent.start) as u32);
        let (mut operators, mut scopes, mut done) =
            (body.get_operators_reader()?, vec!["function"], 0);
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            stack.op(start, &operator)?;
            let offset = (start - extent.start) as u32;
            while let Some((index, statement)) = statements.next_if(|it| it.1.offset == offset) {
                self.source.print_statement(index, out);
                size =
                    (format!("{}-({})", size.0, Source::size_of(index)), size.1 - statement.size);
                done = offset + statement.size;
            }
            if offset < done {
                continue;
            }
            match operator {
                Operator::Block { .. } => scopes.push("block"),
                Operator::Loop { .. } => scopes.push("loop"),
                Operator::If { .. } => scopes.push("if"),
                Operator::Try { .. } => scopes.push("try"),
                Operator::TryTable { .. } => scopes.push("try_table"),
                Operator::Delegate { .. } => drop(scopes.pop()),
                Operator::End => {
                    out.line(format_args!("end_{}", scopes.pop().unwrap_or_default()));
                    continue;
                }
                _ => {}
            }
            let instruction = self.instruction(&operator, start, operators.original_position());
            out.line(instruction.text(stack.get_operand_type(0).flatten())?);
        }
        out.label(format_args!(".Lfunc_end{index}"));
        Ok(size)
    }

    fn imported(&self) -> usize {
        self.file.functions.len() - self.file.bodies.len()
    }

    fn instruction<'b>(
        &'b self,
        operator: &'b Operator<'b>,
        start: u64,
        end: u64,
    ) -> Instruction<'b> {
        let relocations = self.file.relocations_in(start, end).iter();
        let symbols =
            relocations.filter(|relocation| relocation.ty != RelocationType::TypeIndexLeb);
        Instruction {
            operator,
            bytes: &self.object[start as usize..end as usize],
            symbols: symbols
                .map(|it| (u64::from(it.offset) - start, self.names.target(it)))
                .collect(),
            types: &self.file.types,
        }
    }
}
