//! The records of variables, aliases and functions.

use cranelift_entity::{EntityRef, PrimaryMap};

use super::allowance::Allowance;
use super::codes::module as code;
use super::constants::Slot;
use super::metadata::{Held, Owner};
use super::operations::{alignment, coded, convention};
use super::outline::Outline;
use super::stream::{Record, narrow, unknown};
use super::types::check_address_space;
use super::{Bitcode, attributes};
use crate::error::{Fault, Pos, Result};
use crate::model::metadata::Kind;
use crate::model::{
    Argument, Attachment, Attribute, AttributeSet, Comdat, Constant, ConstantId, Definition,
    Function, Global, GlobalId, GlobalKind, Linkage, Name, Parameter, Properties, Tables,
    ThreadLocal, Ty, UnnamedAddress, Variable, Visibility, WASM_VARIABLES,
};

/// The value of each global, by its id. Bitcode has aliases last, but text has them before functions.
pub fn text_order(outline: &Outline) -> PrimaryMap<GlobalId, usize> {
    let values = |code| {
        let all = outline.globals.iter().enumerate();
        all.filter(move |(_, global)| global.code == code).map(|(value, _)| value)
    };
    [code::VARIABLE, code::ALIAS, code::IFUNC, code::FUNCTION]
        .into_iter()
        .flat_map(values)
        .collect()
}

/// The address of each global, by its value.
pub fn addresses(order: &PrimaryMap<GlobalId, usize>, tables: &mut Tables) -> Vec<Slot> {
    let mut slots = vec![Ok(ConstantId::new(0)); order.len()];
    for (id, &value) in order {
        slots[value] =
            tables.constants.add(&tables.types, Ty::POINTER, Constant::Global(id), 0.into());
    }
    slots
}

/// Decodes globals, once all that they refer to has been read. They must come in the order of text.
pub struct Globals<'g, 'a> {
    pub bitcode: &'g Bitcode<'a>,
    pub outline: &'g Outline<'a>,
    pub tables: &'g mut Tables<'a>,
    pub allowance: &'g mut Allowance,
    /// How many have had no name.
    pub unnamed: u32,
}

/// The operands that all kinds of global have, though in different places.
#[derive(Default)]
struct Common {
    linkage: u64,
    visibility: u64,
    is_dso_local: u64,
    unnamed_address: u64,
    thread_local: u64,
    align: u64,
    section: u64,
    comdat: u64,
}

