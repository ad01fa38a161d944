//! Reads all that is outside the bodies of functions.

mod data;
mod directives;
mod globals;
mod outline;

use rustc_hash::FxHashSet;
use varloc_mir::generic::declare_routines;
use varloc_mir::ir::{
    Architecture, Data, Definition, FunctionSymbol, Hook, Module, Symbol, SymbolData,
};

use crate::error::{Fault, Result};
use crate::metadata::Metadata;
use crate::syntax::attributes::{FunctionAttributes, Groups, Protection};
use crate::syntax::constant::{self, Constant};
use crate::syntax::prototype::{Linkage, Prototype};
use crate::syntax::requests::Requests;
use crate::syntax::types::Types;
use crate::syntax::{Cursor, Name, unescape};
use crate::target::Target;
use crate::{Bodies, Error, abi, body, graph, limits};
use data::Initialiser;
pub use globals::{Global, Globals, Meaning, symbol_name};
use outline::{Outline, Statement, StatementKind};

/// What the names in a function's body refer to, types aside.
pub struct Context<'a> {
    pub globals: Globals<'a>,
    pub groups: Groups<'a>,
    pub metadata: Metadata<'a>,
}

/// A function that is still text.
pub struct Body<'a> {
    pub name: Name<'a>,
    pub symbol: Symbol,
    pub line: u32,
    /// From after the word `define` to the closing brace.
    pub text: Cursor<'a>,
}

pub fn read(file: &[u8], requested: Option<Architecture>) -> Result<(Module, Bodies<'_>), Error> {
    let locate = |fault: Fault| fault.locate(file, None);
    let (mut reader, statements) = Reader::new(file, requested).map_err(locate)?;
    for (index, statement) in statements.iter().enumerate() {
        match statement.kind {
            StatementKind::Variable => reader.variable(index, statement).map_err(locate)?,
            _ => reader.function(index, statement).map_err(|fault| {
                fault.locate(file, symbol_name(&statement.name, 0).ok().as_deref())
            })?,
        }
    }
    reader.finish().map_err(locate)?;
    let Reader { module, types, context, bodies, unmet, .. } = reader;
    Ok((module, Bodies { file, types, context, bodies, unmet }))
}

struct Reader<'a> {
    module: Module,
    types: Types<'a>,
    context: Context<'a>,
    bodies: Vec<Body<'a>>,
    kept_comdats: FxHashSet<String>,
    /// With the offset of each.
    aliases: Vec<(Symbol, usize)>,
    /// How many more bytes initialisers may fill.
    data_allowance: u64,
    unmet: Requests,
}

impl<'a> Reader<'a> {
    fn new(file: &'a [u8], requested: Option<Architecture>) -> Result<(Self, Vec<Statement<'a>>)> {
        let outline = Outline::new(file)?;
        let target = Target::new(outline.triple, outline.layout, requested)?;
        let mut module = Module::new(target.architecture);
        module.name = outline.source_name;
        let types = Types::new(target, &outline.types)?;
        let globals = Globals::new(&outline.globals, &mut module)?;
        let metadata = Metadata::read(outline.metadata, target.architecture, &mut module.source)?;
        let kept_comdats = outline.kept_comdats.iter().flat_map(|name| symbol_name(name, 0));
        let reader = Reader {
            module,
            types,
            context: Context { globals, groups: outline.groups, metadata },
            bodies: Vec::new(),
            kept_comdats: kept_comdats.collect(),
            aliases: Vec::new(),
            data_allowance: file.len() as u64 + limits::EXPANDED_DATA_BYTES,
            unmet: Requests::default(),
        };
        Ok((reader, outline.globals))
    }

    fn function(&mut self, index: usize, statement: &Statement<'a>) -> Result<()> {
        let symbol = match (self.context.globals.at(index).meaning, statement.kind) {
            (Meaning::Symbol(symbol), _) => symbol,
            (_, StatementKind::Declaration) => return self.check_references(statement.text),
            _ => return Err(Fault::malformed(statement.offset, "an intrinsic cannot have a body")),
        };
        let mut text = statement.text;
        let prototype = Prototype::parse(&mut text, &mut self.types, &self.context)?;
        let signature = abi::signature(&prototype, &self.types);
        let Prototype { linkage, attributes, parameters, .. } = prototype;
        let (signature, is_defined) = match statement.kind {
            StatementKind::Definition { line } if !linkage.is_advisory => {
                self.bodies.push(Body {
                    name: statement.name.clone(),
                    symbol,
                    line,
                    text: statement.text,
                });
                self.unmet |= attributes.unmet;
                if attributes.protection != Protection::None {
                    body::declare_protector(&mut self.module.symbols);
                }
                (Some(signature?), true)
            }
            kind => {
                if kind == StatementKind::Declaration {
                    text.expect_end()?;
                }
                // A type that we lack is an error only where the function is called.
                (signature.ok().filter(|_| !attributes.has_no_prototype), false)
            }
        };
        let global = self.context.globals.at(index);
        global.never_unwinds = attributes.never_unwinds;
        global.returns_twice = attributes.returns_twice;
        let declared = parameters.iter().map(|formal| globals::Declared {
            ty: formal.ty,
            attributes: formal.attributes,
            access: formal.attributes.access(&attributes),
        });
        global.formals = declared.collect();
        let string = |raw: &[u8]| String::from_utf8_lossy(&unescape(raw)).into_owned();
        let function = FunctionSymbol {
            signature,
            is_defined,
            import_module: attributes.import_module.map(string),
            import_name: attributes.import_name.map(string),
            export_name: attributes.export_name.map(string),
        };
        self.define(symbol, linkage, Definition::Function(function), statement.offset)
    }

