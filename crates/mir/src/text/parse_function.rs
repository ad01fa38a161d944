//! Reads the body of a function.
//!
//! Values and blocks may be used before they are defined, so a first look over the body finds and
//! numbers them all.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_source::{Expression, Instance, Operation, Site, SiteId, Yield};

use super::declaration::{Declaration, Visitor};
use super::lexer::{Kind, Lexer, Token};
use super::operand::{Typing, Written, implied_type};
use super::parser::Locals;
use super::print_function::parameter_type;
use super::{Field, Parsed, Parser};
use crate::ir::Spot;
use crate::ir::{
    Align, Assignment, Block, BlockData, Derivation, Description, Edge, Function, Inst, Opcode,
    Origin, Position, Provenance, Record, RecordKind, SlotData, SlotKind, Type, Value,
};

impl Declaration for SlotData {
    fn blanks() -> Vec<Self> {
        vec![SlotData::new(0, Align::BYTE, SlotKind::Object)]
    }

    fn keyword(&self) -> &'static str {
        "slot"
    }

    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.field("size", &mut self.size);
        visitor.field("align", &mut self.align);
        visitor.field("offset", &mut self.offset);
        visitor.field("kind", &mut self.kind);
        visitor.field("content", &mut self.content);
        visitor.field("assignment", &mut self.assignment);
        visitor.field("marks", &mut self.marks);
        visitor.field("from", &mut self.activation.start);
        visitor.field("until", &mut self.activation.end);
    }
}

/// Where each part of a function is in the text, for the verifier's errors.
pub(crate) type Offsets = Vec<(Spot, usize)>;

/// Names with a number after `prefix` come first, in its order. Others keep the order they have.
fn sort_by_number<T>(names: &mut [(&str, T)], prefix: &str) {
    let number = |name: &str| name.strip_prefix(prefix)?.parse::<u64>().ok();
    names.sort_by_cached_key(|(name, _)| number(name).unwrap_or(u64::MAX));
}

impl<'a> Parser<'a> {
    /// Reads from just after `{` to `}`.
    pub(crate) fn body<Op: Opcode + Field>(
        &mut self,
        function: &mut Function<Op>,
    ) -> Parsed<Offsets> {
        self.locals = Locals::default();
        let (mut subprogram, mut keeps_pointer, mut is_probed) = (None, None, None);
        let (mut reserved, mut attributes, mut instruments) = (None, None, None);
        while self.field("subprogram", &mut subprogram)?
            || self.field("frame-pointer", &mut keeps_pointer)?
            || self.exception_table(&mut function.exceptions)?
            || self.field("probe-stack", &mut is_probed)?
            || self.field("reserved", &mut reserved)?
            || self.field("attributes", &mut attributes)?
            || self.field("instruments", &mut instruments)?
        {}
        function.subprogram = subprogram;
        function.attributes = attributes.unwrap_or_default();
        function.instruments = instruments.unwrap_or_default();
        function.frame.keeps_pointer = keeps_pointer.unwrap_or(false);
        function.frame.is_probed = is_probed.unwrap_or(false);
        function.frame.reserved = reserved.unwrap_or(0);
        self.end_line()?;

        let labels = self.survey()?;
        self.frame(function)?;
        let code = (self.lexer.clone(), self.token);
        for (lexer, token) in labels {
            (self.lexer, self.token) = (lexer, token);
            function.blocks.push(self.label()?);
        }
        (self.lexer, self.token) = code;

        let mut offsets = Offsets::new();
        while !self.is_at_end_of_code() {
            self.block(function, &mut offsets)?;
        }
        if self.eat("where") {
            self.end_line()?;
            while self.token.kind == Kind::Value {
                let offset = self.token.offset;
                offsets.push((Spot::Value(self.origin()?), offset));
            }
        }
        self.expect("}")?;
        function.values = std::mem::take(&mut self.locals.defined);
        function.signatures = std::mem::take(&mut self.locals.signatures);
        function.assemblies = std::mem::take(&mut self.locals.assemblies);
        function.literals = std::mem::take(&mut self.locals.literals);
        function.facts.scope_lists = std::mem::take(&mut self.locals.scope_lists);
        Ok(offsets)
    }

