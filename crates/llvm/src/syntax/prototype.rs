//! The first line of a function, and the words that it shares with variables and aliases.

use varloc_mir::ir::{Align, Binding, Symbol, ThreadLocal, Visibility};
use varloc_source::ScopeId;

use super::attributes::{ValueAttributes, alignment};
use super::function_attributes::FunctionAttributes;
use super::types::{Ty, Types, default_address_space};
use super::{Cursor, Name, constant};
use crate::error::{Result, quoted};
use crate::model::metadata::{Kind, Reference};
use crate::module::Context;
use crate::tables::METADATA_KINDS;

/// How a symbol is linked and where it is put.
#[derive(Clone, Debug, Default)]
pub struct Linkage {
    pub binding: Binding,
    pub visibility: Visibility,
    pub is_near: bool,
    /// Whether a variable is written without an initialiser.
    pub is_external: bool,
    /// Whether the definition is only there for the optimiser: `available_externally`.
    pub is_advisory: bool,
    pub has_no_identity: bool,
    pub thread_local: Option<ThreadLocal>,
    pub align: Option<Align>,
    pub section: Option<String>,
    /// An empty name stands for the symbol's own.
    pub comdat: Option<String>,
}

impl Linkage {
    /// Reads the words that come before a symbol's type.
    pub fn parse(text: &mut Cursor) -> Result<Self> {
        let mut linkage = Linkage::default();
        loop {
            default_address_space(text)?;
            let mut ahead = *text;
            match ahead.word() {
                b"private" => linkage.binding = Binding::Private,
                b"internal" => linkage.binding = Binding::Local,
                b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" => {
                    linkage.binding = Binding::Weak;
                }
                b"common" => linkage.binding = Binding::Common,
                b"extern_weak" => (linkage.binding, linkage.is_external) = (Binding::Weak, true),
                b"external" => linkage.is_external = true,
                b"available_externally" => linkage.is_advisory = true,
                b"hidden" => linkage.visibility = Visibility::Hidden,
                b"protected" => linkage.visibility = Visibility::Protected,
                b"dso_local" => linkage.is_near = true,
                b"unnamed_addr" => linkage.has_no_identity = true,
                b"thread_local" => linkage.thread_local = Some(thread_local_model(&mut ahead)?),
                b"appending"
                | b"default"
                | b"dso_preemptable"
                | b"dllimport"
                | b"dllexport"
                | b"local_unnamed_addr"
                | b"externally_initialized" => {}
                _ => break,
            }
            *text = ahead;
        }
        // LLVM leaves out `dso_local` where it is implied.
        let may_be_absent = linkage.is_external && linkage.binding == Binding::Weak;
        linkage.is_near |= matches!(linkage.binding, Binding::Local | Binding::Private)
            || (linkage.visibility != Visibility::Default && !may_be_absent);
        Ok(linkage)
    }

    /// Reads an alignment, a section or a comdat, if one is next.
    pub fn parse_placement(&mut self, text: &mut Cursor) -> Result<bool> {
        if text.eat_word("align") {
            self.align = Some(alignment(text)?);
        } else if text.eat_word("section") {
            self.section = Some(text.utf8_string()?);
        } else if text.eat_word("comdat") {
            self.comdat = Some(String::new());
            if text.eat(b'(') {
                let start = text.offset();
                self.comdat = Some(crate::module::symbol_name(&text.name(b'$')?, start)?);
                text.expect(b')')?;
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

fn thread_local_model(text: &mut Cursor) -> Result<ThreadLocal> {
    if !text.eat(b'(') {
        return Ok(ThreadLocal::Dynamic);
    }
    let model = match text.peek_word() {
        b"localdynamic" => ThreadLocal::Dynamic,
        b"initialexec" => ThreadLocal::InitialExec,
        b"localexec" => ThreadLocal::LocalExec,
        _ => return Err(text.expected("a model of thread-local storage")),
    };
    text.word();
    text.expect(b')').map(|()| model)
}

/// A parameter or a result.
pub struct Formal<'a> {
    pub ty: Ty,
    pub attributes: ValueAttributes,
    pub name: Option<Name<'a>>,
    pub offset: usize,
}

pub struct Prototype<'a> {
    pub linkage: Linkage,
    pub result: Formal<'a>,
    pub parameters: Vec<Formal<'a>>,
    pub is_variadic: bool,
    pub attributes: FunctionAttributes<'a>,
    pub subprogram: Option<ScopeId>,
    pub personality: Option<Symbol>,
    /// The nodes of `!associated` and `!func_sanitize`.
    pub associated: Option<Reference>,
    pub type_check: Option<Reference>,
}

impl<'a> Prototype<'a> {
    /// Reads from after `define` or `declare` to the opening brace or the end.
    pub fn parse(
        text: &mut Cursor<'a>,
        types: &mut Types<'a>,
        context: &Context<'a>,
    ) -> Result<Self> {
        while text.peek() == b'!' {
            let start = text.offset();
            match context.metadata.attachment(text)? {
                // These act only on a definition.
                (b"dbg" | b"associated" | b"func_sanitize", _) => {}
                (kind, _) => METADATA_KINDS.pass_over(kind, start)?,
            }
        }
        let linkage = Linkage::parse(text)?;
        let attributes = ValueAttributes::parse_result(text, types)?;
        let offset = text.offset();
        let mut prototype = Prototype {
            linkage,
            result: Formal { ty: types.parse(text)?, attributes, name: None, offset },
            parameters: Vec::new(),
            is_variadic: false,
            attributes: FunctionAttributes::default(),
            subprogram: None,
            personality: None,
            associated: None,
            type_check: None,
        };
        text.name(b'@')?;
        prototype.parse_parameters(text, types)?;
        prototype.parse_properties(text, types, context)?;
        Ok(prototype)
    }

    fn parse_parameters(&mut self, text: &mut Cursor<'a>, types: &mut Types<'a>) -> Result<()> {
        text.expect(b'(')?;
        while text.next_item(b')', self.parameters.is_empty())? {
            if text.eat_word("...") {
                self.is_variadic = true;
                return text.expect(b')');
            }
            let offset = text.offset();
            let ty = types.parse(text)?;
            let attributes = ValueAttributes::parse(text, types)?;
            let name = (text.peek() == b'%').then(|| text.name(b'%')).transpose()?;
            self.parameters.push(Formal { ty, attributes, name, offset });
        }
        Ok(())
    }

    fn parse_properties(
        &mut self,
        text: &mut Cursor<'a>,
        types: &mut Types<'a>,
        context: &Context<'a>,
    ) -> Result<()> {
        loop {
            default_address_space(text)?;
            if let word @ (b"gc" | b"prefix" | b"prologue" | b"partition") = text.peek_word() {
                return Err(text.unsupported(format!("a function with {}", quoted(word))));
            } else if text.eat_word("unnamed_addr") || text.eat_word("local_unnamed_addr") {
                // No two functions share an address anyway.
            } else if text.eat_word("personality") {
                let (_, routine) = constant::parse_typed(text, types, &context.globals)?;
                self.personality = routine.as_symbol();
            } else if text.peek() == b'!' {
                let start = text.offset();
                match context.metadata.attachment(text)? {
                    (b"dbg", node) => self.subprogram = Some(node.expect(Kind::Subprogram, start)?),
                    (b"associated", node) => self.associated = Some(node),
                    (b"func_sanitize", node) => self.type_check = Some(node),
                    (kind, _) => METADATA_KINDS.pass_over(kind, start)?,
                }
            } else if !self.linkage.parse_placement(text)?
                && !self.attributes.parse_one(text, &context.groups)?
            {
                return Ok(());
            }
        }
    }
}
