//! `varloc report`: how much of their scopes a file's variables have a location in.

mod html;
mod json;
mod lanes;
mod text;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

pub use varloc_binary::Error;
use varloc_binary::{Binary, SourceFile};

use crate::names::{Name, Pattern, nearest};
use crate::terminal::{printable, source};
use crate::variables::{self, DebugInfo};

/// The coverage of one file: in total, by function and by variable.
pub struct Report {
    /// What to call the file.
    name: String,
    figures: Figures,
    /// The figure of `llvm-dwarfdump --statistics`, in per cent.
    llvm_coverage: Option<f64>,
    /// In the file's order.
    functions: Vec<Function>,
    baseline: Option<Box<Report>>,
}

struct Function {
    name: String,
    linkage_name: Option<String>,
    file: Option<Arc<SourceFile>>,
    line: Option<u64>,
    code_bytes: u64,
    figures: Figures,
    /// In the order of their scopes.
    variables: Vec<Variable>,
}

/// A name that fits none of a report's functions.
#[derive(Debug, thiserror::Error)]
#[error("no function called `{name}` has code and variables here{advice}")]
pub struct NoSuchFunction {
    name: String,
    advice: String,
}

/// A variable of the source, with all its inlined copies in one function.
struct Variable {
    name: String,
    inlined_from: Option<String>,
    line: Option<u64>,
    is_parameter: bool,
    figures: Figures,
    lane: lanes::Lane,
}

/// A coverage, and the same thing's in the baseline if that has it.
#[derive(Clone, Copy, Default)]
struct Figures {
    own: Coverage,
    baseline: Option<Coverage>,
}

/// Bytes of code, counted once for each variable.
#[derive(Clone, Copy, Default)]
struct Coverage {
    scope_bytes: u64,
    covered_bytes: f64,
}

impl Report {
    /// Measures a wasm or ELF file, which the report will call `name`.
    pub fn new(name: &str, file: &[u8]) -> Result<Self, Error> {
        let binary = Binary::new(file)?;
        let debug_info = DebugInfo::read(&binary)?;
        let functions = debug_info.functions.iter().filter(|it| !it.variables.is_empty());
        let functions: Vec<_> = functions.map(Function::new).collect();
        if functions.is_empty() {
            return Err(Error::Unsupported("its DWARF has no local variables: build it with -g"));
        }
        Ok(Report {
            name: name.into(),
            figures: Figures::sum(functions.iter().map(|function| function.figures)),
            llvm_coverage: debug_info.llvm_share.map(|share| 100.0 * share),
            functions,
            baseline: None,
        })
    }

    /// Leaves only the functions that one of `names` fits, and makes the totals theirs.
    pub fn keep_only(&mut self, names: &[String]) -> Result<(), NoSuchFunction> {
        let mut is_kept = vec![false; self.functions.len()];
        for name in names {
            let pattern = Pattern::new(name);
            let fits: Vec<_> = self.functions.iter().map(|it| pattern.fit(it.names())).collect();
            let Some(&best) = fits.iter().flatten().min() else {
                let advice = nearest(name, self.functions.iter().map(|it| it.names().readable()));
                return Err(NoSuchFunction { name: printable(name).into(), advice });
            };
            is_kept.iter_mut().zip(fits).for_each(|(is_kept, fit)| *is_kept |= fit == Some(best));
        }
        let mut is_kept = is_kept.into_iter();
        self.functions.retain(|_| is_kept.next() == Some(true));
        self.figures = Figures::sum(self.functions.iter().map(|function| function.figures));
        self.llvm_coverage = None;
        Ok(())
    }

    /// Sets each function and variable beside the one of its name in another build.
    pub fn compare_with(&mut self, baseline: Report) {
        self.figures.baseline = Some(baseline.figures.own);
        for (new, old) in pairs(&mut self.functions, &baseline.functions, Function::identity) {
            new.figures.baseline = Some(old.figures.own);
            for (new, old) in pairs(&mut new.variables, &old.variables, Variable::identity) {
                new.figures.baseline = Some(old.figures.own);
            }
        }
        self.baseline = Some(baseline.into());
    }

    fn worst_functions(&self) -> Vec<&Function> {
        worst_first(&self.functions, |function| function.figures)
    }

    fn worst_variables(&self) -> Vec<(&Function, &Variable)> {
        let variables = self.functions.iter().flat_map(|function| {
            function.variables.iter().map(move |variable| (function, variable))
        });
        worst_first(variables, |(_, variable)| variable.figures)
    }

    fn variable_count(&self) -> u64 {
        self.functions.iter().map(|function| function.variables.len() as u64).sum()
    }
}

