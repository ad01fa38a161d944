//! Rewrites a module into its twin.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::function::{Rewriter, Symbols};
use super::metadata::Metadata;
use super::model::Source;
use crate::ir::text::words;
use crate::ir::{Global, Item, Module};
use crate::twin::{GLOBAL_ALIGNMENT, Table, is_helper};

/// Sizes are passed as pointers, since the IR can write the size of a type only as one.
const RUNTIME_DECLARATIONS: &str = "
@__twin_junk = external global [256 x i8]
declare ptr @__twin_enter(i32) nounwind
declare void @__twin_leave(ptr) nounwind
declare void @__twin_at(ptr, i32, i32) nounwind
declare ptr @__twin_alloca(ptr, ptr, i32) nounwind
declare void @__twin_lifetime(ptr, ptr, i32) nounwind
declare ptr @__twin_save() nounwind
declare void @__twin_restore(ptr) nounwind
";

impl Source {
    /// Adds the next module of the program, and returns its twin's IR.
    pub fn add(&mut self, text: &str) -> Result<String> {
        let module = Module::parse(text)?;
        let (number, earlier_objects) = (self.modules.len(), self.modules.iter().sum::<usize>());
        let mut metadata = Metadata::new(self, &module);
        let (mut symbols, mut starts, mut ends) = (Symbols::default(), Vec::new(), Vec::new());
        for item in &module.items {
            match item {
                Item::Global(Global { name, ty: Some(ty), descriptions, items, .. })
                    if !item.may_be_absent() =>
                {
                    let object = earlier_objects + starts.len();
                    // The distance between two labels is the compiler's choice.
                    let has_labels = items.iter().any(|item| item.contains("blockaddress("));
                    for description in descriptions.iter().filter(|_| !has_labels) {
                        metadata.add_global(description, object);
                        symbols.variables.insert(name, object);
                    }
                    starts.push(format!("ptr {name}"));
                    ends.push(format!("ptr getelementptr ({ty}, ptr {name}, i32 1)"));
                }
                Item::Declaration(signature) if !is_helper(signature.name) => {
                    symbols.external.insert(signature.name);
                }
                Item::Other(line)
                    if line.starts_with("attributes ") && line.contains(" naked ") =>
                {
                    symbols.naked.extend(words(line).get(1));
                }
                _ => {}
            }
        }

        let mut twin = String::new();
        for item in &module.items {
            match item {
                Item::Global(global) => writeln!(
                    twin,
                    "{}",
                    global.aligned(&global.items.join(", "), GLOBAL_ALIGNMENT)
                )?,
                Item::Declaration(signature) => writeln!(twin, "{}", signature.text)?,
                Item::Definition(function) => {
                    let name = function.signature.name;
                    let rewritten = Rewriter::rewrite(&mut metadata, &symbols, function);
                    twin += &rewritten.with_context(|| format!("in {name}"))?;
                }
                Item::Other(line) => writeln!(twin, "{line}")?,
            }
        }
        twin += RUNTIME_DECLARATIONS;
        twin.extend([Table::Starts.define(number, &starts), Table::Ends.define(number, &ends)]);
        self.modules.push(starts.len());
        Ok(twin)
    }
}
