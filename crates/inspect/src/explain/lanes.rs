//! Joins each variable's locations, from the DWARF, with the compiler's reasons for its gaps, and
//! gives it a column. Variables whose scopes lie apart share one.
//!
//! A page has room for only so many variables. Those that have lost the most go first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Range;

use varloc_mir::pass::{Cause, Gap, History, Identity};

use crate::terminal::label;
use crate::variables::{Function, Location, Variable, holding};

/// The lanes may take a quarter of the page's width, and each takes two characters.
const WIDTH_PER_COLUMN: usize = 8;
/// How many variables the heading may list, for each column that there is room for.
const VARIABLES_PER_COLUMN: usize = 4;
const NAME_WIDTH: usize = 24;

/// The variables that a page has room for.
pub(super) struct Choice<'a> {
    function: &'a Function<'a>,
    /// Each one's index in the function, and its label. The worst is first.
    variables: Vec<(usize, String)>,
    most_columns: usize,
    left_out: usize,
}

pub(super) struct Lanes<'a> {
    /// Each column's lanes, in order of address.
    pub columns: Vec<Vec<Lane<'a>>>,
    /// The variables that are never given a value or were not tracked, which need no lane.
    pub valueless: Vec<Lane<'a>>,
    /// Those for which no column is free.
    pub crowded_out: Vec<Lane<'a>>,
    /// How many more the question asked for.
    pub left_out: usize,
}

pub(super) struct Lane<'a> {
    pub variable: &'a Variable<'a>,
    /// Its place among the function's variables.
    pub index: usize,
    /// Its name, with a number if an earlier variable has that too.
    pub label: String,
    /// The address of the function, from which the offsets in `gaps` count.
    start: u64,
    /// The reason for any gap, from each offset on. Empty if it was not tracked.
    gaps: Vec<(u32, Gap)>,
    /// The optimiser's passes that took a value from it.
    pub passes: Vec<&'static str>,
}

/// What a debugger finds of a variable that is in scope.
#[derive(Clone, Copy)]
pub(super) enum State<'a> {
    Located(&'a Location<'a>),
    Missing(Gap),
}

impl<'a> Choice<'a> {
    /// Chooses among the variables with these indices, for a page of this `width`.
    pub fn new(function: &'a Function<'a>, wanted: &[usize], width: usize) -> Self {
        let mut namesakes = HashMap::new();
        let labelled = wanted.iter().map(|&index| {
            let name = label(&function.variables[index].name, NAME_WIDTH.min(width / 5));
            match *namesakes.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1) {
                1 => (index, name),
                number => (index, format!("{name}#{number}")),
            }
        });
        let mut variables: Vec<_> = labelled.collect();
        variables.sort_by_cached_key(|&(index, _)| Reverse(lost_bytes(&function.variables[index])));
        let most_columns = width / WIDTH_PER_COLUMN;
        variables.truncate(most_columns * VARIABLES_PER_COLUMN);
        Choice { function, most_columns, left_out: wanted.len() - variables.len(), variables }
    }

    /// What the compiler knows the variables by.
    pub fn identities(&self) -> HashSet<Identity> {
        self.variables.iter().map(|&(index, _)| self.identity(index)).collect()
    }

    fn identity(&self, index: usize) -> Identity {
        let variable = &self.function.variables[index];
        Identity {
            name: variable.name.clone(),
            line: variable.line.unwrap_or(0),
            inline_depth: variable.inline_depth,
            scope_start: variable.scope[0].start - self.function.extent().start,
        }
    }

    /// Lays the variables out, with their `histories` unless tracking gave up.
    pub fn into_lanes(self, histories: Option<Vec<(Identity, History)>>) -> Lanes<'a> {
        let is_tracked = histories.is_some();
        // Variables of one identity have their histories in the order of their entries.
        let mut waiting = HashMap::<Identity, VecDeque<_>>::new();
        for (identity, history) in histories.into_iter().flatten() {
            waiting.entry(identity).or_default().push_back(history);
        }
        let history = |index| Some((index, waiting.get_mut(&self.identity(index))?.pop_front()?));
        let mut histories: HashMap<_, _> =
            (0..self.function.variables.len()).filter_map(history).collect();

        let start = self.function.extent().start;
        let lanes = self.variables.into_iter().map(|(index, label)| {
            let (variable, history) = (&self.function.variables[index], histories.remove(&index));
            // A static variable has one location or none, and needs no tracking.
            let may_be_static = variable.locations.is_empty()
                || variable.covered_bytes() == variable.scope_bytes() as f64;
            debug_assert!(
                history.is_some() || !is_tracked || may_be_static,
                "tracking gave no account of {label}"
            );
            let History { gaps, passes } = history.unwrap_or_default();
            Lane { variable, index, label, start, gaps, passes }
        });
        let (mut valueless, lanes): (Vec<_>, Vec<_>) = lanes.partition(Lane::is_valueless);
        valueless.sort_by_key(|lane| lane.index);
        let (lanes, crowded_out) = admit(lanes, self.most_columns);
        Lanes { columns: into_columns(lanes), valueless, crowded_out, left_out: self.left_out }
    }
}

