//! Gathers the metadata from the module's blocks and from those of its functions.

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use varloc_source::SiteId;

use super::group::{Group, Locations};
use super::survey::{Located, Survey, Surveyor};
use super::{Nodes, Owner};
use crate::bitcode::allowance::Allowance;
use crate::bitcode::codes::{block, metadata as code, module};
use crate::bitcode::outline::Outline;
use crate::bitcode::stream::{Block, narrow};
use crate::bitcode::types::TypeTable;
use crate::error::{Fault, Result};
use crate::model::GlobalId;
use crate::model::metadata::Reference;

/// All of a module's metadata, with an id for each node.
pub struct Gathered<'a> {
    pub nodes: Nodes<'a>,
    /// The name of each kind of attachment, by its number.
    pub kinds: FxHashMap<u64, Vec<u8>>,
    pub attachments: Attachments,
    pub bodies: FxHashMap<GlobalId, Unread<'a>>,
}

/// The attachments of each global, by value. Each is the number of a kind and that of a node.
pub type Attachments = FxHashMap<usize, Vec<[u64; 2]>>;

/// The body of a function.
pub struct Unread<'a> {
    pub block: Block<'a>,
    pub owner: Owner,
    /// The site of each instruction.
    pub sites: Vec<Located<PackedOption<SiteId>>>,
}

impl<'a> Gathered<'a> {
    /// `order` has the value of each global, and the module has this many `values` in all.
    pub fn new(
        outline: &Outline<'a>,
        types: &TypeTable,
        order: &PrimaryMap<GlobalId, usize>,
        values: usize,
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let ModuleBlocks { group, locations, kinds, named, attachments } =
            ModuleBlocks::read(outline)?;
        let surveyor =
            Surveyor { info: &outline.info, types, module: &group, module_locations: &locations };
        let mut surveys = survey_functions(outline, &surveyor, values)?;
        let (nodes, bodies) = (Nodes::new(group)?, FxHashMap::default());
        let mut this = Gathered { nodes, kinds, attachments, bodies };

        // The nodes get their ids in the order that text would name them.
        let is_function = |value: usize| outline.globals[value].code == module::FUNCTION;
        for &value in order.values().filter(|&&value| !is_function(value)) {
            this.number_attachments(Owner::MODULE, value, allowance)?;
        }
        for (name, tuple) in named {
            this.nodes.number(Owner::MODULE, [tuple], allowance)?;
            this.nodes.add_named(name, tuple)?;
        }
        for (id, &value) in order.iter().filter(|&(_, &value)| is_function(value)) {
            match surveys.remove(&value) {
                Some((block, survey)) => this.add_body(id, value, block, survey, allowance)?,
                None => this.number_attachments(Owner::MODULE, value, allowance)?,
            }
        }
        Ok(this)
    }

    fn number_attachments(
        &mut self,
        owner: Owner,
        value: usize,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let attached = self.attachments.get(&value).into_iter().flatten();
        self.nodes.number(owner, attached.map(|&[_, node]| node), allowance)
    }

    fn add_body(
        &mut self,
        id: GlobalId,
        value: usize,
        block: Block<'a>,
        survey: Survey<'a>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let Survey { group, attachments, locations, uses } = survey;
        let owner = self.nodes.add_group(group)?;
        self.attachments.insert(value, attachments);
        self.number_attachments(owner, value, allowance)?;
        self.nodes.number(owner, uses.into_iter().map(u64::from), allowance)?;
        let site = |number: u32| self.nodes.reference(owner, number.into()).map(Reference::id);
        let mut sites = Vec::with_capacity(locations.len());
        for Located { site: number, bits } in locations {
            sites.push(Located { site: number.map(site).transpose()?.into(), bits });
        }
        self.bodies.insert(id, Unread { block, owner, sites });
        Ok(())
    }
}

/// What the module's own blocks of metadata say.
#[derive(Default)]
struct ModuleBlocks<'a> {
    group: Group<'a>,
    locations: Locations,
    kinds: FxHashMap<u64, Vec<u8>>,
    /// The name and the number of each named tuple.
    named: Vec<(Vec<u8>, u64)>,
    /// Those of variables, and of functions that have no body.
    attachments: Attachments,
}

impl<'a> ModuleBlocks<'a> {
    fn read(outline: &Outline<'a>) -> Result<Self> {
        let (mut module, mut name, mut named) = (ModuleBlocks::default(), Vec::new(), Vec::new());
        for id in [block::METADATA_KINDS, block::METADATA] {
            outline.for_each_record(id, |mut record| {
                match record.code {
                    code::KIND => drop(module.kinds.insert(record.take()?, record.string())),
                    code::NAME => name = record.string(),
                    code::NAMED => {
                        named.push((std::mem::take(&mut name), record.operands.to_vec()))
                    }
                    code::GLOBAL_ATTACHMENT => {
                        let own = module.attachments.entry(narrow(record.take()?) as usize);
                        own.or_default().extend(record.operands.as_chunks().0);
                    }
                    // These let LLVM load nodes lazily.
                    code::INDEX | code::INDEX_OFFSET => {}
                    _ => module.group.add(record, &mut module.locations)?,
                }
                Ok(())
            })?;
        }
        for (name, nodes) in named {
            module.named.push((name, module.group.push_tuple(&nodes).into()));
        }
        Ok(module)
    }
}

/// Surveys the block of each function that has a body, in parallel. Gives them by value.
fn survey_functions<'a>(
    outline: &Outline<'a>,
    surveyor: &Surveyor<'_, 'a>,
    module_values: usize,
) -> Result<FxHashMap<usize, (Block<'a>, Survey<'a>)>> {
    // The blocks are in the order of the functions' records.
    let (mut blocks, mut functions) = (outline.blocks(block::FUNCTION), Vec::new());
    for (value, record) in outline.globals.iter().map(|global| global.record()).enumerate() {
        let [_, _, signature, _, is_declaration] = record.padded();
        if record.code == module::FUNCTION && is_declaration == 0 {
            let parameters = surveyor.types.signature(signature, record.pos)?.parameters.len();
            let block = blocks.next().ok_or_else(|| record.invalid("a function with no body"))?;
            functions.push((value, block, module_values + parameters));
        }
    }
    if let Some(block) = blocks.next() {
        return Err(Fault::malformed(block.pos(), "the bitcode has a body that is no function's"));
    }
    let survey = |(value, block, values)| Ok((value, (block, surveyor.survey(block, values)?)));
    let surveys: Vec<_> = functions.into_par_iter().map(survey).collect();
    surveys.into_iter().collect()
}