    /// An intrinsic's calls say all that we need, but its declaration may show a truncated file.
    fn check_references(&self, mut text: Cursor<'a>) -> Result<()> {
        while !text.is_at_end() {
            if text.peek() == b'#' {
                FunctionAttributes::default().parse_one(&mut text, &self.context.groups)?;
            } else {
                text.skip()?;
            }
        }
        Ok(())
    }

    fn variable(&mut self, index: usize, statement: &Statement<'a>) -> Result<()> {
        let mut text = statement.text;
        let linkage = Linkage::parse(&mut text)?;
        let keyword = text;
        match (text.word(), self.context.globals.at(index).meaning) {
            (b"global", Meaning::Symbol(symbol)) => self.data(symbol, linkage, text, false),
            (b"constant", Meaning::Symbol(symbol)) => self.data(symbol, linkage, text, true),
            (b"global" | b"constant", _) => self.reserved_list(&statement.name, text),
            (b"alias", Meaning::Symbol(symbol)) => self.alias(symbol, linkage, text),
            (b"ifunc", _) => Err(keyword.unsupported("`ifunc`")),
            _ => Err(keyword.expected("`global`, `constant` or `alias`")),
        }
    }

    fn data(
        &mut self,
        symbol: Symbol,
        mut linkage: Linkage,
        mut text: Cursor<'a>,
        is_constant: bool,
    ) -> Result<()> {
        let start = text.offset();
        let ty = self.types.parse(&mut text)?;
        linkage.align = self.types.layout(ty).map(|layout| layout.align);
        let mut data =
            Data { is_constant, is_mergeable: linkage.has_no_identity, ..Data::default() };
        if !linkage.is_external {
            data.size = self.types.sized(ty, start)?.size;
            if data.size > limits::DATA_BYTES {
                return Err(Fault::limit(start, "a variable of 4 GiB or more"));
            }
            let (offset, allowance) = (text.offset(), self.data_allowance);
            let value = constant::parse(&mut text, &mut self.types, &self.context.globals, ty)?;
            Initialiser { data: &mut data, symbol, types: &self.types, allowance, offset }
                .write(&value, ty, 0)?;
            self.data_allowance -= data.bytes.len() as u64;
        }
        while !text.is_at_end() {
            if text.eat(b',') && text.peek() == b'!' {
                if let (b"dbg", node) = self.context.metadata.attachment(&mut text)? {
                    data.holds.extend(self.context.metadata.global_part(node)?);
                }
            } else if !linkage.parse_placement(&mut text)?
                && !FunctionAttributes::default().parse_one(&mut text, &self.context.groups)?
            {
                return Err(text.expected("a property of a variable"));
            }
        }
        let is_defined = !linkage.is_external
            && !linkage.is_advisory
            && linkage.section.as_deref() != Some("llvm.metadata");
        self.define(symbol, linkage, Definition::Data(is_defined.then_some(data)), start)
    }

    fn alias(&mut self, symbol: Symbol, linkage: Linkage, mut text: Cursor<'a>) -> Result<()> {
        self.types.parse(&mut text)?;
        text.expect(b',')?;
        let start = text.offset();
        match constant::parse_address(&mut text, &mut self.types, &self.context.globals)? {
            Constant::Address { symbol: target, offset: offset @ 0.. } => {
                self.aliases.push((symbol, start));
                let definition = Definition::Alias { target, offset: offset as u64 };
                text.expect_end().and_then(|()| self.define(symbol, linkage, definition, start))
            }
            _ => Err(Fault::unsupported(start, "an alias of anything but a place in a symbol")),
        }
    }

