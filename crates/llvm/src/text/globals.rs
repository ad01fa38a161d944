//! Variables, aliases, and the first lines of functions.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::attributes::Gathered;
use super::body::Source;
use super::outline::{Outline, Statement, StatementKind};
use super::parser::{BlockAddress, Names, Parser};
use super::types::default_address_space;
use super::{Cursor, keywords};
use crate::error::{Fault, Pos, Result, quoted};
use crate::model::metadata::Kind;
use crate::model::{
    Attachment, AttributeSet, Comdat, ConstantId, Convention, Definition, Function, Global,
    GlobalId, GlobalKind, Linkage, Module, Name, Parameter, Properties, ThreadLocal, Ty,
    UnnamedAddress, Variable, Visibility,
};

pub struct ModuleParser<'a> {
    pub module: Module<'a>,
    pub names: Names<'a>,
    pub sources: Vec<(GlobalId, Source<'a>)>,
    pub block_addresses: Vec<BlockAddress<'a>>,
}

impl<'a> ModuleParser<'a> {
    /// Reads all but the globals, whose statements it gives.
    pub fn new(file: &'a [u8]) -> Result<(Self, Vec<Statement<'a>>)> {
        let Outline {
            source_name,
            assembly,
            triple,
            data_layout,
            types,
            globals,
            kept_comdats,
            groups,
            metadata,
        } = Outline::new(file)?;
        let mut parser = ModuleParser {
            module: Module { source_name, assembly, triple, data_layout, ..Module::default() },
            names: Names {
                types: FxHashMap::default(),
                globals: FxHashMap::default(),
                groups: FxHashMap::default(),
                kept_comdats,
                metadata,
            },
            sources: Vec::new(),
            block_addresses: Vec::new(),
        };
        parser.named_types(types)?;
        groups.into_iter().try_for_each(|(number, text)| parser.group(number, text))?;
        for (index, Statement { name, pos, .. }) in globals.iter().enumerate() {
            if parser.names.globals.insert(name.clone(), GlobalId::new(index)).is_some() {
                return Err(Fault::malformed(
                    *pos,
                    format!("{} is defined twice", name.shown('@')),
                ));
            }
        }
        parser.module.globals.reserve(globals.len());
        Ok((parser, globals))
    }

    fn parser<'p>(&'p mut self, text: &'p mut Cursor<'a>) -> Parser<'p, 'a> {
        let ModuleParser { module, names, block_addresses, .. } = self;
        Parser { text, tables: &mut module.tables, names, block_addresses }
    }

    /// Each cursor is after the word `type`.
    fn named_types(&mut self, definitions: Vec<(Name<'a>, Cursor<'a>)>) -> Result<()> {
        for (name, text) in &definitions {
            let ty = self.module.tables.types.declare(text.pos());
            if self.names.types.insert(name.clone(), ty).is_some() {
                return Err(text.error(format!("{} is defined twice", name.shown('%'))));
            }
        }
        for (name, mut text) in definitions {
            let shape = self.parser(&mut text).named_shape()?;
            self.module.tables.types.define(self.names.types[&name], shape);
            text.expect_end()?;
        }
        self.module.tables.types.complete()
    }

    /// `text` is at the opening brace.
    fn group(&mut self, number: u32, mut text: Cursor<'a>) -> Result<()> {
        text.expect(b'{')?;
        let (mut parser, mut gathered) = (self.parser(&mut text), Gathered::default());
        while parser.gather_attribute(&mut gathered)? {}
        let set = parser.gathered_set(gathered)?;
        self.names.groups.insert(number, set);
        text.expect(b'}')
    }

    /// Adds the module's next global.
    pub fn global(&mut self, statement: &Statement<'a>) -> Result<()> {
        let (mut text, name) = (statement.text, statement.name.clone());
        let mut parser = GlobalParser {
            p: self.parser(&mut text),
            name: &name,
            properties: Properties::default(),
            attributes: Gathered::default(),
            parameter_names: Vec::new(),
        };
        let (kind, pos) = match statement.kind {
            StatementKind::Variable => parser.variable_or_alias()?,
            StatementKind::Declaration => (parser.declaration()?, statement.text.pos()),
            StatementKind::Definition { line } => (parser.definition(line)?, statement.text.pos()),
        };
        let GlobalParser { mut p, mut properties, attributes, parameter_names, .. } = parser;
        properties.attributes = p.gathered_set(attributes)?;
        let id = self.module.globals.push(Global { name, kind, properties, pos });
        match statement.kind {
            StatementKind::Definition { .. } => {
                self.sources.push((id, Source { text, parameter_names }))
            }
            _ => text.expect_end()?,
        }
        Ok(())
    }
}

struct GlobalParser<'p, 'a> {
    p: Parser<'p, 'a>,
    name: &'p Name<'a>,
    properties: Properties<'a>,
    attributes: Gathered,
    parameter_names: Vec<Option<Name<'a>>>,
}

