//! The sites of one inlined call: a copy of each of the callee's, which says where it was inlined.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use varloc_mir::generic::{Function, Op};
use varloc_mir::ir::{Assignment, BlockData, Record, RecordKind};
use varloc_source::{Instance, Program, Site, SiteId};

use super::callee::Callee;
use crate::pass::Context;

pub enum Sites<'a> {
    /// The call's own copy is `call`. Those of the callee's `sites` follow it, in order.
    Copied { call: SiteId, sites: &'a [SiteId] },
    /// One of the two functions has no debug info, so all the code belongs to the call.
    Hidden(Option<SiteId>),
}

impl<'a> Sites<'a> {
    /// How many sites inlining `callee` adds to a caller with debug info.
    pub fn count(cx: &Context<'_>, callee: &Callee) -> usize {
        callee.function.subprogram.map_or(0, |_| 1 + callee.sites(&cx.module.source).len())
    }

    /// `added` holds the sites from `first` on, and gains the new ones.
    pub fn new(
        cx: &Context<'_>,
        caller: &Function,
        call: Option<SiteId>,
        callee: &'a Callee,
        first: SiteId,
        added: &mut Vec<Site>,
    ) -> Self {
        if caller.subprogram.is_none() || callee.function.subprogram.is_none() {
            return Sites::Hidden(call);
        }
        let source = &cx.module.source;
        let sites = callee.sites(source);
        let this = Sites::Copied { call: SiteId::new(first.index() + added.len()), sites };
        // Two calls from one place, as in a macro, are still two frames.
        let nowhere = Site { scope: caller.subprogram, ..Site::default() };
        added.push(call.map_or(nowhere, |call| source.sites[call]));
        added.extend(sites.iter().map(|&site| {
            let site = source.sites[site];
            Site { inlined_at: this.frame(site.inlined_at), ..site }
        }));
        this
    }

    /// Makes a block of the callee's speak of this call.
    pub fn apply(&self, block: &mut BlockData<Op>) {
        if let Sites::Hidden(call) = *self {
            block.insts.iter_mut().for_each(|inst| inst.from.site = call.into());
            return block.records.clear();
        }
        for inst in &mut block.insts {
            inst.from.site = inst.from.site.expand().and_then(|it| self.frame(Some(it))).into();
        }
        for record in &mut block.records {
            match &mut record.kind {
                RecordKind::Assign(it) | RecordKind::Declare(it) => {
                    it.variable.inlined_at = self.frame(it.variable.inlined_at);
                }
                RecordKind::Label(label) => label.inlined_at = self.frame(label.inlined_at),
                RecordKind::Statement(site) | RecordKind::Resume(site) => {
                    *site = self.frame(Some(*site)).unwrap_or(*site)
                }
            }
        }
    }

    /// The records that end the callee's variables where the call returns.
    pub fn endings(&self, callee: &Function) -> Vec<Record> {
        if let Sites::Hidden(_) = self {
            return Vec::new();
        }
        let blocks = callee.layout.iter().map(|&block| &callee.blocks[block]);
        let own = blocks.flat_map(|block| &block.records).filter_map(|record| match &record.kind {
            RecordKind::Assign(it) if it.description.is_some() => Some(it.variable),
            _ => None,
        });
        let ending = |own: Instance<_>| {
            let variable = Instance { inlined_at: self.frame(own.inlined_at), ..own };
            Record::new(
                0,
                RecordKind::Assign(Assignment { variable, fragment: None, description: None }),
            )
        };
        BTreeSet::from_iter(own).into_iter().map(ending).collect()
    }

    /// The copy of one of the callee's sites, or for none the call.
    fn frame(&self, site: Option<SiteId>) -> Option<SiteId> {
        let Sites::Copied { call, sites } = *self else { return None };
        let distance = site.map_or(0, |site| 1 + sites.binary_search(&site).expect("a named site"));
        Some(SiteId::new(call.index() + distance))
    }
}

/// The sites that a function's code and records name, with the calls that those are inlined at. Sorted.
pub fn named(source: &Program, function: &Function) -> Vec<SiteId> {
    let of_code = function.insts().filter_map(|inst| inst.from.site.expand());
    let records = function.layout.iter().flat_map(|&block| &function.blocks[block].records);
    let of_records = records.filter_map(|record| match &record.kind {
        RecordKind::Assign(it) | RecordKind::Declare(it) => it.variable.inlined_at,
        RecordKind::Label(label) => label.inlined_at,
        RecordKind::Statement(site) | RecordKind::Resume(site) => Some(*site),
    });
    let mut named = FxHashSet::default();
    for site in of_code.chain(of_records) {
        let mut next = Some(site);
        while let Some(site) = next.filter(|&site| named.insert(site)) {
            next = source.sites[site].inlined_at;
        }
    }
    let mut named = Vec::from_iter(named);
    named.sort_unstable();
    named
}
