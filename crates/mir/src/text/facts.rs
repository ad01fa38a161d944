//! How facts are written: those of instructions, of signatures and of records.

use cranelift_entity::EntityRef;

use super::{Field, Fields, Parsed, Parser, Printer};
use crate::ir::{
    AccessTag, AliasScope, AliasType, AliasTypeData, AssignmentId, Facts, Flags, Home, Instrument,
    Link, MemoryEffects, ModRef, PointerFacts, PointerFlags, ScopeList, Slot, Traits,
};

spell_flags!(Flags, PointerFlags, Traits);

impl Printer<'_> {
    /// Writes the facts that follow an operation's own fields.
    pub(super) fn facts(&mut self, facts: &Facts) {
        self.fields()
            .field("flags", &facts.flags)
            .field("tbaa", &facts.tag)
            .field("scopes", &facts.scopes.expand())
            .field("noalias", &facts.disjoint_scopes.expand())
            .field("assignment", &facts.assignment.expand());
    }

    /// `tbaa 3 "pair" members=[(0, 2), (4, 2)]`
    pub(crate) fn alias_type(&mut self, id: AliasType, data: &AliasTypeData) {
        write!(self, "tbaa {id} ");
        self.string(&data.name);
        self.fields().field("members", &data.members);
        self.write("\n");
    }

    pub(super) fn link(&mut self, link: &Link) {
        self.fields().field("assignment", &link.assignment).field("home", &link.home);
    }
}

impl Parser<'_> {
    pub(super) fn facts(&mut self) -> Parsed<Facts> {
        let (mut flags, mut tag) = (None, None);
        let (mut scopes, mut disjoint_scopes, mut assignment) = (None, None, None);
        while self.field("flags", &mut flags)?
            || self.field("tbaa", &mut tag)?
            || self.field("scopes", &mut scopes)?
            || self.field("noalias", &mut disjoint_scopes)?
            || self.field("assignment", &mut assignment)?
        {}
        Ok(Facts {
            flags: flags.unwrap_or_default(),
            tag,
            scopes: scopes.into(),
            disjoint_scopes: disjoint_scopes.into(),
            assignment: assignment.into(),
        })
    }

    /// Reads what follows the word `tbaa` at the start of a line, and adds it to the module.
    pub(crate) fn alias_type(&mut self) -> Parsed<()> {
        self.expect(&self.module.alias_types.len().to_string())?;
        let (name, mut members) = (self.string()?, None);
        self.field("members", &mut members)?;
        self.module.alias_types.push(AliasTypeData { name, members: members.unwrap_or_default() });
        Ok(())
    }

    pub(super) fn link(&mut self) -> Parsed<Option<Box<Link>>> {
        let (mut assignment, mut home) = (None, None);
        if self.field("assignment", &mut assignment)? {
            self.field("home", &mut home)?;
        }
        let home = home.unwrap_or(Home::Unknown);
        Ok(assignment.map(|assignment| Box::new(Link { assignment, home })))
    }

    /// Reads one field of `facts`, if one comes next.
    pub(super) fn pointer_fact(&mut self, facts: &mut PointerFacts) -> Parsed<bool> {
        let (mut flags, mut dereferenceable, mut initialised, mut end) = (None, None, None, None);
        let is_found = self.field("flags", &mut flags)?
            || self.field("dereferenceable", &mut dereferenceable)?
            || self.field("initializes", &mut initialised)?
            || self.field("initializes-up-to", &mut end)?;
        let initialised: (u32, u32) = initialised.unwrap_or_default();
        *facts = facts.and(PointerFacts {
            flags: flags.unwrap_or_default(),
            dereferenceable: dereferenceable.unwrap_or(0),
            initialised,
            initialised_end: end.unwrap_or(initialised.1),
        });
        Ok(is_found)
    }
}

impl Fields<'_, '_> {
    pub(super) fn pointer_facts(&mut self, facts: &PointerFacts) -> &mut Self {
        let (first, end) = (facts.initialised, facts.initialised_end);
        self.field("flags", &facts.flags)
            .field("dereferenceable", &facts.dereferenceable)
            .field("initializes", &Some(first).filter(|&run| run != (0, 0)))
            .field("initializes-up-to", &Some(end).filter(|&end| end != first.1))
    }
}

