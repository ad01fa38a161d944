//! A first look at a function's block, for all of it that the source program needs.
//!
//! The program is complete before any function is lowered. But a function's block holds the nodes
//! that only it uses, its own attachments, and the locations of its instructions. So every block is
//! read twice: here, and when its body is wanted. The second reading skips the locations.

use super::group::{Group, Location, Locations};
use crate::bitcode::codes::{block, constant, function as code, metadata};
use crate::bitcode::head::{CallHead, Role};
use crate::bitcode::stream::{Block, BlockInfo, Item, Record, narrow};
use crate::bitcode::types::TypeTable;
use crate::error::{Fault, Result};
use crate::model::Ty;

/// What all surveys share.
pub struct Surveyor<'s, 'a> {
    pub info: &'s BlockInfo,
    pub types: &'s TypeTable,
    pub module: &'s Group<'a>,
    pub module_locations: &'s Locations,
}

/// Metadata is named by its number here. The locations of instructions are numbered on from the nodes.
#[derive(Default)]
pub struct Survey<'a> {
    pub group: Group<'a>,
    /// The function's own attachments, each a kind and a node.
    pub attachments: Vec<[u64; 2]>,
    /// The location of each instruction.
    pub locations: Vec<Located<Option<u32>>>,
    /// The nodes that the instructions and debug records use, in the order that text names them.
    pub uses: Vec<u32>,
}

/// Where an instruction is in the source.
#[derive(Clone, Copy)]
pub struct Located<T> {
    pub site: T,
    /// How many bits follow the instruction's record only to say so.
    pub bits: u8,
}

/// The state of one survey.
struct Pass<'s, 'a> {
    surveyor: &'s Surveyor<'s, 'a>,
    survey: Survey<'a>,
    locations: Locations,
    /// What the last `LOCATION` record gave.
    location: Option<u32>,
    /// The bit at which the last instruction's record ends.
    instruction_end: u64,
    next_value: u32,
    /// Where the uses of each instruction start. Those of its debug records come first.
    starts: Vec<u32>,
    /// Where those of the last instruction's records end.
    records_end: usize,
    /// The node of each attachment of an instruction, after the instruction's index.
    attached: Vec<(usize, u32)>,
}

impl<'a> Surveyor<'_, 'a> {
    /// `values` counts those of the module, and the function's parameters.
    pub fn survey(&self, function: Block<'a>, values: usize) -> Result<Survey<'a>> {
        // Code with debug information has about one location for this many bytes.
        let guess = function.length() / 24;
        let (locations, uses) = (Vec::with_capacity(2 * guess), Vec::with_capacity(2 * guess));
        let mut survey = Survey { locations, uses, ..Survey::default() };
        survey.group.entries.reserve(2 * guess);
        survey.group.operands.reserve(2 * guess);
        let mut pass = Pass {
            surveyor: self,
            survey,
            locations: Locations::with_capacity_and_hasher(guess, Default::default()),
            location: None,
            instruction_end: 0,
            next_value: values as u32,
            starts: Vec::with_capacity(guess),
            records_end: 0,
            attached: Vec::new(),
        };
        let mut reader = self.info.open(function);
        while let Some(item) = reader.next_item()? {
            match item {
                Item::Record(record) => pass.record(record)?,
                Item::Block(block) => pass.block(block)?,
            }
        }
        Ok(pass.finish())
    }
}