impl Function {
    fn new(function: &variables::Function<'_>) -> Self {
        let (mut copies, mut numbers) =
            (Vec::<Vec<&variables::Variable<'_>>>::new(), HashMap::new());
        for (index, variable) in function.variables.iter().enumerate() {
            // Only an inlined variable has copies. Others of one name and line come from macros.
            let key =
                variable.inlined_from.as_ref().map(|from| (from, &variable.name, variable.line));
            let number = *numbers.entry(key.ok_or(index)).or_insert(copies.len());
            copies.resize_with(copies.len().max(number + 1), Vec::new);
            copies[number].push(variable);
        }
        let ruler = lanes::Ruler::new(&function.ranges);
        let variables: Vec<_> = copies.iter().map(|copies| Variable::new(copies, &ruler)).collect();
        Function {
            name: function.name.clone(),
            linkage_name: function.linkage_name.clone(),
            file: function.file.clone(),
            line: function.line,
            code_bytes: variables::length(&function.ranges),
            figures: Figures::sum(variables.iter().map(|variable| variable.figures)),
            variables,
        }
    }

    fn names(&self) -> Name<'_> {
        Name { path: &self.name, linkage: self.linkage_name.as_deref() }
    }

    /// What stays the same from one build to the next: not its line, nor the folder of its file.
    fn identity(&self) -> (String, Option<String>) {
        let file = self.file.as_ref().map(|file| file.name());
        // A mangled name tells C++'s overloads apart, but Rust's holds a hash of the build.
        let is_stable = |_: &&String| !file.is_some_and(|file| file.ends_with(".rs"));
        let name = self.linkage_name.as_ref().filter(is_stable).unwrap_or(&self.name);
        (name.clone(), file.map(String::from))
    }

    fn source(&self) -> String {
        source(self.file.as_deref(), self.line)
    }
}

impl Variable {
    fn new(copies: &[&variables::Variable<'_>], ruler: &lanes::Ruler<'_>) -> Self {
        let figures = copies.iter().map(|copy| Figures {
            own: Coverage { scope_bytes: copy.scope_bytes(), covered_bytes: copy.covered_bytes() },
            baseline: None,
        });
        Variable {
            name: copies[0].name.clone(),
            inlined_from: copies[0].inlined_from.as_deref().map(String::from),
            line: copies[0].line,
            is_parameter: copies[0].is_parameter,
            figures: Figures::sum(figures),
            lane: ruler.lane(copies),
        }
    }

    fn identity(&self) -> (String, Option<String>) {
        (self.name.clone(), self.inlined_from.clone())
    }
}

impl Figures {
    fn sum(parts: impl Iterator<Item = Figures>) -> Self {
        let own = parts.fold(Coverage::default(), |sum, Figures { own, .. }| Coverage {
            scope_bytes: sum.scope_bytes.saturating_add(own.scope_bytes),
            covered_bytes: sum.covered_bytes + own.covered_bytes,
        });
        Figures { own, baseline: None }
    }

    /// The points gained on the baseline.
    fn change(self) -> Option<f64> {
        Some(self.own.percent() - self.baseline?.percent())
    }

    /// The bytes that are missing here, but would be covered at the baseline's rate.
    fn lost_bytes(self) -> f64 {
        self.change().map_or(0.0, |change| (0.0 - change) / 100.0 * self.own.scope_bytes as f64)
    }
}

impl Coverage {
    fn percent(self) -> f64 {
        100.0 * self.covered_bytes / self.scope_bytes as f64
    }

    fn missing_bytes(self) -> u64 {
        (self.scope_bytes as f64 - self.covered_bytes).round() as u64
    }
}

/// Sorts by the bytes lost since the baseline, and then by the bytes that are missing.
fn worst_first<T>(items: impl IntoIterator<Item = T>, figures: impl Fn(&T) -> Figures) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_by(|a, b| {
        let (a, b) = (figures(a), figures(b));
        let by_missing = b.own.missing_bytes().cmp(&a.own.missing_bytes());
        b.lost_bytes().total_cmp(&a.lost_bytes()).then(by_missing)
    });
    items
}

/// Pairs the items of one identity. Where several share one, they pair in order.
fn pairs<'n, 'o, T, K: Eq + Hash>(
    new: &'n mut [T],
    old: &'o [T],
    identity: fn(&T) -> K,
) -> impl Iterator<Item = (&'n mut T, &'o T)> {
    let mut waiting = HashMap::<K, Vec<&T>>::new();
    old.iter().rev().for_each(|item| waiting.entry(identity(item)).or_default().push(item));
    new.iter_mut().filter_map(move |item| {
        let partner = waiting.get_mut(&identity(item))?.pop()?;
        Some((item, partner))
    })
}
