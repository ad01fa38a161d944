//! Says which inlined call each new slot belongs to, so that calls can share their stack.
//!
//! A variable is in scope only while its own call runs, so it never shows another call's bytes.

use varloc_mir::ir::{Activation, Frame};

/// Numbers the calls of one round of inlining, none of which is inside another.
pub struct Activations {
    /// None if the frame has an earlier round's calls, which may hold any of these.
    next: Option<u32>,
}

impl Activations {
    pub fn new(frame: &Frame) -> Self {
        let is_first = !frame.slots.values().any(|slot| slot.activation.is_inlined());
        Activations { next: is_first.then_some(0) }
    }

    /// The slots from `first` on are those of one call. They are still numbered as in the callee.
    pub fn add(&mut self, frame: &mut Frame, first: usize) {
        let slots = || frame.slots.values().skip(first);
        let Some(inner) = slots().map(|slot| slot.activation.end).max() else { return };
        let call = self.next.and_then(|start| Some(start..start.checked_add(inner.max(1))?));
        for slot in frame.slots.values_mut().skip(first) {
            let Activation { start, end } = slot.activation;
            slot.activation = match &call {
                None => Activation::default(),
                Some(call) if start < end => {
                    Activation { start: call.start + start, end: call.start + end }
                }
                Some(call) => Activation { start: call.start, end: call.end },
            };
        }
        self.next = call.map(|call| call.end);
    }
}