impl<'a> Pass<'_, 'a> {
    fn block(&mut self, block: Block<'a>) -> Result<()> {
        match block.id {
            block::VALUE_NAMES | block::USE_LISTS => return Ok(()),
            block::ATTACHMENTS => {}
            block::CONSTANTS | block::METADATA if self.starts.is_empty() => {}
            block::CONSTANTS | block::METADATA => {
                return Err(Fault::malformed(block.pos(), "constants or metadata follow the code"));
            }
            _ => return Err(block.unknown()),
        }
        let mut reader = self.surveyor.info.open(block);
        while let Some(record) = reader.next_record()? {
            match (block.id, record.code) {
                (block::CONSTANTS, constant::SET_TYPE) => {}
                (block::CONSTANTS, _) => self.next_value = self.next_value.wrapping_add(1),
                (block::METADATA, _) => self.survey.group.add(record, &mut self.locations)?,
                (_, metadata::ATTACHMENT) => self.attachments(&record),
                _ => return Err(record.unknown("attachment")),
            }
        }
        Ok(())
    }

    /// A record has pairs of a kind and a node. An instruction's starts with the instruction's index.
    fn attachments(&mut self, record: &Record) {
        match record.operands.as_rchunks() {
            (&[index], pairs) => {
                let nodes = pairs.iter().map(|&[_, node]| (narrow(index) as usize, narrow(node)));
                self.attached.extend(nodes);
            }
            (_, pairs) => self.survey.attachments.extend(pairs),
        }
    }

    #[inline]
    fn record(&mut self, mut record: Record) -> Result<()> {
        match (record.code, record.operands) {
            (code::LOCATION, _) if self.starts.is_empty() => {
                return Err(record.invalid("no instruction before it"));
            }
            (code::LOCATION, _) => {
                self.location = Some(self.number_of_location(&record));
                self.locate(&record);
            }
            (code::SAME_LOCATION, _) => self.locate(&record),
            (code::DEBUG_ASSIGN, &[site, variable, expression, _, id, address_expression, ..]) => {
                self.debug_record(&[variable, expression, id, address_expression, site]);
            }
            (code::DEBUG_LABEL, &[site, label, ..]) => self.debug_record(&[label, site]),
            (code::DEBUG_VALUE..=code::DEBUG_DECLARE_VALUE, &[site, variable, expression, ..]) => {
                self.debug_record(&[variable, expression, site]);
            }
            (code, _) => match Role::of(code) {
                Role::NoInstruction => {}
                Role::WithoutResult => self.start_instruction(&record),
                Role::WithResult => {
                    self.start_instruction(&record);
                    self.next_value = self.next_value.wrapping_add(1);
                }
                Role::Call => self.call(&mut record)?,
            },
        }
        Ok(())
    }

    #[inline]
    fn start_instruction(&mut self, record: &Record) {
        self.survey.locations.push(Located { site: None, bits: 0 });
        self.instruction_end = record.extent.end;
        self.records_end = self.survey.uses.len();
        self.starts.push(self.records_end as u32);
    }

    /// In bitcode a debug record follows its instruction, and in text it precedes it.
    #[inline]
    fn debug_record(&mut self, nodes: &[u64]) {
        let uses = &mut self.survey.uses;
        // LLVM's instructions have one use here, their location. The bound keeps damage cheap.
        self.records_end = self.records_end.max(uses.len().saturating_sub(8));
        for &node in nodes {
            uses.insert(self.records_end, narrow(node));
            self.records_end += 1;
        }
    }

    /// Gives the last location to the last instruction, as `record` says to.
    #[inline]
    fn locate(&mut self, Record { extent, .. }: &Record) {
        let Some(located) = self.survey.locations.last_mut() else { return };
        located.site = self.location;
        if extent.start == self.instruction_end {
            located.bits = (extent.end - extent.start).try_into().unwrap_or(0);
        }
    }

    /// Equal locations are one node, as they are in text.
    #[inline]
    fn number_of_location(&mut self, record: &Record) -> u32 {
        let mut operands = record.padded();
        // Here the scope's number is written plus 1.
        operands[2] = operands[2].wrapping_sub(1);
        let (location, group) = (Location::new(operands), &mut self.survey.group);
        let Surveyor { module, module_locations, .. } = self.surveyor;
        let is_in_module = location.scope() < module.numbered;
        let shared = is_in_module.then(|| module_locations.get(&location)).flatten();
        let number = shared.copied().unwrap_or_else(|| {
            let index =
                self.locations.entry(location).or_insert_with(|| group.push(location.content()));
            module.numbered as u32 + *index
        });
        self.survey.uses.push(number);
        number
    }

    /// Before LLVM 19, debug records were calls with arguments of type `metadata`.
    fn call(&mut self, record: &mut Record) -> Result<()> {
        self.start_instruction(record);
        let types = self.surveyor.types;
        let signature = types.signature(CallHead::take(record)?.signature, record.pos)?;
        // An intrinsic is a global, so no type follows the callee.
        for (&ty, &argument) in signature.parameters.iter().zip(record.operands.iter().skip(1)) {
            if types.is(ty, Ty::Metadata) {
                self.survey.uses.push(self.next_value.wrapping_sub(argument as u32));
            }
        }
        let results = !types.is(signature.result, Ty::Void);
        self.next_value = self.next_value.wrapping_add(results.into());
        Ok(())
    }

    /// Puts the attachments of each instruction after its other uses.
    fn finish(self) -> Survey<'a> {
        let Pass { mut survey, starts, mut attached, .. } = self;
        attached.sort_by_key(|&(index, _)| index);
        let mut uses = Vec::with_capacity(survey.uses.len() + attached.len());
        let mut copied = 0;
        for (index, node) in attached {
            let end =
                starts.get(index.saturating_add(1)).map_or(survey.uses.len(), |&it| it as usize);
            uses.extend(&survey.uses[std::mem::replace(&mut copied, end)..end]);
            uses.push(node);
        }
        uses.extend(&survey.uses[copied..]);
        survey.group.entries.shrink_to_fit();
        survey.group.operands.shrink_to_fit();
        Survey { uses, ..survey }
    }
}
