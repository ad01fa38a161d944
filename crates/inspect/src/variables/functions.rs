//! Each function's variables, with the addresses at which they are in scope and have a location.
//!
//! These are the rules that make coverage stricter than LLVM's figure:
//!
//! - a variable that an inlined instance leaves out is listed, with no location;
//! - a location counts only inside its variable's scope, and only once at any address;
//! - pieces count by their size;
//! - a block in an inlined instance that has no located variable is left out, since LLVM gives such a
//!   block no addresses.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use varloc_binary::{Binary, Budget, Result, SourceFile};

use super::entries::{Details, Entry, Tree};
use super::{Expression, Kind, length, overlaps};
use crate::names::Name;

/// The most references that are followed from one entry. The bound only stops a cycle.
const LONGEST_CHAIN: usize = 64;

/// A function that has code.
pub(crate) struct Function<'a> {
    /// With its namespaces and classes.
    pub name: String,
    pub linkage_name: Option<String>,
    pub file: Option<Arc<SourceFile>>,
    pub line: Option<u64>,
    /// Sorted and disjoint, and at least one.
    pub ranges: Vec<Range<u64>>,
    /// Those of a scope come before those of the scopes inside it.
    pub variables: Vec<Variable<'a>>,
    /// Each comes before the calls inside it.
    pub inlined: Vec<InlinedCall<'a>>,
    /// Where its unit starts.
    pub unit: usize,
}

/// A copy of one function inside another.
pub(crate) struct InlinedCall<'a> {
    /// The callee's, with its namespaces and classes.
    pub name: Rc<str>,
    linkage_name: Option<&'a [u8]>,
    /// Where the callee is declared.
    pub file: Option<Arc<SourceFile>>,
    pub line: Option<u64>,
    /// Where the call is.
    pub site: Option<(Arc<SourceFile>, u64)>,
    /// The index of the inlined call that it is inside.
    pub parent: Option<usize>,
    /// Sorted and disjoint.
    pub ranges: Vec<Range<u64>>,
}

/// One copy of a variable: each inlined call has its own.
pub(crate) struct Variable<'a> {
    /// Empty if it has none.
    pub name: String,
    pub line: Option<u64>,
    pub is_parameter: bool,
    /// The inlined function that declares it.
    pub inlined_from: Option<Rc<str>>,
    /// The index of the innermost inlined call that it is inside.
    pub call: Option<usize>,
    /// How many inlined calls it is inside.
    pub inline_depth: usize,
    /// Sorted and disjoint, and at least one.
    pub scope: Vec<Range<u64>>,
    /// Sorted, disjoint and inside `scope`.
    pub locations: Vec<Location<'a>>,
}

/// A run of addresses at which a variable has one location.
pub(crate) struct Location<'a> {
    pub addresses: Range<u64>,
    pub expression: Expression<'a>,
    pub kind: Kind,
    /// How much of the variable is there, up to 1.
    pub share: f64,
}

impl Function<'_> {
    pub fn names(&self) -> Name<'_> {
        Name { path: &self.name, linkage: self.linkage_name.as_deref() }
    }

    /// From its first address to its last.
    pub fn extent(&self) -> Range<u64> {
        self.ranges[0].start..self.ranges[self.ranges.len() - 1].end
    }
}

impl InlinedCall<'_> {
    pub fn names(&self) -> Name<'_> {
        Name { path: &self.name, linkage: self.linkage_name.and_then(|it| str::from_utf8(it).ok()) }
    }
}

impl Variable<'_> {
    pub fn scope_bytes(&self) -> u64 {
        length(&self.scope)
    }

    pub fn covered_bytes(&self) -> f64 {
        let bytes =
            |location: &Location<'_>| (location.addresses.end - location.addresses.start) as f64;
        self.locations.iter().fold(0.0, |sum, location| sum + location.share * bytes(location))
    }
}

/// The function and the inlined call that an entry is in, or that it is.
#[derive(Clone, Default)]
struct Context {
    /// An index into the functions that have code.
    function: Option<usize>,
    /// An index into that function's inlined calls.
    call: Option<usize>,
    inlined_from: Option<Rc<str>>,
    inline_depth: usize,
}

