//! The figure of `llvm-dwarfdump --statistics`: "bytes in parent scope covered by DW_AT_location"
//! over "bytes in parent scope", for all variables.
//!
//! It counts only the variables that have entries, and any location as a whole one. A scope with no
//! code stands for the nearest around it that has some.

use gimli::DW_TAG_subroutine_type;
use varloc_binary::{Budget, EVERYWHERE, Result};

use super::entries::Tree;
use super::{length, overlaps};

pub(super) fn llvm_share(tree: &Tree<'_>, budget: &Budget) -> Result<Option<f64>> {
    // For each entry, the bytes of the scope that it is or is in; none where LLVM does not look.
    let mut scope_bytes = Vec::<Option<u64>>::with_capacity(tree.entries.len());
    let (mut covered, mut total) = (0.0, 0.0);
    for entry in &tree.entries {
        let around = entry.parent.map_or(Some(0), |parent| scope_bytes[parent]);
        let bytes = match entry.details() {
            Some(details) if details.is_declaration && entry.tag != gimli::DW_TAG_member => None,
            Some(details) if details.is_abstract => None,
            Some(scope) if !scope.ranges.is_empty() => around.map(|_| length(&scope.ranges)),
            _ => around.filter(|_| entry.tag != DW_TAG_subroutine_type),
        };
        scope_bytes.push(bytes);

        let variable = entry.details().filter(|_| !entry.is_scope());
        let Some((variable, bytes @ 1..)) = variable.zip(bytes) else { continue };
        total += bytes as f64;
        if variable.locations.iter().any(|(range, _)| *range == EVERYWHERE) {
            covered += bytes as f64;
        } else if let Some(scope) = entry.parent.and_then(|parent| tree.entries[parent].details()) {
            for (range, _) in &variable.locations {
                for common in overlaps(range.clone(), &scope.ranges) {
                    budget.spend(1)?;
                    covered += (common.end - common.start) as f64;
                }
            }
        }
    }
    Ok((total > 0.0).then(|| covered / total))
}
