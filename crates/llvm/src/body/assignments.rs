//! `#dbg_assign`, whose variables are unavailable until their stores are followed.

use std::ops::Range;

use varloc_mir::analysis::Cfg;
use varloc_mir::generic::{Builder, Function};
use varloc_mir::ir::{Block, Position, RecordKind, Value};
use varloc_source::Program;

use crate::metadata::Reference;
use crate::syntax::attributes::Access;

#[derive(Clone, Copy)]
pub struct Store {
    pub id: u32,
    pub variable_start: Option<(Value, i64)>,
}

#[derive(Default)]
pub struct Evidence {
    pub allocated_at: Option<Position>,
    marks: Vec<(Block, Range<u32>)>,
}

impl Evidence {
    pub fn tag(&mut self, _: Block, _: Position, _: Reference) {}
    pub fn pass(&mut self, _: &Builder, _: Value, _: Access) {}
    pub fn mark(&mut self, block: Block, records: Range<u32>, store: Store) {
        if store.id > 0 && store.variable_start.is_some() {
            self.marks.push((block, records));
        }
    }
}

pub fn lower(function: &mut Function, _: &Cfg, evidence: Evidence, _: &Program) {
    for (block, records) in evidence.marks {
        for index in records {
            let record = function.blocks[block].records.get_mut(index as usize);
            if let Some(RecordKind::Assign(assignment)) = record.map(|record| &mut record.kind) {
                assignment.description = None;
            }
        }
    }
}
