//! Reads a file of MIR text, and verifies it at the stage that it names.

use std::collections::hash_map::Entry;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use varloc_source::{ScopeId, Site, SiteId, TypeId};

use super::{Backend, Body, Stage, Unit, with_function};
use crate::ErrorKind;
use crate::generic::declare_routines;
use crate::ir::{
    Architecture, Definition, Function, FunctionSymbol, Hook, Module, Signature, Spot, Symbol,
    SymbolData,
};
use crate::legalise::vectors::LOWER_VECTOR_ABI;
use crate::pass::{Context, Options};
use crate::text::{
    Declaration, Field, Kind, Offsets, Parsed, Parser, SyntaxError, Table, Token, VERSION,
};
use crate::verify::{self, Fault};

/// What is wrong with a text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct TextError {
    pub kind: ErrorKind,
    pub message: String,
    /// From 1.
    pub line: u32,
    /// In characters, from 1.
    pub column: u32,
    /// The function that the place is in.
    pub function: Option<String>,
}

impl TextError {
    fn new(text: &str, SyntaxError { offset, message }: SyntaxError) -> Self {
        let before = &text[..offset];
        let line = before.matches('\n').count() as u32 + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() as u32 + 1;
        TextError { kind: ErrorKind::Invalid, message, line, column, function: None }
    }
}

/// A file of MIR text.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    text: &'a str,
    pub architecture: Architecture,
}

impl<'a> Text<'a> {
    /// Whether `bytes` start as MIR text does.
    pub fn is_recognised(bytes: &[u8]) -> bool {
        let lines = without_byte_order_mark(bytes).split(|byte| b"\r\n".contains(byte));
        let mut code =
            lines.map(<[u8]>::trim_ascii).filter(|line| !matches!(line, [] | [b';', ..]));
        code.next().is_some_and(|line| matches!(line, [b'm', b'i', b'r', b' ' | b'\t', ..]))
    }

    /// Reads as far as the target, which must be the `wanted` one if there is one.
    pub fn new(bytes: &'a [u8], wanted: Option<Architecture>) -> Result<Self, TextError> {
        let bytes = without_byte_order_mark(bytes);
        let text = str::from_utf8(bytes).map_err(|error| {
            let (offset, message) = (error.valid_up_to(), "MIR text must be UTF-8".into());
            TextError::new(&String::from_utf8_lossy(bytes), SyntaxError { offset, message })
        })?;
        let mut input = Parser::new(text, Module::new(Architecture::Wasm32), &[]);
        let architecture =
            input.version_and_target(wanted).map_err(|error| TextError::new(text, error))?;
        Ok(Text { text, architecture })
    }

    /// Reads the rest. `T` must be the target for [`architecture`](Self::architecture).
    pub fn parse<T: Backend>(self, options: &Options) -> Result<Unit<T>, TextError> {
        let mut reader = Reader {
            text: self.text,
            input: Parser::new(self.text, Module::new(self.architecture), T::REGISTERS),
            stage: Stage::INPUT,
            bodies: Vec::new(),
            offsets: Offsets::new(),
            declared: FxHashMap::default(),
            line_at: (0, 1),
            function: None,
        };
        let (kind, error) = match reader.read().map(|()| reader.verify(options)) {
            Ok(Ok(())) => {
                let bodies = reader.bodies.into_iter().map(|(body, _)| body).collect();
                return Ok(Unit { module: reader.input.module, stage: reader.stage, bodies });
            }
            Ok(Err(failure)) => failure,
            Err(error) => (ErrorKind::Invalid, error),
        };
        let function = reader.function.map(|at| reader.input.module.symbols[at].name.clone());
        Err(TextError { kind, function, ..TextError::new(self.text, error) })
    }
}

fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

