//! Moves a vector of narrow lanes in whole words, where nothing has been done to the lanes.
//!
//! A load or a bitcast computes both the lanes and the words. Whichever go unused are deleted as
//! dead code.

use rustc_hash::FxHashMap;

use super::bits::regroup;
use crate::generic::{BinaryOp, Builder, Lanes};
use crate::ir::{Type, Value};

/// The lanes and the words of each vector that has both, by its first lane.
#[derive(Default)]
pub struct Words(FxHashMap<Value, (Lanes, Lanes)>);

/// The type and number of the words that `lanes` fill, if those are fewer.
fn words_of(b: &Builder<'_>, lanes: &[Value]) -> Option<(Type, usize)> {
    let lane = b.ty(lanes[0]).bits();
    let total = lane as usize * lanes.len();
    let fits = |word: &Type| word.bits() > lane && total.is_multiple_of(word.bits() as usize);
    let word =
        [Type::I64, Type::I32].into_iter().find(fits).filter(|_| matches!(lane, 8 | 16 | 32))?;
    Some((word, total / word.bits() as usize))
}

impl Words {
    /// Notes the words of `lanes`, which `compute` makes from their type and number.
    pub fn note(
        &mut self,
        b: &mut Builder<'_>,
        lanes: &[Value],
        compute: impl FnOnce(&mut Builder<'_>, Type, usize) -> Lanes,
    ) {
        if let Some((word, count)) = words_of(b, lanes) {
            self.0.insert(lanes[0], (lanes.into(), compute(b, word, count)));
        }
    }

    /// The words of `lanes`, if they were noted, or the lanes are constant or repeat one value.
    pub fn find(&self, b: &mut Builder<'_>, lanes: &[Value]) -> Option<Lanes> {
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
        Some(Lanes::from_elem(b.binary_with(BinaryOp::Mul, widened, ones), count))
    }
}