    fn is_at_end_of_code(&self) -> bool {
        self.token.kind == Kind::End || matches!(self.token.text, "}" | "where")
    }

    /// Makes the values and numbers the blocks. Gives where each block's label is, in that order.
    fn survey(&mut self) -> Parsed<Vec<(Lexer<'a>, Token<'a>)>> {
        let start = (self.lexer.clone(), self.token);
        let (mut types, mut values, mut labels) = (FxHashMap::default(), Vec::new(), Vec::new());
        while self.token.kind != Kind::End && self.token.text != "}" {
            let (line, mut last) = ((self.lexer.clone(), self.token), self.token);
            while !matches!(self.token.kind, Kind::LineEnd | Kind::End) {
                last = self.advance();
                let Some(ty) = self.type_of(last)? else { continue };
                match types.insert(last.text, ty) {
                    None => values.push((last.text, ty)),
                    Some(first) if first == ty => {}
                    Some(first) => {
                        return Err(last.error(format!("`{}` is an {first} above", last.text)));
                    }
                }
            }
            if line.1.kind == Kind::Word && last.text == ":" {
                labels.push((line.1.text, line));
            }
            self.advance();
        }
        (self.lexer, self.token) = start;

        sort_by_number(&mut values, "%");
        for (name, ty) in values {
            self.locals.values.insert(name, self.locals.defined.fresh(ty));
        }
        sort_by_number(&mut labels, "block");
        for (index, &(name, (_, token))) in labels.iter().enumerate() {
            if self.locals.blocks.insert(name, Block::new(index)).is_some() {
                return Err(token.error(format!("there is already a block `{name}`")));
            }
        }
        Ok(labels.into_iter().map(|(_, label)| label).collect())
    }

    /// The type that follows `token`, if that is a value.
    fn type_of(&mut self, token: Token<'_>) -> Parsed<Option<Type>> {
        if token.kind != Kind::Value {
            return Ok(None);
        }
        if self.token.kind == Kind::At {
            self.advance();
        }
        self.eat(":").then(|| Type::parse(self)).transpose()
    }

    fn frame<Op>(&mut self, function: &mut Function<Op>) -> Parsed<()> {
        while self.eat("&") {
            let name = self.take(Kind::Word, "the name of a slot")?;
            let earlier = self.locals.slots.insert(name.text, function.frame.slots.next_key());
            if earlier.is_some() || self.fixed_place(name.text).is_some() {
                return Err(name.error(format!("`{}` already names a place", name.text)));
            }
            self.expect(":")?;
            let mut slot = SlotData::blanks()[0];
            self.fields_of(&mut slot, "")?;
            function.frame.slots.push(slot);
            self.end_line()?;
        }
        if self.eat("frame-base") {
            let base = self.operand()?;
            function.frame.base = Some(self.resolve(&base, Type::I32)?);
            self.end_line()?;
        }
        Ok(())
    }

    /// A block that is still empty.
    fn label<Op>(&mut self) -> Parsed<BlockData<Op>> {
        self.advance();
        let params = match self.token.text {
            "(" => self.list("(", ")", Self::definition)?,
            _ => Vec::new(),
        };
        let is_cold = self.eat("cold");
        self.expect(":")?;
        self.end_line()?;
        Ok(BlockData { params, is_cold, ..BlockData::default() })
    }

    fn is_at_label(&self) -> bool {
        let mut lexer = self.lexer.clone();
        let rest = std::iter::repeat_with(|| lexer.next_token());
        self.locals.blocks.contains_key(self.token.text)
            && (rest.take_while(|token| !matches!(token.kind, Kind::LineEnd | Kind::End)).last())
                .is_some_and(|last| last.text == ":")
    }