    /// Reads a variable such as `llvm.used`, which instructs the back end.
    fn reserved_list(&mut self, name: &Name, mut text: Cursor<'a>) -> Result<()> {
        let start = text.offset();
        let (_, list) = constant::parse_typed(&mut text, &mut self.types, &self.context.globals)?;
        let (Name::Text(name), Constant::Parts(entries)) = (name, list) else { return Ok(()) };
        for entry in &entries {
            match (&**name, entry) {
                (b"llvm.used", &Constant::Address { symbol, .. }) => {
                    self.module.symbols[symbol].is_retained = true;
                }
                (b"llvm.global_ctors", _) => self.module.constructors.extend(hook(entry, start)?),
                (b"llvm.global_dtors", _) => self.module.destructors.extend(hook(entry, start)?),
                _ => {}
            }
        }
        Ok(())
    }

    fn define(
        &mut self,
        symbol: Symbol,
        linkage: Linkage,
        definition: Definition,
        offset: usize,
    ) -> Result<()> {
        let entry = &mut self.module.symbols[symbol];
        // Two names in the IR are one symbol if they differ only by LLVM's mark against mangling.
        match (is_defined(&entry.definition), is_defined(&definition)) {
            (true, true) => return Err(Fault::malformed(offset, "this symbol is defined twice")),
            (true, false) => return Ok(()),
            (false, _) => {}
        }
        let comdat = linkage.comdat.filter(|_| is_defined(&definition));
        let comdat = comdat.map(|name| if name.is_empty() { entry.name.clone() } else { name });
        *entry = SymbolData {
            definition,
            binding: linkage.binding,
            visibility: linkage.visibility,
            is_near: linkage.is_near,
            thread_local: linkage.thread_local,
            align: linkage.align.unwrap_or_default(),
            section: linkage.section,
            comdat: comdat.filter(|name| !self.kept_comdats.contains(name)),
            ..std::mem::take(entry)
        };
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.resolve_aliases()?;
        self.unmet |= directives::check_flags(&self.context.metadata.index)?;
        if self.module.architecture == Architecture::Wasm32 {
            directives::add_custom_sections(&self.context.metadata.index, &mut self.module)?;
            directives::run_initialiser_arrays(&mut self.module);
        }
        let intrinsics = self.context.globals.iter().filter_map(|global| match global.meaning {
            Meaning::Intrinsic(intrinsic) => Some(intrinsic),
            _ => None,
        });
        let intrinsics: Vec<_> = intrinsics.collect();
        body::declare_wasm_runtime(&intrinsics, &mut self.module);
        body::declare_library(&intrinsics, &mut self.module.symbols);
        if self.module.architecture == Architecture::Aarch64 {
            self.module.symbols.intern(body::WIDE_EXCHANGE);
        }
        declare_routines(&mut self.module.symbols);
        Ok(())
    }

    /// Makes each alias name a definition directly.
    fn resolve_aliases(&mut self) -> Result<()> {
        let (aliases, symbols) = (&mut self.aliases, &mut self.module.symbols);
        aliases.sort_unstable();
        let aliased = |index: usize| match symbols[aliases[index].0].definition {
            Definition::Alias { target, .. } => {
                aliases.binary_search_by_key(&target, |&(alias, _)| alias).ok().into_iter()
            }
            _ => None.into_iter(),
        };
        let order = graph::postorder(aliases.len(), aliased)
            .map_err(|index| Fault::malformed(aliases[index].1, "this alias leads to itself"))?;
        for (alias, at) in order.into_iter().map(|index| aliases[index]) {
            let Definition::Alias { target, offset } = symbols[alias].definition else { continue };
            match symbols[target].definition {
                Definition::Alias { target, offset: further } => {
                    let offset = offset.saturating_add(further);
                    symbols[alias].definition = Definition::Alias { target, offset };
                }
                ref definition if is_defined(definition) => {}
                _ => return Err(Fault::malformed(at, "an alias must name a definition")),
            }
        }
        Ok(())
    }
}

fn is_defined(definition: &Definition) -> bool {
    match definition {
        Definition::Function(function) => function.is_defined,
        Definition::Data(data) => data.is_some(),
        Definition::Alias { .. } => true,
        Definition::Tag => false,
    }
}

/// An entry `{ priority, function, data }` of the constructors or destructors.
fn hook(entry: &Constant, offset: usize) -> Result<Option<Hook>> {
    let fields = if let Constant::Parts(fields) = entry { &fields[..] } else { &[] };
    match fields {
        [] | [_, Constant::Zero, ..] => Ok(None),
        [priority, Constant::Address { symbol, offset: 0 }, data @ ..] => {
            let associated = match data {
                [Constant::Address { symbol, .. }] => Some(*symbol),
                _ => None,
            };
            let priority = priority.as_bits().and_then(|bits| bits.try_into().ok());
            Ok(Some(Hook { function: *symbol, priority: priority.unwrap_or(u16::MAX), associated }))
        }
        _ => Err(Fault::malformed(offset, "a constructor or destructor must be a function")),
    }
}
