//! Joins each variable's locations, from the DWARF, with the compiler's reasons for its gaps, and
//! gives it a column. Variables whose scopes lie apart share one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use varloc_mir::pass::{Account, Cause, Gap, History, Identity};

use crate::terminal::label;
use crate::variables::{Function, Location, Variable};

const NAME_WIDTH: usize = 24;

pub(super) struct Lanes<'a> {
    /// Each column's lanes, in order of address.
    pub columns: Vec<Vec<Lane<'a>>>,
    /// The variables that are never given a value or were not tracked, which need no lane.
    pub valueless: Vec<Lane<'a>>,
}

pub(super) struct Lane<'a> {
    pub variable: &'a Variable<'a>,
    /// Its name, with a number if an earlier variable has that too.
    pub label: String,
    /// The address of the function, from which the offsets in `gaps` count.
    start: u64,
    /// The reason for any gap, from each offset on. Empty if tracking gave up.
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

impl<'a> Lanes<'a> {
    /// Those of the variables with these `names`, or with none, of all.
    pub fn new(function: &'a Function<'a>, account: Option<Account>, names: &[String]) -> Self {
        let has_account = account.is_some();
        let mut reasons = HashMap::<Identity, VecDeque<_>>::new();
        for (identity, history) in account.into_iter().flat_map(|account| account.variables) {
            reasons.entry(identity).or_default().push_back(history);
        }
        let start = function.extent().start;
        let wanted =
            function.variables.iter().filter(|it| names.is_empty() || names.contains(&it.name));
        let mut namesakes = HashMap::new();
        let lanes = wanted.map(|variable| {
            let identity = Identity {
                name: variable.name.clone(),
                line: variable.line.unwrap_or(0),
                inline_depth: variable.inline_depth,
                scope_start: variable.scope[0].start - start,
            };
            let history = reasons.get_mut(&identity).and_then(VecDeque::pop_front);
            debug_assert!(
                history.is_some() || !has_account,
                "tracking gave no account of {identity:?}"
            );
            let name = label(&variable.name, NAME_WIDTH);
            let label = match *namesakes.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1) {
                1 => name,
                number => format!("{name}#{number}"),
            };
            let History { gaps, passes } = history.unwrap_or_default();
            Lane { variable, label, start, gaps, passes }
        });
        let (valueless, mut lanes): (Vec<_>, Vec<_>) = lanes.partition(Lane::is_valueless);

        lanes.sort_by_key(|lane| lane.extent().start);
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
        Lanes { columns, valueless }
    }

    /// The length of the longest label.
    pub fn label_width(&self) -> usize {
        let lanes = self.columns.iter().flatten().chain(&self.valueless);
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

/// The one of some sorted and disjoint `items` whose addresses include `address`.
fn holding<T>(items: &[T], addresses: fn(&T) -> &Range<u64>, address: u64) -> Option<&T> {
    let item = items.get(items.partition_point(|item| addresses(item).end <= address))?;
    addresses(item).contains(&address).then_some(item)
}