    fn block<Op: Opcode + Field>(
        &mut self,
        function: &mut Function<Op>,
        offsets: &mut Offsets,
    ) -> Parsed<()> {
        if !self.is_at_label() {
            return Err(self.expected("a block's label, such as `entry:`"));
        }
        let block = self.locals.blocks[self.token.text];
        function.layout.push(block);
        offsets.push((Spot::Block(block), self.token.offset));
        self.label::<Op>()?;
        let (mut position, mut written_at) = (0, Vec::new());
        while !self.is_at_end_of_code() && !self.is_at_label() {
            let (start, data) = (self.token, &mut function.blocks[block]);
            if self.eat("#") {
                written_at.push((data.insts.len(), start));
                offsets.push((Spot::Record(block, data.records.len()), start.offset));
                let (kind, link) = (self.record(function)?, self.link()?);
                function.blocks[block].records.push(Record { after: position, kind, link });
            } else {
                let is_moved = self.eat("~");
                let continues = !is_moved && self.eat("+");
                if continues && position == data.records.last().map_or(0, |record| record.after) {
                    return Err(
                        start.error("`+` must follow an instruction, with no record between")
                    );
                }
                position += u32::from(!is_moved && !continues);
                offsets.push((Spot::Inst(block, data.insts.len()), start.offset));
                self.inst(function, block, Position::new(position).filter(|_| !is_moved))?;
            }
            self.end_line()?;
        }
        let mut places = function.blocks[block].placed_records().zip(written_at);
        match places.find(|((placed, _), (written, _))| placed != written) {
            Some((_, (_, record))) => {
                Err(record.error("a record must be on the other side of this `~` instruction"))
            }
            None => Ok(()),
        }
    }

    fn inst<Op: Opcode + Field>(
        &mut self,
        function: &mut Function<Op>,
        block: Block,
        position: Option<Position>,
    ) -> Parsed<()> {
        let mut results = SmallVec::<[_; 2]>::new();
        if self.token.kind == Kind::Value || self.token.text == "_" {
            while results.is_empty() || self.eat(",") {
                results.push(self.definition()?);
            }
            self.expect("=")?;
        }
        let (op, facts) = (Op::parse(self)?, self.facts()?);
        let written = self.operands()?;
        let values = &self.locals.defined;
        let typing = Typing {
            pointer: self.module.pointer(),
            own_signature: &function.signature,
            signatures: self.locals.signatures.as_values_slice(),
            result: results.first().and_then(|def| def.name()).map(|def| values.ty(def)),
            peer: written.iter().find_map(Written::value).map(|arg| values.ty(arg)),
        };
        let types: SmallVec<[_; 4]> =
            (0..written.len()).map(|index| implied_type(op, index, &typing)).collect();
        let args = written.iter().zip(types).map(|(arg, ty)| self.resolve(arg, ty));
        let args: SmallVec<[_; 4]> = args.collect::<Parsed<_>>()?;

        if self.token.text == "->" && !op.is_terminator() {
            return Err(self.token.error("only a terminator has edges"));
        }
        let mut separator = "->";
        while self.eat(std::mem::replace(&mut separator, ",")) {
            let edge = self.edge(function)?;
            function.blocks[block].edges.push(edge);
        }
        let site = self.eat("at").then(|| self.site(function)).transpose()?.into();
        let mut inst = Inst::new(op, &results, &args, Provenance { site, position });
        function.facts.state(&mut inst, facts);
        function.blocks[block].insts.push(inst);
        Ok(())
    }

    fn edge<Op>(&mut self, function: &Function<Op>) -> Parsed<Edge> {
        let mut edge = Edge::from(Block::parse(self)?);
        if self.token.text == "(" {
            let params = &function.blocks[edge.target].params;
            for (index, arg) in self.list("(", ")", Self::operand)?.iter().enumerate() {
                let implied = parameter_type(params, index, &self.locals.defined);
                edge.args.push(self.placeless(arg, implied)?);
            }
        }
        Ok(edge)
    }