impl<'a> Globals<'_, 'a> {
    /// The name that a record starts with.
    pub fn name(&mut self, record: &Record) -> Result<Name<'a>> {
        Ok(match self.string(record)? {
            [] => {
                self.unnamed += 1;
                Name::Number(self.unnamed - 1)
            }
            text => Name::Text(text.into()),
        })
    }

    fn string(&mut self, record: &Record) -> Result<&'a [u8]> {
        let [start, length] = record.padded().map(|operand| narrow(operand) as usize);
        let string = self.outline.strings.get(start..).and_then(|rest| rest.get(..length));
        self.allowance.spend(length)?;
        string.ok_or_else(|| record.invalid("a name that is not in the file; is that truncated?"))
    }

    /// `attachments` are the global's, and name the metadata of `owner`.
    pub fn decode(
        &mut self,
        name: Name<'a>,
        record: &Record,
        owner: Owner,
        attachments: &[[u64; 2]],
    ) -> Result<Global<'a>> {
        let (kind, properties) = match record.code {
            code::VARIABLE => self.variable(record)?,
            code::ALIAS => self.alias(record)?,
            code::IFUNC => self.indirect(record)?,
            _ => self.function(record, &name)?,
        };
        let mut global = Global { name, kind, properties, pos: record.pos };
        attachments.iter().try_for_each(|&pair| self.attach(&mut global, owner, pair))?;
        Ok(global)
    }

    fn attach(&mut self, global: &mut Global, owner: Owner, pair: [u64; 2]) -> Result<()> {
        let attachment = self.bitcode.attachment(owner, pair, global.pos)?;
        self.allowance.spend(attachment.kind.len())?;
        match (&*attachment.kind, &mut global.kind) {
            (b"dbg", GlobalKind::Function(Function { definition: Some(definition), .. })) => {
                definition.subprogram = Some(attachment.node.expect(Kind::Subprogram, 0)?);
            }
            (b"dbg", GlobalKind::Function(_)) => {}
            (b"associated", _) => {
                if let Held::Value { value, .. } = self.bitcode.nodes.first_held(attachment.node)? {
                    global.properties.associated = Some(self.constant(value.into(), global.pos)?);
                }
            }
            _ => {
                let kind = attachment.kind.to_vec().into();
                let (node, pos) = (attachment.node, attachment.pos);
                global.properties.attachments.push(Attachment { kind, node, pos });
            }
        }
        Ok(())
    }

    fn constant(&self, value: u64, pos: Pos) -> Result<ConstantId> {
        self.bitcode.module_constants().get(value, pos)
    }

    fn typed_constant(&self, value: u64, ty: Ty, pos: Pos) -> Result<ConstantId> {
        let constant = self.constant(value, pos)?;
        self.tables.types.check_same(self.tables.constants.ty(constant), ty, pos).map(|()| constant)
    }

    fn variable(&mut self, record: &Record) -> Result<(GlobalKind, Properties<'a>)> {
        let pos = record.pos;
        #[rustfmt::skip]
        let [
            _, _, ty, flags, initialiser, linkage, align, section, visibility, thread_local,
            unnamed_address, _is_externally_initialised, _dll_storage, comdat, attributes,
            is_dso_local, _, partition_length, sanitiser, code_model,
        ] = record.padded();
        let is_outside_memory = flags >> 2 == WASM_VARIABLES;
        if !is_outside_memory {
            check_address_space(flags >> 2, pos)?;
        }
        if flags & 2 == 0 {
            return Err(Fault::unsupported(pos, "a variable from before LLVM 14"));
        }
        let ty = self.bitcode.types.get(ty, pos)?;
        let initialiser =
            initialiser.checked_sub(1).map(|value| self.typed_constant(value, ty, pos));
        let initialiser = initialiser.transpose()?.map(|constant| (constant, pos));
        #[rustfmt::skip]
        let common = Common {
            linkage, visibility, is_dso_local, unnamed_address, thread_local, align, section, comdat,
        };
        let mut properties = self.properties(&common, record)?;
        let keywords: [(&[u8], u64); 3] = [
            (b"partition", partition_length),
            (b"sanitize_memtag", sanitiser & 4),
            (b"code_model", code_model),
        ];
        properties.attributes = match keywords.into_iter().find(|&(_, operand)| operand != 0) {
            // Text spells these as attributes, which lowering refuses.
            Some((name, _)) => {
                self.tables.attributes.push(Attribute::Keyword {
                    name,
                    argument: Argument::None,
                    pos,
                });
                self.tables.attributes.finish_set(pos)?
            }
            None => self.bitcode.attributes.get(attributes, record)?.function,
        };
        let variable = Variable { ty, is_constant: flags & 1 != 0, is_outside_memory, initialiser };
        Ok((GlobalKind::Variable(variable), properties))
    }

    fn alias(&mut self, record: &Record) -> Result<(GlobalKind, Properties<'a>)> {
        #[rustfmt::skip]
        let [
            _, _, _ty, address_space, aliasee, linkage, visibility, _dll_storage, thread_local,
            unnamed_address, is_dso_local, _, partition_length,
        ] = record.padded();
        check_address_space(address_space, record.pos)?;
        if partition_length != 0 {
            return Err(Fault::unsupported(record.pos, "an alias with `partition`"));
        }
        let aliasee = self.typed_constant(aliasee, Ty::POINTER, record.pos)?;
        let none = Common::default();
        let common =
            Common { linkage, visibility, is_dso_local, unnamed_address, thread_local, ..none };
        Ok((GlobalKind::Alias(aliasee), self.properties(&common, record)?))
    }

    fn indirect(&mut self, record: &Record) -> Result<(GlobalKind, Properties<'a>)> {
        let [_, _, _ty, address_space, resolver, linkage, visibility, is_dso_local] =
            record.padded();
        check_address_space(address_space, record.pos)?;
        let resolver = self.typed_constant(resolver, Ty::POINTER, record.pos)?;
        let common = Common { linkage, visibility, is_dso_local, ..Common::default() };
        Ok((GlobalKind::Indirect(resolver), self.properties(&common, record)?))
    }

    fn function(&mut self, record: &Record, name: &Name) -> Result<(GlobalKind, Properties<'a>)> {
        let pos = record.pos;
        #[rustfmt::skip]
        let [
            _, _, signature, convention_code, is_declaration, linkage, attributes, align, section,
            visibility, collector, unnamed_address, prologue, _dll_storage, comdat, prefix,
            personality, is_dso_local, address_space, _, partition_length,
        ] = record.padded();
        check_address_space(address_space, pos)?;
        let extras = [
            ("gc", collector),
            ("prefix", prefix),
            ("prologue", prologue),
            ("partition", partition_length),
        ];
        if let Some((word, _)) = extras.into_iter().find(|&(_, operand)| operand != 0) {
            return Err(Fault::unsupported(pos, format!("a function with `{word}`")));
        }
        #[rustfmt::skip]
        let common = Common {
            linkage, visibility, is_dso_local, unnamed_address, thread_local: 0, align, section, comdat,
        };
        let mut properties = self.properties(&common, record)?;
        let prototype = self.bitcode.attributes.get(attributes, record).and_then(|attributes| {
            properties.attributes = attributes.function;
            self.prototype(signature, attributes, convention_code, pos)
        });
        let is_intrinsic = is_declaration != 0 && name.text().starts_with(b"llvm.");
        let mut function = match prototype {
            // Only a call of it is an error.
            Err(fault) if is_intrinsic && fault.is_unsupported() => without_prototype(pos),
            prototype => prototype?,
        };
        if is_declaration == 0 {
            let personality = personality.checked_sub(1);
            let personality = personality.map(|value| self.typed_constant(value, Ty::POINTER, pos));
            let personality = personality.transpose()?;
            function.definition = Some(Definition { personality, ..Definition::default() });
        }
        Ok((GlobalKind::Function(function), properties))
    }

    fn prototype(
        &mut self,
        signature: u64,
        attributes: &attributes::List,
        convention_code: u64,
        pos: Pos,
    ) -> Result<Function> {
        let types = &self.bitcode.types;
        let signature = types.signature(signature, pos)?;
        self.allowance.spend(signature.parameters.len() * size_of::<Parameter>())?;
        let parameter =
            |(&ty, attributes)| Ok(Parameter { ty: types.get(ty, pos)?, attributes, pos });
        let parameters = signature.parameters.iter().zip(attributes.parameters());
        Ok(Function {
            convention: convention(convention_code, pos)?,
            result: parameter((&signature.result, attributes.result))?,
            parameters: parameters.map(parameter).collect::<Result<_>>()?,
            is_variadic: signature.is_variadic,
            definition: None,
        })
    }

    fn properties(&mut self, common: &Common, record: &Record) -> Result<Properties<'a>> {
        const VISIBILITIES: &[Visibility] =
            &[Visibility::Default, Visibility::Hidden, Visibility::Protected];
        const UNNAMED: &[UnnamedAddress] =
            &[UnnamedAddress::Nowhere, UnnamedAddress::Everywhere, UnnamedAddress::InModule];
        const THREAD_LOCAL: &[Option<ThreadLocal>] = &[
            None,
            Some(ThreadLocal::GeneralDynamic),
            Some(ThreadLocal::LocalDynamic),
            Some(ThreadLocal::InitialExec),
            Some(ThreadLocal::LocalExec),
        ];
        let pos = record.pos;
        let section = common.section.checked_sub(1).map(|index| self.section(index, record));
        let comdat = common.comdat.checked_sub(1).map(|index| self.comdat(index, record));
        Ok(Properties {
            linkage: linkage(common.linkage, pos)?,
            visibility: coded(VISIBILITIES, common.visibility, "visibility", pos)?,
            is_dso_local: common.is_dso_local != 0,
            unnamed_address: coded(UNNAMED, common.unnamed_address, "`unnamed_addr`", pos)?,
            thread_local: coded(THREAD_LOCAL, common.thread_local, "`thread_local`", pos)?,
            align: alignment(common.align, pos)?,
            section: section.transpose()?,
            comdat: comdat.transpose()?,
            ..Properties::default()
        })
    }

    fn section(&mut self, index: u64, user: &Record) -> Result<String> {
        let name = user.entry(&self.outline.sections, index, "section")?;
        self.allowance.spend(name.len())?;
        String::from_utf8(name.clone())
            .map_err(|_| Fault::unsupported(user.pos, "a name that is not UTF-8"))
    }

    fn comdat(&mut self, index: u64, user: &Record) -> Result<Comdat<'a>> {
        const ANY: u64 = 1;
        const NO_DEDUPLICATE: u64 = 4;
        let record = user.entry(&self.outline.comdats, index, "comdat")?.record();
        let name = Name::Text(self.string(&record)?.into());
        match record.padded() {
            [_, _, kind @ (ANY | NO_DEDUPLICATE)] => {
                Ok(Comdat { name, is_deduplicated: kind == ANY })
            }
            _ => Err(Fault::unsupported(record.pos, "this kind of comdat")),
        }
    }
}

fn without_prototype(pos: Pos) -> Function {
    Function {
        convention: Default::default(),
        result: Parameter { ty: Ty::Void, attributes: AttributeSet::EMPTY, pos },
        parameters: Vec::new(),
        is_variadic: false,
        definition: None,
    }
}

/// Where there are two codes, LLVM writes the second. Zig writes the first.
fn linkage(code: u64, pos: Pos) -> Result<Linkage> {
    Ok(match code {
        0 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        1 | 16 => Linkage::Weak,
        10 | 17 => Linkage::WeakOdr,
        4 | 18 => Linkage::LinkOnce,
        11 | 19 => Linkage::LinkOnceOdr,
        _ => return Err(unknown(pos, "linkage", code)),
    })
}
