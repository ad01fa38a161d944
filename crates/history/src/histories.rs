//! The result: closed bindings, combined into each variable's ranges of pieces.

use std::ops::Range;

/// A run of bits within a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    /// The first bit.
    pub offset: u32,
    /// The number of bits, which is not 0.
    pub size: u32,
}

impl Fragment {
    /// The bits of a fragment, or of the whole of any variable.
    #[inline]
    pub(crate) fn bits(fragment: Option<Fragment>) -> Range<u64> {
        fragment.map_or(0..u64::MAX, |Fragment { offset, size }| {
            offset.into()..u64::from(offset) + u64::from(size)
        })
    }
}

/// Where one part of a variable is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece<L> {
    /// The part; none for the whole variable.
    pub fragment: Option<Fragment>,
    /// Its location.
    pub location: L,
}

/// A run of addresses throughout which a variable is in the same places.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span<'a, L> {
    /// The addresses, of which there is at least one.
    pub addresses: Range<u32>,
    /// The known parts: at least one, disjoint, and sorted by offset.
    pub pieces: &'a [Piece<L>],
}

/// A piece of a variable, and the addresses at which it holds.
#[derive(Debug)]
pub(crate) struct Binding<L> {
    pub(crate) variable: u32,
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) piece: Piece<L>,
}

impl<L> Binding<L> {
    /// The `end` of a binding that has not been closed.
    pub(crate) const OPEN: u32 = u32::MAX;

    pub(crate) fn is_open(&self) -> bool {
        self.end == Self::OPEN
    }

    /// Ends the binding at `address`, unless it ended earlier.
    pub(crate) fn close(&mut self, address: u32) {
        self.end = self.end.min(address);
    }
}

/// Where each variable of a function is at each address, and where each label is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histories<L> {
    /// Each variable's part of `spans`.
    variables: Vec<Range<u32>>,
    /// Addresses, and their part of `pieces`.
    spans: Vec<(Range<u32>, Range<u32>)>,
    pieces: Vec<Piece<L>>,
    labels: Vec<Option<u32>>,
}

impl<L> Default for Histories<L> {
    fn default() -> Self {
        Histories { variables: vec![], spans: vec![], pieces: vec![], labels: vec![] }
    }
}

impl<L> Histories<L> {
    /// The spans of a variable, in address order. Two that touch have different pieces.
    pub fn variable(&self, variable: u32) -> impl ExactSizeIterator<Item = Span<'_, L>> + Clone {
        let spans = self.variables.get(variable as usize).map_or(0..0, widen);
        self.spans[spans].iter().map(|(addresses, pieces)| Span {
            addresses: addresses.clone(),
            pieces: &self.pieces[widen(pieces)],
        })
    }

    /// The address of a label, if it was given one.
    pub fn label(&self, label: u32) -> Option<u32> {
        *self.labels.get(label as usize)?
    }

    /// The same histories with other locations, such as full ones in place of compact ones.
    /// Spans that become equal are not joined.
    pub fn map<M>(self, mut convert: impl FnMut(L) -> M) -> Histories<M> {
        let Histories { variables, spans, pieces, labels } = self;
        let convert =
            |Piece { fragment, location }| Piece { fragment, location: convert(location) };
        Histories { variables, spans, pieces: pieces.into_iter().map(convert).collect(), labels }
    }
}

impl<L: Clone + Eq> Histories<L> {
    /// Combines closed `bindings`, which are in the order of their starts.
    pub(crate) fn new(
        bindings: Vec<Binding<L>>,
        variable_count: usize,
        labels: Vec<Option<u32>>,
    ) -> Self {
        // Link each variable's bindings, which keeps their order and takes linear time.
        let mut first = vec![None; variable_count];
        let mut next = vec![None; bindings.len()];
        for (index, binding) in bindings.iter().enumerate().rev() {
            if binding.start < binding.end {
                next[index] = first[binding.variable as usize].replace(index as u32);
            }
        }

        let mut histories = Histories { labels, ..Histories::default() };
        histories.spans.reserve(bindings.len());
        histories.pieces.reserve(bindings.len());
        let mut active = Vec::new();
        for first in first {
            let indices = std::iter::successors(first, |&index| next[index as usize]);
            histories.add_variable(indices.map(|index| &bindings[index as usize]), &mut active);
        }
        histories
    }

    /// Sweeps over one variable's bindings, and makes a span wherever one starts or ends.
    fn add_variable<'a>(
        &mut self,
        bindings: impl Iterator<Item = &'a Binding<L>>,
        active: &mut Vec<&'a Binding<L>>,
    ) {
        let first_span = self.spans.len();
        let mut bindings = bindings.peekable();
        let mut now = 0;
        loop {
            while let Some(binding) = bindings.next_if(|binding| binding.start == now) {
                let fragment = binding.piece.fragment;
                let position = active.partition_point(|other| other.piece.fragment < fragment);
                active.insert(position, binding);
            }
            let ends = active.iter().map(|binding| binding.end);
            let Some(change) = ends.chain(bindings.peek().map(|next| next.start)).min() else {
                break;
            };
            if !active.is_empty() {
                self.add_span(first_span, now..change, active);
            }
            now = change;
            active.retain(|binding| binding.end > now);
        }
        self.variables.push(first_span as u32..self.spans.len() as u32);
    }

    /// Adds a span to the variable whose spans start at `first_span`, or lengthens its last one.
    fn add_span(&mut self, first_span: usize, addresses: Range<u32>, active: &[&Binding<L>]) {
        let pieces = active.iter().map(|binding| &binding.piece);
        if let Some((last, last_pieces)) = self.spans[first_span..].last_mut()
            && last.end == addresses.start
            && pieces.clone().eq(&self.pieces[widen(last_pieces)])
        {
            last.end = addresses.end;
        } else {
            let first_piece = self.pieces.len() as u32;
            self.pieces.extend(pieces.cloned());
            self.spans.push((addresses, first_piece..self.pieces.len() as u32));
        }
    }
}

#[inline]
fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
