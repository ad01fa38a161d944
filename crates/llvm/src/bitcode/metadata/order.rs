//! Gives the nodes their ids, in the order in which LLVM would print them.
//!
//! The order of entries in DWARF follows the ids, and must not depend on the encoding. LLVM numbers a
//! node when text first names it, and then all that the node leads to, depth first. Text names the
//! attachments of variables first, then named metadata, then what each function uses.
//!
//! A node that nothing uses gets no id, as it would not be printed.

use super::group::Content;
use super::{Nodes, Owner, layout};
use crate::bitcode::allowance::Allowance;
use crate::bitcode::codes::metadata as code;
use crate::error::Result;
use crate::model::metadata::Kind;

impl Nodes<'_> {
    /// Gives ids to the nodes with these numbers and to all that they lead to, unless they have some.
    pub fn number(
        &mut self,
        owner: Owner,
        roots: impl IntoIterator<Item = u64>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let mut stack = Vec::new();
        for root in roots {
            let mut next = Some(self.find_used(owner, root)?);
            while let Some((owner, index)) = next {
                if self.groups[owner.0].entries[index].kind == Kind::Undefined {
                    self.visit(owner, index, &mut stack, allowance)?;
                }
                next = stack.pop();
            }
        }
        Ok(())
    }

    /// Gives a node its id, and pushes its operands so that the first is on top.
    fn visit(
        &mut self,
        owner: Owner,
        index: usize,
        stack: &mut Vec<(Owner, usize)>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let group = &self.groups[owner.0];
        let mut push = |number: u64| self.find(owner, number).map(|found| stack.push(found));
        let kind = match group.entries[index].content {
            // Lowering makes a copy for each use.
            Content::String(string) => {
                return allowance.spend(group.strings[string as usize].len());
            }
            Content::Value { .. } => return Ok(()),
            Content::Location { scope, inlined_at, .. } => {
                let operands = inlined_at.checked_sub(1).into_iter().chain([scope]);
                operands.map(u64::from).try_for_each(push)?;
                Kind::Site
            }
            Content::Node { code, operands } => {
                let operands = &group.operands[operands.range()];
                match (code.into(), layout::of(code.into())) {
                    (code::TUPLE | code::DISTINCT_TUPLE, _) | (_, None) => {
                        operands
                            .iter()
                            .rev()
                            .filter_map(|it| it.checked_sub(1))
                            .try_for_each(push)?;
                        Kind::Tuple
                    }
                    (_, Some(layout)) => {
                        for slot in layout.slots.iter().rev() {
                            if let (_, layout::Content::Metadata(number)) = slot.read(operands) {
                                push(number)?;
                            }
                        }
                        Kind::of(layout.class, || Ok(operands.get(1).copied().unwrap_or(0)))?
                    }
                }
            }
        };
        let series = &mut self.series[kind.series()];
        let entry = &mut self.groups[owner.0].entries[index];
        (entry.kind, entry.id) = (kind, series.len() as u32);
        series.push(self.starts[owner.0] + index as u32);
        Ok(())
    }
}
