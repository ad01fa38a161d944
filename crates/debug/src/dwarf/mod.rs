//! A program's DWARF, read as a debugger reads it.
//!
//! [`DebugInfo`] is the whole description, loaded at once through `varloc_binary`. [`Evaluator`]
//! reads variables from a stopped machine.

mod arithmetic;
mod evaluate;
mod expression;
mod frames;
mod lines;
mod load;
mod rewritten;
mod types;

use std::ops::Range;

use rustc_hash::FxHashMap;
use varloc_binary::EVERYWHERE;
pub use varloc_binary::EntryId;

pub use self::evaluate::{Evaluator, Failure, Shown};
pub use self::expression::Expression;
pub use self::frames::SourceFrame;
pub use self::lines::Lines;
pub use self::rewritten::require_unspoilt;
pub use self::types::{Scalar, Types};

/// Everything that a program's DWARF says about its functions.
#[derive(Default)]
pub struct DebugInfo {
    /// The functions that have code, sorted by address.
    pub functions: Vec<Function>,
    /// The variables whose locations depend on no frame, wherever they are declared.
    pub statics: Vec<Variable>,
    /// The types of their variables.
    pub types: Types,
    /// The line table.
    pub lines: Lines,
    /// Whether any unit has its entries in another file, which is not read.
    pub has_skeletons: bool,
}

/// A function with code of its own.
pub struct Function {
    /// Its name in the source.
    pub name: String,
    /// The line that defines it.
    pub line: u64,
    /// Its code.
    pub range: Range<u64>,
    /// Its outermost scope.
    pub scope: Scope,
    /// Where its unit starts in `.debug_info`.
    pub unit: usize,
    /// What `DW_OP_fbreg` counts from.
    pub frame_base: Location,
    /// The names that a call site may know it by. The last is the DWARF's own.
    symbols: Vec<String>,
    /// By return address.
    call_sites: FxHashMap<u64, CallSite>,
}

/// A function's body, a lexical block or an inlined call.
#[derive(Default)]
pub struct Scope {
    /// Its entry.
    pub id: EntryId,
    /// The call that this scope stands for, if it is one.
    pub inlined: Option<InlinedCall>,
    /// The parameters and variables that it declares.
    pub variables: Vec<Variable>,
    /// The scopes inside it.
    pub children: Vec<Scope>,
    ranges: Vec<Range<u64>>,
}

/// A call whose callee was inlined.
pub struct InlinedCall {
    /// The callee's name.
    pub name: String,
    /// Its linkage name, or else its name.
    pub symbol: String,
    /// The line that defines the callee.
    pub defined_at: u64,
    /// The file of the call.
    pub file: String,
    /// The line of the call.
    pub line: u64,
    /// The column of the call.
    pub column: u64,
}

/// A parameter or local variable, in one instance of its function.
#[derive(Clone)]
pub struct Variable {
    /// Its entry.
    pub id: EntryId,
    /// Its name.
    pub name: String,
    /// The name of the file that declares it, without any folder.
    pub file: String,
    /// The line that declares it.
    pub line: u64,
    /// Its type.
    pub ty: Option<EntryId>,
    /// Whether other units can name it.
    pub is_external: bool,
    /// Where its value is.
    pub location: Location,
}

/// An expression, or a list that has one for each range of code.
#[derive(Clone, Default)]
pub struct Location(Vec<(Range<u64>, Expression)>);

/// What a caller says about one of its calls.
#[derive(Default)]
struct CallSite {
    /// The symbol of a direct call.
    callee: Option<String>,
    /// Computes the callee's address, for an indirect call.
    target: Option<Expression>,
    /// The location of each argument, and how to compute the value that it had.
    parameters: Vec<(Expression, Expression)>,
}

impl DebugInfo {
    /// The function that holds `pc`.
    pub fn function_at(&self, pc: u64) -> Option<&Function> {
        let after = self.functions.partition_point(|function| function.range.start <= pc);
        self.functions[..after].last().filter(|function| function.range.contains(&pc))
    }

    /// The functions that start in some code.
    pub fn functions_within(&self, code: &Range<u64>) -> &[Function] {
        let before = |address| self.functions.partition_point(|it| it.range.start < address);
        &self.functions[before(code.start)..before(code.end)]
    }
}

impl Function {
    /// Its frame base, and the location of each variable in it.
    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        let variables = self.scope.descendants().flat_map(|scope| &scope.variables);
        variables.map(|variable| &variable.location).chain([&self.frame_base])
    }

    /// Its variables, without those of inlined calls.
    pub fn own_variables(&self) -> impl Iterator<Item = &Variable> {
        let mut pending = vec![&self.scope];
        let scopes = std::iter::from_fn(move || {
            let scope = pending.pop()?;
            pending.extend(scope.children.iter().filter(|child| child.inlined.is_none()));
            Some(scope)
        });
        scopes.flat_map(|scope| &scope.variables)
    }

    fn linkage_name(&self) -> &str {
        self.symbols.last().unwrap_or(&self.name)
    }

    /// The scopes that hold `pc`, outermost first.
    pub fn scopes_at(&self, pc: u64) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(&self.scope), move |scope| {
            scope.children.iter().find(|child| child.ranges.iter().any(|r| r.contains(&pc)))
        })
    }
}

impl Scope {
    /// This scope and all inside it.
    pub fn descendants(&self) -> impl Iterator<Item = &Scope> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|scope| pending.extend(&scope.children)))
    }

    /// Whether one of the scope's ranges starts at `pc`.
    pub fn opens_at(&self, pc: u64) -> bool {
        self.ranges.iter().any(|range| range.start == pc)
    }

    /// The lowest address in the scope.
    pub fn start(&self) -> Option<u64> {
        self.ranges.iter().map(|range| range.start).min()
    }
}

impl Location {
    /// Each expression, with the code in which it holds.
    pub fn entries(&self) -> impl Iterator<Item = (&Range<u64>, &Expression)> {
        self.0.iter().map(|(range, expression)| (range, expression))
    }

    /// The expression, if there is one for the whole program and it needs no frame.
    pub fn fixed(&self) -> Option<&Expression> {
        match &self.0[..] {
            [(range, only)] if *range == EVERYWHERE && !only.needs_frame() => Some(only),
            _ => None,
        }
    }

    /// The expression that holds at `pc`. Like the debuggers, we take the first.
    pub fn at(&self, pc: u64) -> Option<&Expression> {
        self.0.iter().find(|(range, _)| range.contains(&pc)).map(|(_, expression)| expression)
    }
}
