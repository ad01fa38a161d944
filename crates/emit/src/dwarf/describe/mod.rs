//! The half of DWARF that needs only one function.

mod lines;
mod scopes;
mod tail_calls;

use std::ops::Range;

use varloc_history::Span;
use varloc_source::{LabelId, ScopeId, TypeId, VariableId};

use self::lines::{effective_rows, lines};
use self::scopes::Regions;
pub(crate) use self::scopes::{ROOT, Region};
use self::tail_calls::TailCalls;
use super::index::Index;
use super::layout::Layout;
use super::location::{self, Lowering};
use super::sections::lines::Sequence;
use super::variants;
use crate::buffer::{Buffer, Mark};
use crate::{Call, Error, FunctionDebug, Location, Options, SymbolId};

/// One function's debug information, ready to be copied into sections.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    /// The number of bytes of instructions.
    pub(crate) size: u32,
    pub(crate) lines: Sequence,
    /// The function, and its blocks and inlined calls that have code.
    pub(crate) regions: Vec<Region>,
    /// Sorted by region and then by variable.
    pub(crate) variables: Vec<((u32, VariableId), Placement)>,
    /// The address of each label. Sorted by region and then by label.
    pub(crate) labels: Vec<((u32, LabelId), u32)>,
    pub(crate) frame_base: Option<Range<Mark>>,
    pub(crate) calls: Option<Vec<CallSite>>,
    /// The entries of all location lists.
    pub(crate) stays: Vec<Stay>,
    pub(crate) expressions: Buffer,
}

/// Where a variable is, throughout its scope.
#[derive(Clone, Debug)]
pub(crate) enum Placement {
    Constant(u128),
    /// An expression with no holes.
    Fixed(Range<Mark>),
    /// These of the function's stays, which may be none.
    List(Range<usize>),
}

/// A run of addresses, and a variable's expression there.
#[derive(Clone, Debug)]
pub(crate) struct Stay {
    pub(crate) addresses: Range<u32>,
    pub(crate) expression: Range<Mark>,
}

/// A call, with the register and the value of each argument that can be described.
#[derive(Clone, Debug)]
pub(crate) struct CallSite {
    pub(crate) end: u32,
    pub(crate) callee: Option<SymbolId>,
    pub(crate) is_tail: bool,
    pub(crate) arguments: Vec<[Range<Mark>; 2]>,
}

impl Description {
    /// `debug` has a function for its subprogram, and rows whose offsets do not decrease.
    pub(crate) fn new(
        index: &Index<'_>,
        options: &Options,
        debug: &FunctionDebug,
        size: u32,
    ) -> Result<Self, Error> {
        let program = index.program;
        let rows = effective_rows(&debug.rows, size);
        let regions = Regions::new(index, debug.subprogram, &rows, size)?;
        let mut this = Description {
            size,
            lines: Sequence::new(options.target, &lines(index, debug.subprogram, &rows), size),
            regions: Vec::new(),
            variables: Vec::with_capacity(debug.variables.len()),
            labels: Vec::new(),
            frame_base: None,
            calls: None,
            stays: Vec::new(),
            expressions: Buffer::default(),
        };
        if let Some(base) = debug.frame_base {
            this.lowering(options).frame_base(base);
            this.frame_base = Some(Mark::default()..this.expressions.mark());
        }
        let tail_calls = TailCalls::new(debug);
        for (number, instance) in (0..).zip(&debug.variables) {
            let variable = &program.variables[instance.id];
            if let Some(region) = regions.find(variable.scope, instance.inlined_at) {
                let scope = &regions.regions[region as usize].ranges;
                let spans = debug.histories.variable(number).flat_map(|span| tail_calls.cut(span));
                let placement = this.place(index, options, variable.ty, scope, spans);
                this.variables.push(((region, instance.id), placement));
            }
        }
        for (number, instance) in (0..).zip(&debug.labels) {
            let region = regions.find(program.labels[instance.id].scope, instance.inlined_at);
            let address = debug.histories.label(number).filter(|&address| address < size);
            if let Some((region, address)) = region.zip(address) {
                this.labels.push(((region, instance.id), address));
            }
        }
        let calls = debug.calls.as_ref();
        this.calls = calls.map(|calls| calls.iter().map(|call| this.call(options, call)).collect());
        this.variables.sort_unstable_by_key(|&(key, _)| key);
        this.labels.sort_unstable();
        this.regions = regions.regions;
        Ok(this)
    }