    fn site<Op>(&mut self, function: &Function<Op>) -> Parsed<SiteId> {
        let line = Field::parse(self)?;
        let column = if self.eat(":") { Field::parse(self)? } else { 0 };
        let mut site =
            Site { line, column, scope: function.subprogram, inlined_at: None, ..Site::default() };
        if self.eat("in") {
            self.expect("=")?;
            site.scope = self.or_blank()?;
        }
        self.field("inlined", &mut site.inlined_at)?;
        Ok(*self.sites.entry(site).or_insert_with(|| self.module.source.sites.push(site)))
    }

    fn record<Op>(&mut self, function: &Function<Op>) -> Parsed<RecordKind> {
        const KEYWORDS: [&str; 5] = ["assign", "declare", "label", "statement", "resume"];
        match KEYWORDS[self.one_of(&KEYWORDS)?] {
            "assign" => self.assignment().map(RecordKind::Assign),
            "declare" => self.assignment().map(RecordKind::Declare),
            "label" => self.instance().map(RecordKind::Label),
            keyword => {
                self.expect("at")?;
                let kind =
                    if keyword == "resume" { RecordKind::Resume } else { RecordKind::Statement };
                self.site(function).map(kind)
            }
        }
    }

    fn instance<Id: Field>(&mut self) -> Parsed<Instance<Id>> {
        let mut instance = Instance::from(Id::parse(self)?);
        self.field("inlined", &mut instance.inlined_at)?;
        Ok(instance)
    }

    fn assignment(&mut self) -> Parsed<Assignment> {
        let variable = self.instance()?;
        let mut assignment = Assignment { variable, fragment: None, description: None };
        self.field("fragment", &mut assignment.fragment)?;
        let yields = [Some(Yield::Value), Some(Yield::Address), None];
        if let Some(yields) = yields[self.one_of(&["=", "at", "lost"])?] {
            let operands = self.values(Type::I32)?;
            let steps = match self.token.text {
                "[" => Vec::parse(self)?,
                _ => vec![Operation::Operand(0)],
            };
            let expression = Expression::new(&steps, yields);
            assignment.description = Some(Description { expression, operands });
        }
        Ok(assignment)
    }

    fn values(&mut self, implied: Type) -> Parsed<SmallVec<[Value; 2]>> {
        self.operands()?.iter().map(|operand| self.placeless(operand, implied)).collect()
    }

    /// Reads a line of the `where` section, and gives the value that it is about.
    fn origin(&mut self) -> Parsed<Value> {
        let name = self.token;
        let written = self.operand()?;
        let value = self.placeless(&written, Type::I32)?;
        let ty = self.locals.defined.ty(value);
        if self.locals.defined.origin(value) != Origin::Own {
            return Err(name.error(format!("`{}` already has an origin", name.text)));
        }
        self.expect("=")?;
        let word = self.token;
        let keyword =
            ["deleted", "replaced", "copy", "split"].into_iter().find(|word| self.eat(word));
        let is_derived = keyword.is_none() && !self.is_at_operand();
        let operation = is_derived.then(|| Operation::parse(self)).transpose()?;
        let sources = self.values(if keyword == Some("split") { Type::I64 } else { ty })?;
        let values = &mut self.locals.defined;
        match (keyword, operation, &sources[..]) {
            (Some("deleted"), _, []) => {}
            (Some("replaced"), _, &[new]) => values.replace(value, new),
            (Some("copy"), _, &[original]) => values.set_origin(value, Origin::Copy(original)),
            (Some("split"), _, parts) if parts.len() == ty.bits().div_ceil(64) as usize => {
                values.split(value, parts);
            }
            (_, Some(operation), &[left, ref rest @ ..]) if rest.len() < 2 => {
                let derivation = Derivation { operation, left, right: rest.first().copied() };
                values.set_origin(value, Origin::Derived(derivation));
            }
            (None, None, &[constant])
                if values.is_immediate(constant)
                    && (values.ty(constant) == ty
                        || !ty.is_vector() && !values.ty(constant).is_vector()) =>
            {
                values.set_origin(value, values.origin(constant));
            }
            _ => return Err(word.error("this origin has the wrong operands")),
        }
        self.end_line()?;
        Ok(value)
    }
}
