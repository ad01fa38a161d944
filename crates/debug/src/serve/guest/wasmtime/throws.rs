//! Notices exceptions as they are thrown.
//!
//! wasm unwinds the stack while it looks for a handler, so an exception that nothing catches leaves no
//! frames to look at. So here the search is made beforehand.
//!
//! C++ has one tag for all types. A handler for another type is therefore found too, and the search is
//! made again when that handler passes the exception on.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use wasmparser::{Catch, Operator};

use super::Paused;
use super::handlers::Handlers;
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::machine::wasm::code;
use crate::serve::guest::{Cause, Until};
use crate::serve::own_code;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Site {
    Throw {
        tag: u32,
    },
    /// A `throw_ref` in a function that has handlers.
    Declines,
    /// Any other `throw_ref`.
    CleansUp,
}

pub(super) struct Throws {
    image: Arc<Image>,
    info: Arc<DebugInfo>,
    sites: BTreeMap<u64, Site>,
    /// Whether a frame may catch a tag, by the last byte of the instruction that it is in.
    catches: FxHashMap<(u64, u32), bool>,
    /// The last exception's tag, and the stack that threw it, unless it has been reported.
    thrown: Option<(u32, Vec<u64>)>,
}

impl Throws {
    pub(super) fn find(image: Arc<Image>, info: Arc<DebugInfo>) -> Result<Throws> {
        let mut sites = BTreeMap::new();
        for function in image.functions() {
            let (mut rethrows, mut kind) = (Vec::new(), Site::CleansUp);
            let names_tag = |it: &Catch| matches!(it, Catch::One { .. } | Catch::OneRef { .. });
            for item in
                code::operators(&image, function.entry..function.range.end).into_iter_with_offsets()
            {
                match item? {
                    (Operator::TryTable { try_table }, _)
                        if try_table.catches.iter().any(names_tag) =>
                    {
                        kind = Site::Declines
                    }
                    (Operator::Throw { tag_index }, pc) => {
                        sites.insert(pc, Site::Throw { tag: tag_index });
                    }
                    (Operator::ThrowRef, pc) => rethrows.push(pc),
                    _ => {}
                }
            }
            sites.extend(rethrows.into_iter().map(|pc| (pc, kind)));
        }
        Ok(Throws { image, info, sites, catches: FxHashMap::default(), thrown: None })
    }

    pub(super) fn probes(&self, until: &Until) -> impl Iterator<Item = u64> {
        let is_wanted = |&(_, &site): &(_, &Site)| until.on_throw || site != Site::CleansUp;
        self.sites.iter().filter(is_wanted).map(|(&pc, _)| pc)
    }

    pub(super) fn is_at(&self, pc: u64) -> bool {
        self.sites.contains_key(&pc)
    }

    /// The stop for the instruction at `pc`, if it is the first to throw an exception to no handler.
    pub(super) fn uncaught(&mut self, program: &mut dyn Paused, pc: u64) -> Option<Cause> {
        let site = *self.sites.get(&pc).filter(|&&site| site != Site::CleansUp)?;
        if let Site::Throw { tag } = site {
            self.thrown = Some((tag, program.stack()));
        }
        let tag = self.thrown.as_ref()?.0;
        // Most rethrows stay in their function, and need no walk of the stack.
        if self.may_catch(pc, tag)
            || program.stack().iter().skip(1).any(|back| self.may_catch(back - 1, tag))
        {
            return None;
        }
        let (_, thrower) = self.thrown.take()?;
        let origin = own_code::innermost(&self.image, &self.info, &thrower, 0);
        let origin = origin.filter(|_| site == Site::Declines);
        Some(origin.map_or(Cause::Uncaught, |(_, thrown_at)| Cause::Unwanted { thrown_at }))
    }

    fn may_catch(&mut self, pc: u64, tag: u32) -> bool {
        *self.catches.entry((pc, tag)).or_insert_with(|| {
            let handlers =
                self.image.function_at(pc).and_then(|it| Handlers::read(&self.image, it).ok());
            handlers.is_none_or(|handlers| handlers.may_catch(pc, tag))
        })
    }
}
