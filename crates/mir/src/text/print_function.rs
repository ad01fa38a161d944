//! Writes the body of a function.

use varloc_source::{Instance, SiteId, Yield};

use super::numbering::Numbering;
use super::operand::{Typing, implied_type};
use super::printer::Locals;
use super::{Field, Printer};
use crate::ir::Spot;
use crate::ir::{
    Assignment, Block, Edge, Function, Inst, Opcode, Operand, Origin, Position, Record, RecordKind,
    Type, Value, Values,
};

impl<'a> Printer<'a> {
    /// Writes from `{` to `}`.
    pub(crate) fn body<Op: Opcode + Field>(&mut self, function: &'a Function<Op>) {
        let explained = self.enter(function);
        self.variant(" {")
            .field("subprogram", &function.subprogram)
            .field("frame-pointer", &function.frame.keeps_pointer)
            .field("probe-stack", &function.frame.is_probed)
            .field("reserved", &function.frame.reserved)
            .field("attributes", &function.attributes)
            .field("instruments", &function.instruments);
        function.exceptions.iter().for_each(|table| self.exception_table(table));
        self.write("\n");
        self.frame(function);
        function.layout.iter().for_each(|&block| self.block(function, block));
        if !explained.is_empty() {
            self.write("where\n");
            explained.into_iter().for_each(|value| self.origin(&function.values, value));
        }
        self.write("}\n");
    }

    /// Writes just the part of a function at `spot`.
    pub(crate) fn spot<Op: Opcode + Field>(&mut self, function: &'a Function<Op>, spot: Spot) {
        self.enter(function);
        let blocks = &function.blocks;
        match spot {
            Spot::Block(block) => block.print(self),
            Spot::Inst(block, index) => {
                block.print(self);
                self.write(": ");
                self.inst(function, &blocks[block].insts[index]);
            }
            Spot::Record(block, index) => {
                self.record(function, &blocks[block].records[index]);
            }
            Spot::Value(value) if self.locals.values[value].is_some() => {
                self.origin(&function.values, value);
            }
            _ => {}
        }
    }

    /// Numbers the values and blocks, and gives the values of the `where` section.
    fn enter<Op>(&mut self, function: &'a Function<Op>) -> Vec<Value> {
        let Numbering { values, blocks, explained } = Numbering::new(function);
        self.locals = Locals {
            values,
            blocks,
            signatures: function.signatures.as_values_slice(),
            assemblies: function.assemblies.as_values_slice(),
            literals: function.literals.as_values_slice(),
            scope_lists: function.facts.scope_lists.as_values_slice(),
        };
        explained
    }

    fn frame<Op>(&mut self, function: &Function<Op>) {
        for (slot, data) in &function.frame.slots {
            write!(self, "    &{slot}:");
            self.fields_of(data, "");
            self.write("\n");
        }
        if let Some(base) = function.frame.base {
            self.write("    frame-base ");
            self.operand(&function.values, base, Type::I32);
            self.write("\n");
        }
    }

    fn block<Op: Opcode + Field>(&mut self, function: &Function<Op>, block: Block) {
        let (data, values) = (&function.blocks[block], &function.values);
        block.print(self);
        if !data.params.is_empty() {
            self.write("(");
            self.list(&data.params, |out, &param| out.definition(values, param));
            self.write(")");
        }
        self.write(if data.is_cold { " cold:\n" } else { ":\n" });
        let mut records = data.placed_records().peekable();
        let mut latest: Option<Position> = None;
        for (index, inst) in data.insts.iter().enumerate() {
            while let Some((_, record)) = records.next_if(|&(before, _)| before == index) {
                self.record(function, record);
            }
            self.write(match inst.from.position {
                None => "  ~ ",
                position if position == latest => "  + ",
                _ => "    ",
            });
            latest = inst.from.position.or(latest);
            self.inst(function, inst);
            if index + 1 == data.insts.len() && !data.edges.is_empty() {
                self.write(" -> ");
                self.list(&data.edges, |out, edge| out.edge(function, edge));
            }
            inst.from.site.expand().inspect(|&site| self.site(function, site));
            self.write("\n");
        }
        records.for_each(|(_, record)| self.record(function, record));
    }