    pub(crate) fn subprogram(&self) -> ScopeId {
        self.regions[ROOT as usize].scope
    }

    fn lowering<'a>(&'a mut self, options: &'a Options) -> Lowering<'a> {
        Lowering::new(options, self.frame_base.is_some(), &mut self.expressions)
    }

    fn call(&mut self, options: &Options, call: &Call) -> CallSite {
        let arguments = call.arguments.iter().filter_map(|(register, location)| {
            let start = self.expressions.mark();
            self.lowering(options).argument(location)?;
            let middle = self.expressions.mark();
            self.lowering(options).register(*register);
            Some([middle..self.expressions.mark(), start..middle])
        });
        let &Call { end, callee, is_tail, .. } = call;
        CallSite { end, callee, is_tail, arguments: arguments.collect() }
    }

    /// Makes the shortest list that is right at each address of `scope`. No debugger asks about
    /// other addresses, so one stay may run across a gap in the scope.
    fn place<'a>(
        &mut self,
        index: &Index<'_>,
        options: &Options,
        ty: Option<TypeId>,
        scope: &[Range<u32>],
        spans: impl Iterator<Item = Span<'a, Location>>,
    ) -> Placement {
        let layout = Layout { index, target: options.target };
        let first_stay = self.stays.len();
        let mut last_pieces: &[_] = &[];
        let needs_memory = variants::has_gdb(options)
            && index.has_enum_without_decoys
            && variants::may_hold_enum(index, ty, |part| variants::decoys(index, part).is_none());
        for Span { addresses, pieces } in spans {
            if needs_memory && !location::is_in_memory(pieces) {
                continue;
            }
            let Some((previous_end, addresses)) = trim(addresses, scope) else { continue };
            let start = self.expressions.mark();
            if self.lowering(options).variable(layout, ty, pieces).is_none() {
                continue;
            }
            last_pieces = pieces;
            let expression = start..self.expressions.mark();
            if let Some(last) = self.stays[first_stay..].last_mut()
                && last.addresses.end == previous_end
                && self.expressions.slice(last.expression.clone()) == self.expressions.since(start)
            {
                last.addresses.end = addresses.end;
                self.expressions.truncate(start);
            } else {
                self.stays.push(Stay { addresses, expression });
            }
        }

        let whole = scope.first().zip(scope.last()).map(|(first, last)| first.start..last.end);
        if let [only] = &self.stays[first_stay..]
            && Some(&only.addresses) == whole.as_ref()
        {
            // gdb leaves a constant of over 8 bytes out of `info locals`, and lldb leaves a
            // variable whose one expression names a symbol out of `frame variable`.
            let is_small = layout.size(ty).is_none_or(|size| size <= 8);
            // Neither debugger reads a Rust enum right that is given as a constant.
            let is_enum = || variants::may_hold_enum(index, ty, |_| true);
            if let Some(bits) = location::constant(last_pieces).filter(|_| is_small && !is_enum()) {
                return Placement::Constant(bits);
            } else if self.expressions.slice(only.expression.clone()).holes.is_empty() {
                return Placement::Fixed(only.expression.clone());
            }
        }
        Placement::List(first_stay..self.stays.len())
    }
}

/// Cuts off the ends of `addresses` that are outside `scope`. Also gives the end of the last
/// address in the scope before what is left.
fn trim(addresses: Range<u32>, scope: &[Range<u32>]) -> Option<(u32, Range<u32>)> {
    let (before, rest) =
        scope.split_at(scope.partition_point(|range| range.end <= addresses.start));
    let touched = &rest[..rest.partition_point(|range| range.start < addresses.end)];
    let (first, last) = (touched.first()?, touched.last()?);
    let trimmed = addresses.start.max(first.start)..addresses.end.min(last.end);
    let previous = before.last().filter(|_| trimmed.start == first.start);
    Some((previous.map_or(trimmed.start, |range| range.end), trimmed))
}
