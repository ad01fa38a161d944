//! From encoded functions to the output, through assembly text where that is needed.
//!
//! A function's branches, lines and locations count on the size of each statement of its inline
//! assembly, which only the assembler knows. So the encoder leaves room for a guess. The object is
//! printed with each statement in its room, and the assembler reports the sizes that it found. If
//! they are those that were counted on, its object is the result. If not, the functions at fault are
//! encoded again with those sizes.

use cranelift_entity::EntityRef;
use rayon::prelude::*;
use varloc_assembly::{Listing, Origin, Reader};
use varloc_mir::ir::{Assembly, Module, Symbol};
use varloc_mir::output::Statement;
use varloc_mir::pass::Context;
use varloc_mir::pipeline::{Backend, Body};

use crate::{
    Assembled, Assembler, AssemblerInput, Emit, Error, ErrorKind, Message, Options, Target,
};

/// The most runs of the assembler. A second mends wrong guesses. More are needed only if that
/// lengthens a branch, and so changes the padding of an alignment directive.
const MOST_RUNS: usize = 4;

/// The largest statement, in bytes.
const MOST_BYTES: u32 = 128 << 20;

/// A function's code, and what it takes to make that again.
pub(crate) struct Encoded<T: Backend> {
    pub code: varloc_emit::Function,
    pub statements: Vec<Statement>,
    /// Its MIR, if it has statements to measure.
    pub source: Option<Body<T>>,
    /// The line of the input that it starts on.
    pub line: u32,
    /// Whether tracking gave up on some of its variables.
    pub is_partial: bool,
    /// Its line in the report on stack usage, if one is wanted.
    pub stack_usage: Option<String>,
}

impl<T: Backend> Encoded<T> {
    pub fn symbol(&self) -> Symbol {
        Symbol::new(self.code.symbol.index())
    }
}

pub(crate) struct Output<'a, T: Backend> {
    pub context: &'a Context<'a>,
    pub options: &'a Options,
    pub encode: &'a (dyn Fn(Body<T>) -> Result<Encoded<T>, Error> + Sync),
    /// Gives the emitter's module that has these functions.
    pub gather: &'a dyn Fn(Vec<varloc_emit::Function>) -> Result<varloc_emit::Module, Error>,
    pub write: &'a dyn Fn(varloc_emit::Module) -> Result<Vec<u8>, Error>,
}