    fn inst<Op: Opcode + Field>(&mut self, function: &Function<Op>, inst: &Inst<Op>) {
        let values = &function.values;
        self.list(inst.results(), |out, &result| out.definition(values, result));
        self.write(if inst.results().is_empty() { "" } else { " = " });
        inst.op.print(self);
        self.facts(&function.facts.of(inst));
        let mut args = inst.args().iter().filter_map(|arg| arg.name());
        let typing = Typing {
            pointer: self.module.pointer(),
            own_signature: &function.signature,
            signatures: self.locals.signatures,
            result: inst.results().first().and_then(|def| def.name()).map(|def| values.ty(def)),
            peer: args.find(|&arg| self.locals.values[arg].is_some()).map(|arg| values.ty(arg)),
        };
        self.write(if inst.args().is_empty() { "" } else { " " });
        self.list(inst.args().iter().enumerate(), |out, (index, &arg)| {
            out.operand(values, arg, implied_type(inst.op, index, &typing));
        });
    }

    fn edge<Op>(&mut self, function: &Function<Op>, edge: &Edge) {
        edge.target.print(self);
        if !edge.args.is_empty() {
            let (params, values) = (&function.blocks[edge.target].params, &function.values);
            self.write("(");
            self.list(edge.args.iter().enumerate(), |out, (index, &arg)| {
                out.operand(values, arg.into(), parameter_type(params, index, values));
            });
            self.write(")");
        }
    }

    fn site<Op>(&mut self, function: &Function<Op>, site: SiteId) {
        let site = self.module.source.sites[site];
        write!(self, " at {}", site.line);
        if site.column != 0 {
            write!(self, ":{}", site.column);
        }
        if site.scope != function.subprogram {
            self.write(" in=");
            self.or_blank(site.scope);
        }
        self.fields().field("inlined", &site.inlined_at);
    }

    fn record<Op>(&mut self, function: &Function<Op>, record: &Record) {
        let values = &function.values;
        match &record.kind {
            RecordKind::Assign(assignment) => self.assignment("assign", values, assignment),
            RecordKind::Declare(assignment) => self.assignment("declare", values, assignment),
            RecordKind::Label(label) => self.instance("label", label),
            RecordKind::Statement(site) => {
                self.write("    #statement");
                self.site(function, *site);
            }
            RecordKind::Resume(site) => {
                self.write("    #resume");
                self.site(function, *site);
            }
        }
        record.link.iter().for_each(|link| self.link(link));
        self.write("\n");
    }

    fn instance(&mut self, keyword: &str, instance: &Instance<impl Field>) {
        write!(self, "    #{keyword} ");
        instance.id.print(self);
        self.fields().field("inlined", &instance.inlined_at);
    }

    fn assignment(&mut self, keyword: &str, values: &Values, assignment: &Assignment) {
        self.instance(keyword, &assignment.variable);
        self.fields().field("fragment", &assignment.fragment);
        let Some(description) = &assignment.description else { return self.write(" lost") };
        self.write(match description.expression.yields() {
            Yield::Value => " =",
            Yield::Address => " at",
        });
        self.values(values, &description.operands, Type::I32);
        if !description.expression.is_plain() {
            self.write(" ");
            description.expression.operations().to_vec().print(self);
        }
    }

    fn origin(&mut self, values: &Values, value: Value) {
        let mut implied = values.ty(value);
        self.write("    ");
        self.definition(values, value.into());
        self.write(" = ");
        match values.origin(value) {
            Origin::Own => self.write("deleted"),
            Origin::Immediate(_) => {
                self.immediate(values, value, implied);
            }
            Origin::Replaced(_) => self.write("replaced"),
            Origin::Copy(_) => self.write("copy"),
            Origin::Split { .. } => {
                self.write("split");
                implied = Type::I64;
            }
            Origin::Derived(derivation) => derivation.operation.print(self),
        }
        self.values(values, &values.sources(value), implied);
        self.write("\n");
    }

    fn values(&mut self, values: &Values, list: &[Value], implied: Type) {
        self.write(if list.is_empty() { "" } else { " " });
        self.list(list, |out, &value| out.operand(values, value.into(), implied));
    }
}

/// The type of a literal that an edge passes to parameter `index`.
pub(crate) fn parameter_type(params: &[Operand], index: usize, values: &Values) -> Type {
    params.get(index).and_then(|param| param.name()).map_or(Type::I32, |param| values.ty(param))
}
