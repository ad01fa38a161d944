//! Moves a vector of narrow lanes in whole words, where nothing has been done to the lanes.
//!
//! A load fetches both the lanes and the words, and whichever go unused are deleted as dead code.

use rustc_hash::FxHashMap;
use varloc_mir::generic::{BinaryOp, Builder};
use varloc_mir::ir::{Type, Value};

use super::Scalars;
use super::cast::regroup;

/// The lanes and the words of each loaded vector, by its first lane.
#[derive(Default)]
pub struct Words(FxHashMap<Value, (Scalars, Scalars)>);

/// The type and number of the words that `lanes` fill, if those are fewer.
fn words_of(b: &Builder, lanes: &[Value]) -> Option<(Type, usize)> {
    let lane = b.ty(*lanes.first()?).bits();
    let total = lane as usize * lanes.len();
    let fits = |word: &Type| word.bits() > lane && total.is_multiple_of(word.bits() as usize);
    let word =
        [Type::I64, Type::I32].into_iter().find(fits).filter(|_| matches!(lane, 8 | 16 | 32))?;
    Some((word, total / word.bits() as usize))
}

impl Words {
    /// `load` fetches a word from this many bytes into the vector that gave `lanes`.
    pub fn load(
        &mut self,
        b: &mut Builder,
        lanes: &[Value],
        load: impl Fn(&mut Builder, Type, u64) -> Value,
    ) {
        if let Some((word, count)) = words_of(b, lanes) {
            let offsets = (0..).step_by(word.bytes() as usize).take(count);
            let words = offsets.map(|offset| load(b, word, offset)).collect();
            self.0.insert(lanes[0], (lanes.into(), words));
        }
    }

    /// The words of `lanes`, if they were loaded, are constant, or repeat one value.
    pub fn find(&self, b: &mut Builder, lanes: &[Value]) -> Option<Scalars> {
        let (word, count) = words_of(b, lanes)?;
        if let Some((_, words)) = self.0.get(&lanes[0]).filter(|(own, _)| own[..] == *lanes) {
            return Some(words.clone());
        }
        if lanes.iter().all(|&lane| b.as_constant(lane).is_some()) {
            return Some(regroup(b, lanes, word));
        }
        let lane = b.ty(lanes[0]);
        if lane.bits() >= 32 || lane.is_float() || lanes.iter().any(|&it| it != lanes[0]) {
            return None;
        }
        let ones = u64::MAX / ((1 << lane.bits()) - 1);
        let widened = b.resize(lanes[0], word, false);
        Some(Scalars::from_elem(b.binary_with(BinaryOp::Mul, widened, ones), count))
    }
}