impl Parser<'_> {
    fn version_and_target(&mut self, wanted: Option<Architecture>) -> Parsed<Architecture> {
        if !self.eat("mir") {
            return Err(self.expected(format_args!("`mir {VERSION}`, the first line of MIR text")));
        }
        let version = self.token;
        if !(1..=VERSION).contains(&u32::parse(self)?) {
            let message = format!("this varloc reads MIR up to version {VERSION}: get a newer one");
            return Err(version.error(message));
        }
        self.end_line()?;
        self.expect("target")?;
        let (name, architecture) = (self.token, Field::parse(self)?);
        if wanted.is_some_and(|wanted| wanted != architecture) {
            return Err(name.error("this is not the target that was asked for"));
        }
        self.end_line()?;
        Ok(architecture)
    }

    /// Numbers the symbols and the source's entries, which may be used before they are declared.
    fn survey_module(&mut self) -> Parsed<()> {
        let start = (self.lexer.clone(), self.token);
        let symbol_keywords: Vec<_> =
            SymbolData::blanks().iter().map(SymbolData::keyword).collect();
        let (tables, mut counts) = (Table::by_keyword(), FxHashMap::default());
        while self.token.kind != Kind::End {
            let first = self.advance();
            if symbol_keywords.contains(&first.text) && self.token.kind == Kind::At {
                self.module.symbols.intern(&self.token.symbol_name()?);
            } else if first.kind == Kind::Entity && self.eat("=") {
                let table = tables.get(self.token.text).copied();
                let table = self.accept(table, "a kind of file, type, scope, variable or call")?;
                let count = counts.entry(table).or_insert(0);
                if self.entries.insert(first.text, (table, *count)).is_some() {
                    return Err(first.error(format!("`{}` is declared twice", first.text)));
                }
                *count += 1;
                if table == Table::Sites {
                    self.module.source.sites.push(Site::default());
                }
            }
            while !matches!(self.advance().kind, Kind::LineEnd | Kind::End) {}
        }
        declare_routines(&mut self.module.symbols);
        (self.lexer, self.token) = start;
        Ok(())
    }

    fn hook(&mut self) -> Parsed<Hook> {
        let (function, mut priority, mut associated) = (Symbol::parse(self)?, None, None);
        while self.field("priority", &mut priority)? || self.field("with", &mut associated)? {}
        Ok(Hook { function, priority: priority.unwrap_or(Hook::DEFAULT_PRIORITY), associated })
    }
}

struct Reader<'a, T: Backend> {
    text: &'a str,
    input: Parser<'a>,
    stage: Stage<T>,
    bodies: Vec<(Body<T>, Offsets)>,
    /// Of what is outside functions.
    offsets: Offsets,
    /// The symbols so far, and whether each has a body.
    declared: FxHashMap<Symbol, bool>,
    /// An offset in `text`, and its line.
    line_at: (usize, u32),
    /// The function that an error is in.
    function: Option<Symbol>,
}

