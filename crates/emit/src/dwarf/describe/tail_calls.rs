//! Keeps variables out of the frames that debuggers rebuild for tail calls.
//!
//! Such a frame is looked up at the call's last byte. By then its registers and its memory belong to
//! the callee, so only a location that reads neither is still true.

use varloc_history::Span;

use crate::{FunctionDebug, Location, Origin};

/// The last byte of each of a function's tail calls, in order.
pub(super) struct TailCalls(Vec<u32>);

impl TailCalls {
    pub(super) fn new(debug: &FunctionDebug) -> Self {
        let calls = debug.calls.iter().flatten().filter(|call| call.is_tail);
        let mut bytes: Vec<_> = calls.map(|call| call.end.saturating_sub(1)).collect();
        bytes.sort_unstable();
        TailCalls(bytes)
    }

    /// The parts of a span that are true.
    pub(super) fn cut<'a>(
        &self,
        Span { addresses, pieces }: Span<'a, Location>,
    ) -> impl Iterator<Item = Span<'a, Location>> {
        let position = |address| self.0.partition_point(|&byte| byte < address);
        let mut gaps = &self.0[position(addresses.start)..position(addresses.end)];
        if !gaps.is_empty() && pieces.iter().all(|piece| outlives_frame(&piece.location)) {
            gaps = &[];
        }
        let starts = [addresses.start].into_iter().chain(gaps.iter().map(|byte| byte + 1));
        let ends = gaps.iter().copied().chain([addresses.end]);
        let parts = starts.zip(ends).filter(|(start, end)| start < end);
        parts.map(move |(start, end)| Span { addresses: start..end, pieces })
    }
}

fn outlives_frame(location: &Location) -> bool {
    let mut origins = location.operands.iter().map(|operand| operand.origin);
    origins.all(|it| matches!(it, Origin::Constant(_) | Origin::Symbol(_) | Origin::EntryValue(_)))
}
