//! Decodes the bitcode of LLVM 14 to 22 into the model.
//!
//! | Part | Reads |
//! |---|---|
//! | `stream` | blocks and records, whatever they mean |
//! | `outline` | the file, to find the module's blocks |
//! | `types`, `attributes`, `constants`, `globals` | the module's tables |
//! | `metadata` | the nodes of the module and of every function |
//! | `body` | one function's instructions, on demand |
//!
//! A module gives the same model as its text would, so the output is the same. Where bitcode has
//! another order than text, for aliases and metadata, the decoder restores that of text.

mod allowance;
mod attributes;
mod body;
mod codes;
mod constants;
mod globals;
mod head;
mod metadata;
mod operations;
mod outline;
mod stream;
mod types;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::error::{Error, Fault, Pos, Result};
use crate::model::metadata::{Metadata, definition_line, site_line};
use crate::model::{
    Attachment, Body, Decoder, Global, GlobalId, GlobalKind, Module, Tables, Ty, Variable,
};
use allowance::Allowance;
use codes::block;
use constants::{Numbering, Slot};
use globals::Globals;
use metadata::{Attachments, Gathered, Nodes, Owner, Unread};
use outline::Outline;
pub use outline::is_bitcode;
use stream::{BlockInfo, undefined};
use types::TypeTable;

/// What the block of a function refers to.
pub struct Bitcode<'a> {
    info: BlockInfo,
    types: TypeTable,
    attributes: attributes::Lists,
    /// The globals and then the module's constants, by value.
    values: Vec<Slot>,
    nodes: Nodes<'a>,
    /// The name of each kind of attachment, and of each tag of an operand bundle.
    kinds: FxHashMap<u64, Vec<u8>>,
    tags: Vec<Vec<u8>>,
    bodies: FxHashMap<GlobalId, Unread<'a>>,
}

/// Decodes all of a module but the bodies of its functions.
pub fn decode(file: &[u8]) -> Result<(Module<'_>, Bitcode<'_>), Error> {
    let locate = |fault: Fault| fault.without_place(None);
    let mut outline = Outline::new(file).map_err(locate)?;
    let order = globals::text_order(&outline);
    let mut module = Module::default();
    let mut allowance = Allowance::new(file);
    let (mut bitcode, attachments) =
        Bitcode::new(&outline, &order, &mut module.tables, &mut allowance).map_err(locate)?;
    let (tables, allowance) = (&mut module.tables, &mut allowance);
    let mut globals =
        Globals { bitcode: &bitcode, outline: &outline, tables, allowance, unnamed: 0 };
    let mut refused = None;
    for (id, &value) in &order {
        let record = outline.globals[value].record();
        let name = globals.name(&record).map_err(locate)?;
        let owner = bitcode.bodies.get(&id).map_or(Owner::MODULE, |body| body.owner);
        let own = attachments.get(&value).map_or(&[][..], Vec::as_slice);
        let global = globals.decode(name.clone(), &record, owner, own).unwrap_or_else(|fault| {
            // The rest is still read, so that the first use can be found.
            refused.get_or_insert((fault, id, record.code == codes::module::FUNCTION));
            let variable = Variable {
                ty: Ty::POINTER,
                is_constant: false,
                is_outside_memory: false,
                initialiser: None,
            };
            let kind = GlobalKind::Variable(variable);
            Global { name, kind, properties: Default::default(), pos: record.pos }
        });
        module.globals.push(global);
    }
    bitcode.info = std::mem::take(&mut outline.info);
    if let Some((fault, id, is_function)) = refused {
        bitcode.values[order[id]] = Err(fault.clone());
        let name = module.globals[id].name.text();
        let fault = fault.with_source_line(|fault| {
            definition_line(bitcode.metadata(), name)
                .or_else(|| bitcode.first_line_with(fault, &module))
        });
        return Err(fault.without_place(str::from_utf8(name).ok().filter(|_| is_function)));
    }
    let Outline { source_name, assembly, triple, data_layout, .. } = outline;
    Ok((Module { source_name, assembly, triple, data_layout, ..module }, bitcode))
}

/// The name of the file that a module was compiled from.
pub fn source_name(file: &[u8]) -> Result<String, Error> {
    Outline::new(file).map(|outline| outline.source_name).map_err(|fault| fault.without_place(None))
}

/// Whether one of these `parts` is among the names of a module's globals.
pub fn mentions_any(file: &[u8], parts: &[&str]) -> bool {
    // In text, a name may be anywhere.
    let names = String::from_utf8_lossy(Outline::new(file).map_or(file, |outline| outline.strings));
    parts.iter().any(|part| names.contains(part))
}

impl<'a> Bitcode<'a> {
    /// Reads the module's tables, and gives the attachments of its globals too. `order` has the value of each global.
    fn new(
        outline: &Outline<'a>,
        order: &PrimaryMap<GlobalId, usize>,
        tables: &mut Tables<'a>,
        allowance: &mut Allowance,
    ) -> Result<(Self, Attachments)> {
        let types = TypeTable::read(outline, &mut tables.types)?;
        let attributes = attributes::Lists::read(outline, &types, &mut tables.attributes)?;
        let mut values =
            Numbering { inherited: &[], first: 0, own: globals::addresses(order, tables) };
        for block in outline.blocks(block::CONSTANTS) {
            values.read(outline.info.open(block), &types, tables)?;
        }
        let (values, mut tags) = (values.own, Vec::new());
        outline.for_each_record(block::BUNDLE_TAGS, |record| {
            tags.push(record.string());
            Ok(())
        })?;
        let Gathered { mut nodes, kinds, attachments, bodies } =
            Gathered::new(outline, &types, order, values.len(), allowance)?;
        nodes.add_integers(&values, &tables.constants);
        // The outline's takes its place once the module has been read.
        let info = BlockInfo::default();
        Ok((Bitcode { info, types, attributes, values, nodes, kinds, tags, bodies }, attachments))
    }

    /// The source line of the first instruction that is refused for the same reason as a global.
    #[cold]
    fn first_line_with(&self, cause: &Fault, module: &Module<'a>) -> Option<String> {
        let defined = module.globals.iter().filter(|(_, global)| global.subprogram().is_some());
        let faults = defined.filter_map(|(id, _)| self.body(module, id).err());
        let site = faults.filter(|fault| fault.has_same_cause(cause)).find_map(|it| it.site())?;
        site_line(self.metadata(), site)
    }

    fn module_constants(&self) -> Numbering<'_> {
        Numbering { inherited: &self.values, first: self.values.len(), own: Vec::new() }
    }

    #[inline]
    fn attachment(&self, owner: Owner, [kind, node]: [u64; 2], pos: Pos) -> Result<Attachment<'_>> {
        let name = self.kinds.get(&kind).ok_or_else(|| undefined(pos, "kind of metadata", kind))?;
        Ok(Attachment { kind: name.into(), node: self.nodes.reference(owner, node)?, pos })
    }
}

impl Decoder for Bitcode<'_> {
    fn metadata(&self) -> &dyn Metadata {
        &self.nodes
    }

    fn release_debug_nodes(&mut self) {
        self.nodes.release_debug_nodes();
    }

    fn body<'m>(&'m self, module: &'m Module<'m>, function: GlobalId) -> Result<Body<'m>> {
        body::decode(self, module, function)
    }

    fn locate(&self, fault: Fault, function: Option<&str>) -> Error {
        fault.without_place(function)
    }
}
