//! Rewrites a module into its twin.

use std::borrow::Cow;
use std::fmt::Write;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::function::Rewriter;
use super::{Symbol, Table, Twin};
use crate::image::Target;
use crate::ir::{Global, Item, Module};

/// Globals are this far apart in the twin, so that a stray pointer seldom lands in a neighbour.
pub const GLOBAL_ALIGNMENT: u64 = 256;

/// Code that works a word at a time looks at an address's low bits, so these are the twin's.
const ALIGNMENT_IN_THE_PROGRAM: u64 = 16;

/// Sizes are passed as pointers, since the IR can write the size of a type only as one.
const RUNTIME_DECLARATIONS: &str = "
@__twin_operands = external global [1024 x i8]
@__twin_junk = external global [256 x i8]
declare i32 @__twin_enter(i32) nounwind
declare void @__twin_leave(i32) nounwind
declare void @__twin_note(i32, i32, i32) nounwind
declare void @__twin_call(i32, i32) nounwind
declare void @__twin_resume(i32, i32) nounwind
declare void @__twin_land(i32, i32) nounwind
declare void @__twin_unwind(i32) nounwind
declare void @__twin_rescan(i32, i32) nounwind
declare void @__twin_store(i32, i32, ptr, ptr) nounwind
declare void @__twin_forget(i32, i32, ptr) nounwind
declare void @__twin_home(i32, i32, ptr, i32, i32) nounwind
declare ptr @__twin_alloca(i32, ptr, i32) nounwind
declare ptr @__twin_save() nounwind
declare void @__twin_restore(ptr) nounwind
";

/// The library functions that a back end may call of its own accord, or expand in place.
const MEMORY_HELPERS: &str =
    "bcmp bzero memchr memcmp memcpy memmove mempcpy memset stpcpy strcmp strcpy strlen strnlen";
/// Likewise, and each also with the suffix `f` or `l`.
const MATHS_HELPERS: &str = "acos asin atan atan2 cbrt ceil copysign cos cosh exp exp10 exp2 fabs \
    floor fma fmax fmin fmod frexp ldexp llrint llround log log10 log2 lrint lround modf \
    nearbyint pow rint round roundeven sin sincos sinh sqrt tan tanh trunc";

/// What a module becomes.
pub struct Rewritten {
    /// The twin's IR.
    pub twin: String,
    /// A table of the module's symbols' addresses.
    table: String,
}

impl Rewritten {
    /// The module itself, with its globals aligned and the table at its end.
    pub fn program(&self, original: &str) -> String {
        with_aligned_globals(original) + &self.table
    }
}

/// A module whose globals have the low bits of their addresses as in a twin.
pub fn with_aligned_globals(module: &str) -> String {
    let line = |line| match str::starts_with(line, '@').then(|| Global::parse(line)).flatten() {
        Some(global) => global.aligned(line, ALIGNMENT_IN_THE_PROGRAM),
        None => Cow::from(line),
    };
    module.lines().map(line).flat_map(|line| [line, "\n".into()]).collect()
}

/// Whether calls of the function with this name (with its `@`) may differ between back ends.
pub fn is_helper(name: &str) -> bool {
    let name = &name[1..];
    let is_maths = |helper| matches!(name.strip_prefix(helper), Some("" | "f" | "l"));
    MEMORY_HELPERS.split(' ').any(|helper| helper == name)
        || MATHS_HELPERS.split(' ').any(is_maths)
        || ["__atomic_", "__sync_", "__aarch64_", "_Unwind_Resume"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

impl Twin {
    /// A twin of no modules yet.
    pub fn new(target: Target) -> Twin {
        Twin {
            target,
            functions: Vec::new(),
            variables: Vec::new(),
            symbols: Vec::new(),
            has_pads: false,
            modules: Vec::new(),
            sites: Vec::new(),
        }
    }

    /// Adds the next module of the program.
    pub fn add(&mut self, text: &str) -> Result<Rewritten> {
        let module = Module::parse(text)?;
        let mut symbols = FxHashMap::default();
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for item in &module.items {
            let Some((name, ty)) = addressable(item) else { continue };
            symbols.insert(name, self.symbols.len());
            let may_be_absent = item.may_be_absent();
            let is_milestone = ty.is_none() && !is_helper(name) && !may_be_absent;
            self.symbols.push(Symbol { name: name[1..].to_owned(), is_milestone });
            let name = if may_be_absent { "null" } else { name };
            starts.push(format!("ptr {name}"));
            ends.push(format!("ptr getelementptr ({}, ptr {name}, i32 1)", ty.unwrap_or("{}")));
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
                    Rewriter::rewrite(self, &module, &symbols, function, &mut twin)?;
                }
                Item::Other(line) => writeln!(twin, "{line}")?,
            }
        }
        let module = self.modules.len();
        let table = Table::Starts.define(module, &starts);
        twin.extend([RUNTIME_DECLARATIONS, &table, &Table::Ends.define(module, &ends)]);
        self.modules.push(starts.len());
        Ok(Rewritten { twin, table })
    }
}

/// The name of a function or object, with the type of an object.
fn addressable<'a>(item: &Item<'a>) -> Option<(&'a str, Option<&'a str>)> {
    let (name, ty) = match item {
        Item::Global(global) if global.ty.is_some() || global.is_alias => (global.name, global.ty),
        Item::Declaration(signature) => (signature.name, None),
        Item::Definition(function) => (function.signature.name, None),
        Item::Global(_) | Item::Other(_) => return None,
    };
    (!name.starts_with("@llvm.")).then_some((name, ty))
}