impl<T: Backend> Reader<'_, T> {
    fn read(&mut self) -> Parsed<()> {
        let input = &mut self.input;
        input.version_and_target(None)?;
        if input.eat("stage") {
            let index = input.one_of(&Stage::<T>::names())?;
            self.stage = Stage::all().nth(index).expect("each name has its stage");
            input.end_line()?;
        }
        if input.eat("name") {
            input.module.name = input.string()?;
            input.end_line()?;
        }
        if input.token.text == "object" {
            input.module.directives = input.declaration("")?;
            input.end_line()?;
        }
        while input.eat("tbaa") {
            input.alias_type()?;
            input.end_line()?;
        }
        input.survey_module()?;
        while self.input.token.kind != Kind::End {
            self.item()?;
            self.input.end_line()?;
        }
        Ok(())
    }

    fn item(&mut self) -> Parsed<()> {
        let input = &mut self.input;
        let first = input.token;
        match first.text {
            "function" | "data" | "extern" | "alias" | "tag" | "wasm-global" | "wasm-table" => {
                return self.symbol();
            }
            "constructor" | "destructor" => {
                input.advance();
                let hook = input.hook()?;
                self.offsets.push((Spot::Hook(hook.function), first.offset));
                match first.text {
                    "constructor" => input.module.constructors.push(hook),
                    _ => input.module.destructors.push(hook),
                }
            }
            "import" => {
                let import = input.declaration("")?;
                input.module.source.imports.push(import);
            }
            _ => {
                let expected = "`function`, `data`, `extern`, `alias`, `tag`, `wasm-global`, \
                                `wasm-table`, `constructor`, `destructor`, `import` or a `!label`";
                let (_, table, index) = input.entry(expected)?;
                input.expect("=")?;
                input.source_entry(first, table, index)?;
                let spot = match table {
                    Table::Scopes => Spot::Scope(ScopeId::new(index)),
                    Table::Types => Spot::Type(TypeId::new(index)),
                    Table::Sites => Spot::Site(SiteId::new(index)),
                    _ => return Ok(()),
                };
                self.offsets.push((spot, first.offset));
            }
        }
        Ok(())
    }

    fn symbol(&mut self) -> Parsed<()> {
        let input = &mut self.input;
        let mut data: SymbolData = input.blank()?;
        let name = input.token;
        let symbol = Symbol::parse(input)?;
        input.allows_any_vector = !self.stage.has_run(LOWER_VECTOR_ABI);
        input.fields_of(&mut data, "")?;
        input.allows_any_vector = true;
        let signature = match &mut data.definition {
            Definition::Function(function) if input.eat("{") => {
                Some(function.signature.get_or_insert_default().clone())
            }
            Definition::Data(Some(data)) if data.size == 0 => {
                data.size = data.bytes.len() as u64;
                None
            }
            _ => None,
        };
        let known = &mut input.module.symbols[symbol];
        match self.declared.entry(symbol) {
            Entry::Vacant(entry) => {
                entry.insert(signature.is_some());
                *known = SymbolData { name: std::mem::take(&mut known.name), ..data };
                self.offsets.push((Spot::Symbol(symbol), name.offset));
            }
            Entry::Occupied(mut entry) => {
                let bare = FunctionSymbol { signature: signature.clone(), ..Default::default() };
                let bare =
                    SymbolData { definition: Definition::Function(bare), ..Default::default() };
                let is_function = matches!(known.definition, Definition::Function(_));
                if entry.insert(true) || signature.is_none() || !is_function || data != bare {
                    let message = "is declared already; only its body and signature may follow";
                    return Err(name.error(format!("`{}` {message}", name.text)));
                }
            }
        }
        if let (Some(signature), Definition::Function(known)) = (signature, &mut known.definition) {
            known.is_defined = true;
            self.body(name, symbol, signature)?;
        }
        Ok(())
    }

    fn body(&mut self, name: Token<'_>, symbol: Symbol, signature: Signature) -> Parsed<()> {
        let (counted, line) = self.line_at;
        let line = line + self.text[counted..name.offset].matches('\n').count() as u32;
        self.line_at = (name.offset, line);
        self.function = Some(symbol);
        let mut body = match self.stage < Stage::SELECTED {
            true => Body::Generic(Function { line, ..Function::new(symbol, signature) }),
            false => Body::Selected(Function { line, ..Function::new(symbol, signature) }),
        };
        let mut offsets = with_function!(&mut body, function => self.input.body(function))?;
        offsets.push((Spot::Function, name.offset));
        self.bodies.push((body, offsets));
        self.function = None;
        Ok(())
    }

    fn verify(&mut self, options: &Options) -> Result<(), (ErrorKind, SyntaxError)> {
        let locate = |Fault { spot, error }, offsets: &Offsets| {
            let found = offsets.iter().find(|&&(known, _)| known == spot).or(offsets.last());
            let offset = found.map_or(0, |&(_, offset)| offset);
            (error.kind, SyntaxError { offset, message: error.message })
        };
        let context = Context::new(&self.input.module, options);
        verify::module(context.module).map_err(|fault| locate(fault, &self.offsets))?;
        for (body, offsets) in &self.bodies {
            self.function = Some(body.symbol());
            body.check(&context, self.stage).map_err(|fault| locate(fault, offsets))?;
        }
        Ok(())
    }
}