impl<'a> GlobalParser<'_, 'a> {
    /// Gives the place of a variable's type, or of what an alias names.
    fn variable_or_alias(&mut self) -> Result<(GlobalKind, Pos)> {
        let is_declaration = self.linkage()?;
        let is_outside_memory = self.p.text.eat_exactly("addrspace(1)");
        default_address_space(self.p.text)?;
        // More such words may follow the address space.
        self.linkage()?;
        let keyword = *self.p.text;
        let is_constant = match self.p.text.word() {
            b"global" => false,
            b"constant" => true,
            word @ (b"alias" | b"ifunc") => {
                self.p.ty()?;
                self.p.text.expect(b',')?;
                let pos = self.p.text.pos();
                let kind = if word == b"alias" { GlobalKind::Alias } else { GlobalKind::Indirect };
                return Ok((kind(self.p.address()?), pos));
            }
            _ => return Err(keyword.expected("`global`, `constant` or `alias`")),
        };
        let (pos, ty) = (self.p.text.pos(), self.p.ty()?);
        let mut variable = Variable { ty, is_constant, is_outside_memory, initialiser: None };
        if !is_declaration {
            self.p.tables.types.check_sized(ty, pos)?;
            let start = self.p.text.pos();
            variable.initialiser = Some((self.p.constant(ty)?, start));
        }
        while !self.p.text.is_at_end() {
            if self.p.text.eat(b',') && self.p.text.peek() == b'!' {
                let attachment = self.attachment()?;
                self.attach(attachment)?;
            } else if !self.placement()? && !self.p.gather_attribute(&mut self.attributes)? {
                return Err(self.p.text.expected("a property of a variable"));
            }
        }
        Ok((GlobalKind::Variable(variable), pos))
    }

    /// An intrinsic with a type that the model lacks is an error only where it is called.
    fn declaration(&mut self) -> Result<GlobalKind> {
        match self.prototype(&mut Definition::default()) {
            Err(fault) if fault.is_unsupported() && self.name.text().starts_with(b"llvm.") => {
                let pos = self.p.text.pos();
                self.p.tables.attributes.finish_set(pos)?;
                self.p.text.advance(self.p.text.rest().len());
                Ok(GlobalKind::Function(Function {
                    convention: Convention::C,
                    result: Parameter { ty: Ty::Void, attributes: AttributeSet::EMPTY, pos },
                    parameters: Vec::new(),
                    is_variadic: false,
                    definition: None,
                }))
            }
            outcome => outcome.map(GlobalKind::Function),
        }
    }

    fn definition(&mut self, line: u32) -> Result<GlobalKind> {
        let mut definition = Definition { line, ..Definition::default() };
        let function = self.prototype(&mut definition)?;
        Ok(GlobalKind::Function(Function { definition: Some(definition), ..function }))
    }

    /// Reads from after `define` or `declare` to the opening brace or the end.
    fn prototype(&mut self, definition: &mut Definition) -> Result<Function> {
        while self.p.text.peek() == b'!' {
            let attachment = self.attachment()?;
            if *attachment.kind != *b"dbg" {
                self.attach(attachment)?;
            }
        }
        self.linkage()?;
        let (convention, attributes) = self.p.result_attributes()?;
        let (pos, ty) = (self.p.text.pos(), self.p.ty()?);
        let result = Parameter { ty, attributes, pos };
        let mut function = Function {
            convention,
            result,
            parameters: Vec::new(),
            is_variadic: false,
            definition: None,
        };
        self.p.text.name(b'@')?;
        self.parameters(&mut function)?;
        while self.function_property(definition)? {}
        Ok(function)
    }

    fn parameters(&mut self, function: &mut Function) -> Result<()> {
        self.p.text.expect(b'(')?;
        while self.p.text.next_item(b')', function.parameters.is_empty())? {
            if self.p.text.eat_word("...") {
                function.is_variadic = true;
                return self.p.text.expect(b')');
            }
            let (pos, ty) = (self.p.text.pos(), self.p.ty()?);
            function.parameters.push(Parameter { ty, attributes: self.p.value_attributes()?, pos });
            let text = &mut *self.p.text;
            self.parameter_names.push((text.peek() == b'%').then(|| text.name(b'%')).transpose()?);
        }
        Ok(())
    }

    /// Reads one of the things that follow a function's parameters, if one is next.
    fn function_property(&mut self, definition: &mut Definition) -> Result<bool> {
        let text = &mut *self.p.text;
        default_address_space(text)?;
        if let word @ (b"gc" | b"prefix" | b"prologue" | b"partition") = text.peek_word() {
            return Err(text.unsupported(format!("a function with {}", quoted(word))));
        } else if text.eat_word("unnamed_addr") {
            self.properties.unnamed_address = UnnamedAddress::Everywhere;
        } else if text.eat_word("local_unnamed_addr") {
            self.properties.unnamed_address = UnnamedAddress::InModule;
        } else if text.eat_word("personality") {
            definition.personality = Some(self.p.typed_constant()?);
        } else if text.peek() == b'!' {
            let attachment = self.attachment()?;
            match &*attachment.kind {
                b"dbg" => {
                    let Attachment { node, pos, .. } = attachment;
                    definition.subprogram = Some(node.expect(Kind::Subprogram, pos.offset())?);
                }
                _ => self.attach(attachment)?,
            }
        } else {
            return Ok(self.placement()? || self.p.gather_attribute(&mut self.attributes)?);
        }
        Ok(true)
    }

    /// Reads the words that come before a global's type. True if they say that it is defined elsewhere.
    fn linkage(&mut self) -> Result<bool> {
        let (properties, mut is_declaration) = (&mut self.properties, false);
        loop {
            let mut ahead = *self.p.text;
            match ahead.word() {
                b"private" => properties.linkage = Linkage::Private,
                b"internal" => properties.linkage = Linkage::Internal,
                b"weak" => properties.linkage = Linkage::Weak,
                b"weak_odr" => properties.linkage = Linkage::WeakOdr,
                b"linkonce" => properties.linkage = Linkage::LinkOnce,
                b"linkonce_odr" => properties.linkage = Linkage::LinkOnceOdr,
                b"common" => properties.linkage = Linkage::Common,
                b"appending" => properties.linkage = Linkage::Appending,
                b"available_externally" => properties.linkage = Linkage::AvailableExternally,
                b"extern_weak" => {
                    (properties.linkage, is_declaration) = (Linkage::ExternWeak, true)
                }
                b"external" => is_declaration = true,
                b"hidden" => properties.visibility = Visibility::Hidden,
                b"protected" => properties.visibility = Visibility::Protected,
                b"dso_local" => properties.is_dso_local = true,
                b"unnamed_addr" => properties.unnamed_address = UnnamedAddress::Everywhere,
                b"local_unnamed_addr" => properties.unnamed_address = UnnamedAddress::InModule,
                b"thread_local" => properties.thread_local = Some(thread_local_model(&mut ahead)?),
                b"default"
                | b"dso_preemptable"
                | b"dllimport"
                | b"dllexport"
                | b"externally_initialized" => {}
                _ => return Ok(is_declaration),
            }
            *self.p.text = ahead;
        }
    }

    /// Reads an alignment, a section or a comdat, if one is next.
    fn placement(&mut self) -> Result<bool> {
        let text = &mut *self.p.text;
        if text.eat_word("align") {
            self.properties.align = Some(keywords::alignment(text)?);
        } else if text.eat_word("section") {
            self.properties.section = Some(text.utf8_string()?);
        } else if text.eat_word("comdat") {
            let name = match text.eat(b'(') {
                true => text.name(b'$').and_then(|name| text.expect(b')').map(|()| name))?,
                false => self.name.clone(),
            };
            let is_deduplicated = !self.p.names.kept_comdats.contains(&name);
            self.properties.comdat = Some(Comdat { name, is_deduplicated });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Reads `!kind !12`.
    fn attachment(&mut self) -> Result<Attachment<'a>> {
        let pos = self.p.text.pos();
        let (kind, node) = self.p.names.metadata.attachment(self.p.text)?;
        Ok(Attachment { kind: kind.into(), node, pos })
    }

    fn attach(&mut self, attachment: Attachment<'a>) -> Result<()> {
        match &*attachment.kind {
            b"associated" => self.properties.associated = self.associated(&attachment)?,
            _ => self.properties.attachments.push(attachment),
        }
        Ok(())
    }

    /// The constant in the node of an `!associated`. It is `null` once the optimiser has deleted that.
    fn associated(&mut self, attachment: &Attachment) -> Result<Option<ConstantId>> {
        let text = &mut self.p.names.metadata.inside(attachment.node)?;
        let Parser { tables, names, block_addresses, .. } = &mut self.p;
        let is_null = text.eat_word("null");
        (!is_null)
            .then(|| Parser { text, tables, names, block_addresses }.typed_constant())
            .transpose()
    }
}

fn thread_local_model(text: &mut Cursor) -> Result<ThreadLocal> {
    if !text.eat(b'(') {
        return Ok(ThreadLocal::GeneralDynamic);
    }
    let model = match text.peek_word() {
        b"localdynamic" => ThreadLocal::LocalDynamic,
        b"initialexec" => ThreadLocal::InitialExec,
        b"localexec" => ThreadLocal::LocalExec,
        _ => return Err(text.expected("a model of thread-local storage")),
    };
    text.word();
    text.expect(b')').map(|()| model)
}