pub(super) fn read<'a>(tree: &Tree<'a>, binary: &Binary<'_>) -> Result<Vec<Function<'a>>> {
    let reader = Reader { tree, budget: binary.budget() };
    let mut functions = Vec::<Function<'a>>::new();
    let mut ancestors = Vec::<(usize, Context)>::new();
    for (index, entry) in tree.entries.iter().enumerate() {
        while ancestors.pop_if(|(ancestor, _)| Some(*ancestor) != entry.parent).is_some() {}
        let mut context = ancestors.last().map(|(_, context)| context.clone()).unwrap_or_default();
        if let Some(scope) = entry.details().filter(|_| entry.is_scope()) {
            if entry.tag == gimli::DW_TAG_subprogram {
                context = Context::default();
                if scope.ranges.first().is_some_and(|first| !binary.is_dropped(first.start)) {
                    context.function = Some(functions.len());
                    functions.push(reader.function(entry, scope)?);
                }
            }
            if let Some(function) = context.function.map(|function| &mut functions[function]) {
                if entry.tag == gimli::DW_TAG_inlined_subroutine {
                    let call = reader.inlined_call(entry, scope, context.call)?;
                    context.call = Some(function.inlined.len());
                    context.inlined_from = Some(call.name.clone());
                    context.inline_depth += 1;
                    function.inlined.push(call);
                }
                function.variables.extend(reader.variables(entry, scope, &context)?);
            }
        }
        ancestors.push((index, context));
    }
    Ok(functions)
}

struct Reader<'t, 'a> {
    tree: &'t Tree<'a>,
    budget: &'t Budget,
}