impl<T: Backend> Output<'_, T> {
    pub fn finish(
        &self,
        mut functions: Vec<Encoded<T>>,
        log: &mut dyn FnMut(Message<'_>),
    ) -> Result<Vec<u8>, Error> {
        let module = self.context.module;
        let first =
            statements(&functions).into_iter().find(|statement| statement.has_code).cloned();
        let has_assembly =
            first.is_some() || !Assembly::statements(&module.directives.assembly).is_empty();
        let refuse = |reason: &str| {
            let error = Error::new(ErrorKind::Unsupported, format!("assembly, {reason}"));
            first.iter().fold(error, |error, statement| error.in_statement(module, statement))
        };
        match (&self.options.emit, &self.options.assembler) {
            (Emit::Assembly, assembler) => {
                if let Some(assembler) = assembler.as_ref().filter(|_| first.is_some()) {
                    self.settle(&mut functions, assembler, log, &refuse)?;
                }
                Ok(self.print(&functions, Reader::Person)?.text.into_bytes())
            }
            _ if !has_assembly => {
                (self.write)((self.gather)(functions.into_iter().map(|it| it.code).collect())?)
            }
            (Emit::Module, _) => Err(refuse("in a finished module: write an object and link it")),
            (_, Some(assembler)) => self.settle(&mut functions, assembler, log, &refuse),
            (_, None) => Err(refuse("without `Options::assembler`")),
        }
    }

    /// Encodes `functions` until they count on the right sizes, and gives the assembler's object.
    fn settle(
        &self,
        functions: &mut [Encoded<T>],
        assembler: &Assembler,
        log: &mut dyn FnMut(Message<'_>),
        refuse: &dyn Fn(&str) -> Error,
    ) -> Result<Vec<u8>, Error> {
        let module = self.context.module;
        for _ in 0..MOST_RUNS {
            let listing = self.print(functions, Reader::Assembler)?;
            let statements = statements(functions);
            self.context.count("runs of the assembler", 1);
            let run = || assemble(assembler, self.options, &listing, module.architecture);
            let Assembled { object, messages } = self
                .context
                .timed("assemble", run)
                .map_err(|cause| refuse(&format!("as {cause}")))?;
            let diagnose =
                |severity| diagnostics(&messages, severity, &listing, module, &statements);
            let Some(mut object) = object else {
                let unexplained =
                    || refuse(&format!("as the assembler failed: {}", messages.trim()));
                return Err(diagnose("error: ").into_iter().next().unwrap_or_else(unexplained));
            };
            let measured =
                varloc_assembly::measure(&mut object, module.target().format, statements.len());
            let sizes = measured.map_err(|cause| refuse(&format!("as {cause}")))?;
            if statements.iter().map(|statement| statement.size).eq(sizes.iter().copied()) {
                diagnose("warning: ")
                    .iter()
                    .for_each(|it| log(Message::Assembler(&it.to_string())));
                return Ok(object);
            }
            self.encode_again(functions, &sizes)?;
        }
        Err(refuse("whose size changes each time that it is measured"))
    }

    /// `sizes` are those of all statements.
    fn encode_again(&self, functions: &mut [Encoded<T>], mut sizes: &[u32]) -> Result<(), Error> {
        let (module, encode, mut stale) = (self.context.module, self.encode, Vec::new());
        for function in functions {
            let own = sizes.split_off(..function.statements.len()).expect("each has a size");
            let measured = || function.statements.iter().zip(own.iter().copied());
            if let Some((statement, _)) = measured().find(|&(_, size)| size > MOST_BYTES) {
                let error = Error::new(ErrorKind::Limit, "inline assembly of more than 128 MiB");
                return Err(error.in_statement(module, statement));
            }
            if measured().any(|(statement, size)| statement.size != size)
                && let Some(mut source) = function.source.take()
            {
                measured().for_each(|(statement, size)| source.measure(statement, size));
                stale.push((function, source));
            }
        }
        let results = stale.into_par_iter().map(|(function, source)| {
            let (symbol, line) = (function.symbol(), function.line);
            *function = encode(source).map_err(|error| error.in_function(module, symbol, line))?;
            Ok(())
        });
        results.collect::<Vec<_>>().into_iter().collect()
    }

    fn print(&self, functions: &[Encoded<T>], reader: Reader) -> Result<Listing, Error> {
        let output = (self.gather)(functions.iter().map(|it| it.code.clone()).collect())?;
        let object = (self.write)(output.clone())?;
        let (module, statements) = (self.context.module, statements(functions));
        let print = || varloc_assembly::print(&object, module, &output, &statements, reader);
        let listing = self.context.timed("print", print);
        listing.map_err(|error| Error::new(ErrorKind::Unsupported, error.to_string()))
    }
}

fn statements<T: Backend>(functions: &[Encoded<T>]) -> Vec<&Statement> {
    functions.iter().flat_map(|function| &function.statements).collect()
}

fn assemble(
    assembler: &Assembler,
    options: &Options,
    listing: &Listing,
    target: Target,
) -> Result<Assembled, String> {
    let names = listing.features.iter().map(String::as_str);
    // These come from the input, and become arguments of a command.
    let is_name = |name: &&str| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '+')
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "+-._".contains(it))
    };
    if let Some(name) = names.clone().find(|name| !is_name(name)) {
        return Err(format!("`{}` is no processor or feature", name.escape_debug()));
    }
    let (features, processors): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with('+'));
    let processor = processors.first().copied();
    let (text, compression) = (&listing.text, options.compression);
    assembler.run(&AssemblerInput { text, target, processor, features: &features, compression })
}

/// The assembler's messages of one `severity`, each with its place in the source.
fn diagnostics(
    messages: &str,
    severity: &str,
    listing: &Listing,
    module: &Module,
    statements: &[&Statement],
) -> Vec<Error> {
    let lines: Vec<&str> = messages.lines().collect();
    let number = |line: &&str| line.strip_prefix("<stdin>:")?.split(':').next()?.parse().ok();
    let diagnostic = |(index, line): (usize, &&str)| {
        let (_, message) = line.split_once(severity)?;
        let invalid = |text| Error::new(ErrorKind::Invalid, text);
        // For a fault in a macro, a note that follows says where that was used.
        Some(match lines[index..].iter().find_map(number).and_then(|line| listing.origin(line)) {
            Some((Origin::Statement(index), text)) => {
                invalid(format!("inline assembly `{text}`: {message}"))
                    .in_statement(module, statements[index])
            }
            Some((Origin::TopLevel { line }, text)) => {
                invalid(format!("line {line} of the top-level assembly, `{text}`: {message}"))
            }
            None => invalid(format!("assembly: {message}")),
        })
    };
    lines.iter().enumerate().filter_map(diagnostic).collect()
}
