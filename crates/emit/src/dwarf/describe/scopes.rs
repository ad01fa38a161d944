//! The addresses of a function's blocks and inlined calls, from its rows.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use varloc_source::{ScopeId, SiteId};

use crate::dwarf::index::Index;
use crate::{Error, Row};

/// One copy of a visible scope in a function's code.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub(crate) scope: ScopeId,
    pub(crate) inlined_at: Option<SiteId>,
    /// The region around it, which has a lower number. The function's own region is its own parent.
    pub(crate) parent: u32,
    /// Its addresses, those of inner regions included. They are sorted, and do not touch.
    pub(crate) ranges: SmallVec<[Range<u32>; 2]>,
    /// The addresses of each [copy of a line](Row::is_copy) that is in no inner region.
    pub(crate) copies: Vec<Range<u32>>,
    depth: u32,
}

/// The number of the region that is the whole function.
pub(crate) const ROOT: u32 = 0;

/// The regions of one function.
pub(super) struct Regions<'a> {
    index: &'a Index<'a>,
    pub(super) regions: Vec<Region>,
    /// Each region by scope and call. With no scope, the outermost region of that call.
    numbers: FxHashMap<(Option<ScopeId>, Option<SiteId>), u32>,
    /// The regions that hold the current address, outermost first.
    open: Vec<u32>,
}

impl<'a> Regions<'a> {
    /// `rows` have increasing offsets, all less than `size`.
    pub(super) fn new(
        index: &'a Index<'a>,
        subprogram: ScopeId,
        rows: &[Row],
        size: u32,
    ) -> Result<Self, Error> {
        let mut this =
            Regions { index, regions: vec![], numbers: FxHashMap::default(), open: vec![] };
        this.add(subprogram, None, ROOT);
        if size != 0 {
            this.regions[ROOT as usize].ranges.push(0..size);
        }
        this.open.push(ROOT);

        let key_of = |site: SiteId| {
            let site = &index.program.sites[site];
            (index.visible(site.scope), site.inlined_at)
        };
        let (mut current, mut region) = (None, ROOT);
        for (number, row) in rows.iter().enumerate() {
            let Some(key) = row.site.map(key_of) else { continue };
            if current.replace(key) != Some(key) {
                region = this.find_or_add(key.0, key.1)?;
                this.enter(region, row.offset..size);
            }
            if row.is_copy && row.is_statement {
                let goes_on = |next: &&Row| {
                    !next.is_statement && next.site.is_some_and(|site| key_of(site) == key)
                };
                let next = rows[number + 1..].iter().find(|next| !goes_on(next));
                let end = next.map_or(size, |next| next.offset);
                this.regions[region as usize].copies.push(row.offset..end);
            }
        }
        Ok(this)
    }

    /// The region of a declaration in `scope`, if any code comes from there.
    pub(super) fn find(&self, scope: Option<ScopeId>, inlined_at: Option<SiteId>) -> Option<u32> {
        self.numbers.get(&(self.index.visible(scope), inlined_at)).copied()
    }

    fn find_or_add(
        &mut self,
        mut scope: Option<ScopeId>,
        mut inlined_at: Option<SiteId>,
    ) -> Result<u32, Error> {
        let program = self.index.program;
        let subprogram = self.regions[ROOT as usize].scope;
        let mut missing = SmallVec::<[_; 8]>::new();
        let mut calls = 0;
        let mut region = loop {
            if let Some(&region) = self.numbers.get(&(scope, inlined_at)) {
                break region;
            }
            let owner = scope.and_then(|scope| self.index.owner(scope));
            if inlined_at.is_none() && owner != Some(subprogram) {
                break ROOT;
            }
            missing.extend(scope.map(|scope| (scope, inlined_at)));
            if let Some(block) = scope.filter(|_| scope != owner) {
                scope = self.index.outer(block);
            } else if let Some(call) = inlined_at.map(|call| &program.sites[call]) {
                (scope, inlined_at) = (self.index.visible(call.scope), call.inlined_at);
                calls += 1;
            }
            if calls > program.sites.len() {
                return Err(Error::Cycle("a call that is inlined into itself"));
            }
        };
        for (scope, inlined_at) in missing.into_iter().rev() {
            region = self.add(scope, inlined_at, region);
        }
        Ok(region)
    }

    fn add(&mut self, scope: ScopeId, inlined_at: Option<SiteId>, parent: u32) -> u32 {
        let number = self.regions.len() as u32;
        let depth = self.regions.get(parent as usize).map_or(0, |parent| parent.depth + 1);
        let (ranges, copies) = (SmallVec::new(), Vec::new());
        self.regions.push(Region { scope, inlined_at, parent, ranges, copies, depth });
        self.numbers.insert((Some(scope), inlined_at), number);
        self.numbers.entry((None, inlined_at)).or_insert(number);
        number
    }

    /// Makes `region` the innermost one for the `rest` of the function. The time taken is in
    /// proportion to the number of ranges that start or end here.
    fn enter(&mut self, region: u32, rest: Range<u32>) {
        let mut entered = SmallVec::<[u32; 8]>::new();
        let mut kept = region;
        while self.open.get(self.regions[kept as usize].depth as usize) != Some(&kept) {
            entered.push(kept);
            self.regions[kept as usize].ranges.push(rest.clone());
            kept = self.regions[kept as usize].parent;
        }
        for left in self.open.drain(self.regions[kept as usize].depth as usize + 1..) {
            if let Some(range) = self.regions[left as usize].ranges.last_mut() {
                range.end = rest.start;
            }
        }
        self.open.extend(entered.into_iter().rev());
    }
}