/// `memory(arguments=read, errno=write)`. A kind of memory that is not listed is not touched.
impl Field for MemoryEffects {
    fn print(&self, out: &mut Printer<'_>) {
        let effects = [self.arguments, self.inaccessible, self.errno, self.other];
        let touched = KINDS_OF_MEMORY.iter().zip(effects).filter(|it| it.1 != ModRef::None);
        out.write("memory(");
        out.list(touched, |out, (kind, effect)| {
            write!(out, "{kind}=");
            effect.print(out);
        });
        out.write(")");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let mut effects = [ModRef::None; 4];
        input.expect("memory")?;
        input.list("(", ")", |input| {
            let kind = input.one_of(&KINDS_OF_MEMORY)?;
            input.expect("=")?;
            ModRef::parse(input).map(|effect| effects[kind] = effect)
        })?;
        let [arguments, inaccessible, errno, other] = effects;
        Ok(MemoryEffects { arguments, inaccessible, errno, other })
    }

    fn omitted() -> Option<Self> {
        Some(MemoryEffects::default())
    }

    fn begins(token: &str) -> bool {
        token == "memory"
    }
}

const KINDS_OF_MEMORY: [&str; 4] = ["arguments", "inaccessible", "errno", "other"];

impl Field for AliasType {
    fn print(&self, out: &mut Printer<'_>) {
        write!(out, "{self}");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let number =
            input.token.text.parse().ok().filter(|&it| it < input.module.alias_types.len());
        input.accept(number.map(AliasType::new), "the number of an earlier `tbaa` line")
    }
}

/// `2` for a scalar on its own, or `(5, 8, 2)` for one at offset 8 in another type.
impl Field for AccessTag {
    fn print(&self, out: &mut Printer<'_>) {
        match *self {
            AccessTag { base, offset: 0, access } if base == access => access.print(out),
            AccessTag { base, offset, access } => write!(out, "({base}, {offset}, {access})"),
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        if !input.eat("(") {
            return Field::parse(input).map(|access| AccessTag { base: access, offset: 0, access });
        }
        let base = Field::parse(input)?;
        let offset = input.expect(",").and_then(|()| Field::parse(input))?;
        let access = input.expect(",").and_then(|()| Field::parse(input))?;
        input.expect(")").map(|()| AccessTag { base, offset, access })
    }
}

/// `(DOMAIN, NUMBER)`
impl Field for AliasScope {
    fn print(&self, out: &mut Printer<'_>) {
        (self.domain, self.number).print(out);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        Field::parse(input).map(|(domain, number)| AliasScope { domain, number })
    }
}

impl Field for ScopeList {
    fn print(&self, out: &mut Printer<'_>) {
        out.locals.scope_lists[self.index()].print(out);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let scopes = Field::parse(input)?;
        Ok(input.locals.scope_lists.push(scopes))
    }
}

impl Field for AssignmentId {
    fn print(&self, out: &mut Printer<'_>) {
        write!(out, "{self}");
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        let number = input.token.text.parse().ok().filter(|&it| it != u32::MAX);
        input.accept(number.map(AssignmentId::from_u32), "the number of an assignment")
    }
}

/// `&slot+8`, or `elsewhere`.
impl Field for Home {
    fn print(&self, out: &mut Printer<'_>) {
        match self {
            Home::Slot { slot, offset: 0 } => write!(out, "&{slot}"),
            Home::Slot { slot, offset } => write!(out, "&{slot}{offset:+}"),
            Home::Elsewhere => out.write("elsewhere"),
            Home::Unknown => {}
        }
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        if input.eat("elsewhere") {
            return Ok(Home::Elsewhere);
        }
        input.expect("&")?;
        let slot = Slot::parse(input)?;
        let has_offset = input.eat("+") || input.token.text.starts_with('-');
        Ok(Home::Slot { slot, offset: if has_offset { Field::parse(input)? } else { 0 } })
    }

    fn omitted() -> Option<Self> {
        Some(Home::Unknown)
    }
}

/// `entry @mcount`
impl Field for Instrument {
    fn print(&self, out: &mut Printer<'_>) {
        self.point.print(out);
        out.write(" ");
        self.routine.print(out);
    }

    fn parse(input: &mut Parser<'_>) -> Parsed<Self> {
        Ok(Instrument { point: Field::parse(input)?, routine: Field::parse(input)? })
    }
}
