//! A function's control flow. A debug record may name a value that isn't defined on every path to
//! it, which the twin can't log.

use rustc_hash::FxHashMap;

use super::{Function, Instruction};

/// Dominators and loops, with blocks numbered in the order of the text.
pub struct Cfg {
    /// `None` for a block that can't be reached.
    postorder: Vec<Option<usize>>,
    dominator: Vec<usize>,
    loop_header: Vec<bool>,
}

impl Cfg {
    /// By the iteration of Cooper, Harvey and Kennedy.
    pub fn new(function: &Function<'_>) -> Cfg {
        let successors = successors(function);
        let count = successors.len();
        let mut cfg = Cfg {
            postorder: vec![None; count],
            dominator: vec![0; count],
            loop_header: vec![false; count],
        };
        let order = cfg.search(&successors);
        let mut reached = vec![false; count];
        reached[0] = true;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in order.iter().rev() {
                for &next in &successors[block] {
                    let before =
                        std::mem::replace(&mut reached[next], true).then(|| cfg.dominator[next]);
                    cfg.dominator[next] = before.map_or(block, |other| cfg.common(block, other));
                    changed |= before != Some(cfg.dominator[next]);
                }
            }
        }
        cfg
    }

    /// Numbers the blocks in postorder, and returns them in it.
    fn search(&mut self, successors: &[Vec<usize>]) -> Vec<usize> {
        let mut order = Vec::new();
        let mut seen = vec![false; successors.len()];
        let mut path = vec![(0, successors[0].iter())];
        seen[0] = true;
        while let Some((block, rest)) = path.last_mut() {
            match rest.next() {
                Some(&next) if seen[next] => {
                    self.loop_header[next] |= self.postorder[next].is_none()
                }
                Some(&next) => {
                    seen[next] = true;
                    path.push((next, successors[next].iter()));
                }
                None => {
                    self.postorder[*block] = Some(order.len());
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order
    }

    fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            if self.postorder[a] < self.postorder[b] {
                a = self.dominator[a];
            } else {
                b = self.dominator[b];
            }
        }
        a
    }

    /// Whether every path to `block` goes through `by`.
    pub fn dominates(&self, by: usize, block: usize) -> bool {
        self.common(by, block) == by
    }

    /// Every cycle has a block for which this holds.
    pub fn is_loop_header(&self, block: usize) -> bool {
        self.loop_header[block]
    }
}

fn successors(function: &Function<'_>) -> Vec<Vec<usize>> {
    let numbers: FxHashMap<&str, usize> =
        function.blocks.iter().enumerate().map(|(number, block)| (block.label, number)).collect();
    let targets = |line: &str| {
        Instruction::parse(line).labels().filter_map(|label| numbers.get(label).copied()).collect()
    };
    function
        .blocks
        .iter()
        .map(|block| block.lines.last().map_or_else(Vec::new, |l| targets(l)))
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::ir::{Item, Module};

    #[test]
    fn an_arm_of_a_diamond_in_a_loop_dominates_only_itself() {
        let text = "define void @f(i1 %c) {\n  br label %top\ntop:\n  br i1 %c, label %arm, label %join\n\
                    arm:\n  br label %join\njoin:\n  br label %top\n}\n";
        let module = Module::parse(text).unwrap();
        let Item::Definition(function) = &module.items[0] else { panic!("not a definition") };
        let cfg = super::Cfg::new(function);
        let dominated = |by| (0..4).filter(|&block| cfg.dominates(by, block)).collect::<Vec<_>>();
        assert_eq!((dominated(1), dominated(2)), (vec![1, 2, 3], vec![2]));
        assert!(cfg.is_loop_header(1) && !cfg.is_loop_header(3));
    }
}