impl<'t, 'a> Reader<'t, 'a> {
    /// An entry, and then those that it takes its other attributes from.
    fn origins(&self, entry: &'t Entry<'a>) -> impl Iterator<Item = &'t Entry<'a>> {
        let next = |entry: &&Entry<'a>| {
            let details = entry.details()?;
            self.tree.at(details.origin.or(details.specification))
        };
        std::iter::successors(Some(entry), next).take(LONGEST_CHAIN)
    }

    fn inherited<T>(&self, entry: &'t Entry<'a>, get: fn(&Details<'a>) -> Option<T>) -> Option<T> {
        self.origins(entry).find_map(|entry| get(entry.details()?))
    }

    fn text(&self, bytes: &[u8]) -> Result<String> {
        self.budget.spend(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    fn qualified_name(&self, function: &'t Entry<'a>) -> Result<String> {
        let named = self.origins(function).filter(|entry| entry.name.is_some()).last();
        let parent = |entry: &&Entry<'a>| Some(&self.tree.entries[entry.parent?]);
        let mut parts = Vec::new();
        for entry in std::iter::successors(named, parent).take(LONGEST_CHAIN) {
            let qualifies = matches!(
                entry.tag,
                gimli::DW_TAG_namespace
                    | gimli::DW_TAG_class_type
                    | gimli::DW_TAG_structure_type
                    | gimli::DW_TAG_union_type
                    | gimli::DW_TAG_enumeration_type
                    | gimli::DW_TAG_subprogram
                    | gimli::DW_TAG_inlined_subroutine
            );
            if let Some(name) = entry.name.filter(|_| qualifies) {
                parts.insert(0, self.text(name)?);
            }
        }
        Ok(parts.join("::"))
    }

    fn function(&self, entry: &'t Entry<'a>, details: &Details<'a>) -> Result<Function<'a>> {
        let linkage_name = self.inherited(entry, |details| details.linkage_name);
        let file = self.inherited(entry, |details| details.file.clone());
        // A report repeats the path for each function.
        self.budget.spend(file.as_ref().map_or(0, |file| file.path.len()))?;
        Ok(self.budget.keep(Function {
            name: self.qualified_name(entry)?,
            linkage_name: linkage_name.map(|name| self.text(name)).transpose()?,
            file,
            line: self.inherited(entry, |details| details.line),
            ranges: details.ranges.clone(),
            variables: Vec::new(),
            inlined: Vec::new(),
            unit: details.unit,
        })?)
    }

    fn inlined_call(
        &self,
        entry: &'t Entry<'a>,
        details: &Details<'a>,
        parent: Option<usize>,
    ) -> Result<InlinedCall<'a>> {
        Ok(self.budget.keep(InlinedCall {
            name: self.qualified_name(entry)?.into(),
            linkage_name: self.inherited(entry, |details| details.linkage_name),
            file: self.inherited(entry, |details| details.file.clone()),
            line: self.inherited(entry, |details| details.line),
            site: details.call_site.clone(),
            parent,
            ranges: details.ranges.clone(),
        })?)
    }

    /// The variables that count in a scope: its own, and those of its origin that it leaves out.
    fn variables(
        &self,
        entry: &Entry<'a>,
        scope: &Details<'a>,
        context: &Context,
    ) -> Result<Vec<Variable<'a>>> {
        let entries = &self.tree.entries;
        let own = || scope.variables.iter().filter_map(|&index| entries[index].details());
        let is_inlined_block = entry.tag == gimli::DW_TAG_lexical_block && context.inline_depth > 0;
        if scope.ranges.is_empty() || is_inlined_block && own().all(|it| it.locations.is_empty()) {
            return Ok(Vec::new());
        }
        let origin = self.tree.at(scope.origin).and_then(Entry::details);
        let declared = origin.map_or(&[][..], |origin| &origin.variables);
        self.budget.spend(declared.len())?;
        let present: HashSet<usize> = own().filter_map(|variable| variable.origin).collect();
        let absent = declared.iter().filter(|&&it| !present.contains(&self.tree.id_of(it)));
        let absent = absent.take(declared.len().saturating_sub(scope.variables.len()));
        let variable = |&index: &usize| self.variable(&entries[index], &scope.ranges, context);
        let located = |index: &usize| {
            Ok(Variable {
                locations: self.locations(&entries[*index], &scope.ranges)?,
                ..variable(index)?
            })
        };
        scope.variables.iter().map(located).chain(absent.map(variable)).collect()
    }

    fn variable(
        &self,
        entry: &'t Entry<'a>,
        scope: &[Range<u64>],
        context: &Context,
    ) -> Result<Variable<'a>> {
        let name = self.origins(entry).find_map(|entry| entry.name);
        let origin_name = context.inlined_from.as_ref().map_or(0, |name| name.len());
        self.budget.spend(size_of_val(scope) + origin_name)?;
        Ok(self.budget.keep(Variable {
            name: self.text(name.unwrap_or_default())?,
            line: self.inherited(entry, |details| details.line),
            is_parameter: entry.tag == gimli::DW_TAG_formal_parameter,
            inlined_from: context.inlined_from.clone(),
            call: context.call,
            inline_depth: context.inline_depth,
            scope: scope.to_vec(),
            locations: Vec::new(),
        })?)
    }

    fn locations(
        &self,
        variable: &'t Entry<'a>,
        scope: &[Range<u64>],
    ) -> Result<Vec<Location<'a>>> {
        let mut list = variable.details().map_or(Vec::new(), |it| it.locations.clone());
        list.sort_by_key(|(range, _)| range.start);
        let bits = self.byte_size(variable).saturating_mul(8);
        let (mut locations, mut done) = (Vec::new(), 0);
        for (range, expression) in list {
            let summary = expression.summary();
            let Some(kind) = summary.kind else { continue };
            let share = match summary.listed_bits {
                0 => 1.0,
                listed => summary.known_bits as f64 / listed.max(bits) as f64,
            };
            let kind = if share < 1.0 { Kind::Partial } else { kind };
            for addresses in overlaps(range.start.max(done)..range.end, scope) {
                done = addresses.end;
                locations.push(self.budget.keep(Location {
                    addresses,
                    expression,
                    kind,
                    share,
                })?);
            }
        }
        Ok(locations)
    }

    /// The size of a variable where it is stated, and otherwise 0. An array's is not stated.
    fn byte_size(&self, variable: &'t Entry<'a>) -> u64 {
        let next = |entry: &&Entry<'a>| self.tree.at(entry.ty.or_else(|| entry.details()?.origin));
        let mut chain = std::iter::successors(Some(variable), next).take(LONGEST_CHAIN);
        let sized =
            chain.find(|entry| entry.byte_size.is_some() || entry.tag == gimli::DW_TAG_array_type);
        sized.and_then(|entry| entry.byte_size).unwrap_or(0)
    }
}