/// The bytes at which a variable is missing, apart from those before its first location.
fn lost_bytes(variable: &Variable<'_>) -> u64 {
    let first = variable.locations.first().map_or(0, |location| location.addresses.start);
    let due = variable.scope.iter().map(|range| range.end.saturating_sub(range.start.max(first)));
    due.sum::<u64>().saturating_sub(variable.covered_bytes() as u64)
}

/// Takes each lane in turn, unless more than `most` would then lie side by side. Gives the rest too.
fn admit(lanes: Vec<Lane<'_>>, most: usize) -> (Vec<Lane<'_>>, Vec<Lane<'_>>) {
    // Lanes are most crowded where one of them starts.
    let mut crowds: BTreeMap<_, _> = lanes.iter().map(|lane| (lane.extent().start, 0)).collect();
    lanes.into_iter().partition(|lane| {
        let fits = crowds.range(lane.extent()).all(|(_, &crowd)| crowd < most);
        crowds.range_mut(lane.extent()).for_each(|(_, crowd)| *crowd += usize::from(fits));
        fits
    })
}

fn into_columns<'a>(mut lanes: Vec<Lane<'a>>) -> Vec<Vec<Lane<'a>>> {
    lanes.sort_by_key(|lane| (lane.extent().start, lane.index));
    let mut columns = Vec::<Vec<Lane<'a>>>::new();
    for lane in lanes {
        let is_free = |column: &&mut Vec<Lane<'a>>| {
            column.last().is_some_and(|last| last.extent().end <= lane.extent().start)
        };
        match columns.iter_mut().find(is_free) {
            Some(column) => column.push(lane),
            None => columns.push(vec![lane]),
        }
    }
    columns
}

impl<'a> Lanes<'a> {
    /// The length of the longest label.
    pub fn label_width(&self) -> usize {
        let lanes = self.columns.iter().flatten().chain(&self.valueless).chain(&self.crowded_out);
        lanes.map(|lane| lane.label.chars().count()).max().unwrap_or(0)
    }

    /// The lane in a column whose variable is in scope at `address`, with its index there.
    pub fn at(&self, column: usize, address: u64) -> Option<(usize, &Lane<'a>)> {
        let lanes = &self.columns[column];
        let index = lanes.partition_point(|lane| lane.extent().end <= address);
        lanes.get(index).filter(|lane| lane.is_in_scope(address)).map(|lane| (index, lane))
    }
}

impl<'a> Lane<'a> {
    fn extent(&self) -> Range<u64> {
        let scope = &self.variable.scope;
        scope[0].start..scope[scope.len() - 1].end
    }

    fn is_valueless(&self) -> bool {
        self.variable.locations.is_empty()
            && matches!(self.gaps[..], [] | [(_, Gap { cause: Cause::NeverAssigned, .. })])
    }

    pub fn is_in_scope(&self, address: u64) -> bool {
        holding(&self.variable.scope, |range| range, address).is_some()
    }

    pub fn state(&self, address: u64) -> State<'a> {
        if let Some(location) =
            holding(&self.variable.locations, |location| &location.addresses, address)
        {
            return State::Located(location);
        }
        let known = self.gaps.partition_point(|&(offset, _)| self.address(offset) <= address);
        State::Missing(
            self.gaps[..known].last().map_or(Cause::NotYetAssigned.into(), |&(_, gap)| gap),
        )
    }

    /// The address of an offset in a gap.
    pub fn address(&self, offset: u32) -> u64 {
        self.start + u64::from(offset)
    }

    /// The bytes of its scope in which it is missing for each cause, most first.
    pub fn losses(&self) -> Vec<(Cause, u64)> {
        if self.gaps.is_empty() {
            return Vec::new();
        }
        let Variable { scope, locations, .. } = self.variable;
        let ranges = scope.iter().chain(locations.iter().map(|location| &location.addresses));
        let mut edges: Vec<u64> = ranges.flat_map(|range| [range.start, range.end]).collect();
        edges.extend(self.gaps.iter().map(|&(offset, _)| self.address(offset)));
        edges.sort_unstable();
        let mut losses = BTreeMap::new();
        for &[start, end] in edges.array_windows().filter(|[start, end]| start < end) {
            if let (true, State::Missing(gap)) = (self.is_in_scope(start), self.state(start)) {
                *losses.entry(gap.cause).or_insert(0) += end - start;
            }
        }
        let mut losses: Vec<_> = losses.into_iter().collect();
        losses.sort_by_key(|&(_, bytes)| Reverse(bytes));
        losses
    }
}
