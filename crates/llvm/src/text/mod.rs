//! Decodes LLVM IR text into the model.
//!
//! `outline` finds the top-level statements, since any may refer to any other, and `globals` then
//! reads all but the bodies of functions. There is no syntax tree, and no list of tokens.
//!
//! Nearly all IR is as LLVM prints it, so a few functions with `usual` in their names try that
//! spelling first. They report no errors, and pass nothing unless all of it matches. The general
//! code beside each defines what is accepted.
//!
//! A [`Pos`](crate::error::Pos) is an offset in bytes.

mod attributes;
mod body;
mod bytes;
mod constant;
mod cursor;
mod globals;
mod keywords;
mod literal;
mod locate;
mod metadata;
mod outline;
mod parser;
#[cfg(test)]
mod tests;
mod types;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::error::{Error, Fault, Result};
use crate::model::metadata::{Metadata, definition_line, site_line};
use crate::model::{BlockId, Body, ConstantId, Decoder, GlobalId, Module, Name};
use body::{BodyParser, Source};
use bytes::line;
use cursor::{Cursor, unescape};
use globals::ModuleParser;
use parser::{BlockAddress, Names};

/// A file whose bodies are still text.
pub struct Text<'a> {
    file: &'a [u8],
    names: Names<'a>,
    definitions: FxHashMap<GlobalId, Definition<'a>>,
}

struct Definition<'a> {
    source: Source<'a>,
    /// They are found only if a `blockaddress` names one.
    labels: OnceLock<Result<FxHashMap<Name<'static>, BlockId>>>,
}

/// Decodes all of a module but the bodies of its functions.
pub fn decode(file: &[u8]) -> Result<(Module<'_>, Text<'_>), Error> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let locate = |fault, function: Option<&str>| locate::in_file(fault, file, function);
    let (mut parser, statements) = ModuleParser::new(file).map_err(|fault| locate(fault, None))?;
    for statement in &statements {
        parser.global(statement).map_err(|fault| {
            let (metadata, name) = (&parser.names.metadata, &statement.name);
            let fault = fault.with_source_line(|_| {
                let used = || site_line(metadata, locate::first_use(name, file, metadata)?);
                definition_line(metadata, name.text()).or_else(used)
            });
            locate(fault, statement.function_name().as_deref())
        })?;
    }
    let ModuleParser { mut module, names, sources, block_addresses } = parser;
    let definition = |(id, source)| (id, Definition { source, labels: OnceLock::new() });
    let text = Text { file, names, definitions: sources.into_iter().map(definition).collect() };
    let blocks =
        text.find_blocks(&module, &block_addresses).map_err(|fault| locate(fault, None))?;
    for (address, block) in blocks {
        module.tables.constants.set_block(address, block);
    }
    Ok((module, text))
}

impl Text<'_> {
    /// The block that each of the `addresses` names.
    fn find_blocks<'m>(
        &'m self,
        module: &'m Module<'m>,
        addresses: &[BlockAddress],
    ) -> Result<Vec<(ConstantId, BlockId)>> {
        let find = |BlockAddress { constant, function, label, pos }: &BlockAddress| {
            let missing = || {
                Fault::malformed(*pos, format!("the function has no block {}", label.shown('%')))
            };
            let definition = self.definitions.get(function).ok_or_else(missing)?;
            let labels = definition
                .labels
                .get_or_init(|| self.parse_body(module, *function).map(BodyParser::into_labels));
            let block = labels.as_ref().map_err(Fault::clone)?.get(&label.clone().into_owned());
            Ok((*constant, *block.ok_or_else(missing)?))
        };
        addresses.iter().map(find).collect()
    }

    fn parse_body<'m>(&'m self, module: &'m Module<'m>, id: GlobalId) -> Result<BodyParser<'m>> {
        let function = module.globals[id].as_function().expect("only functions have bodies");
        BodyParser::parse(&self.definitions[&id].source, function, &module.tables, &self.names)
    }
}

impl Decoder for Text<'_> {
    fn metadata(&self) -> &dyn Metadata {
        &self.names.metadata
    }

    fn body<'m>(&'m self, module: &'m Module<'m>, function: GlobalId) -> Result<Body<'m>> {
        let parser = self.parse_body(module, function)?;
        let blocks = self.find_blocks(module, &parser.block_addresses)?;
        parser.finish(&blocks)
    }

    fn locate(&self, fault: Fault, function: Option<&str>) -> Error {
        locate::in_file(locate::at_value(fault, self.file, &self.names), self.file, function)
    }
}
