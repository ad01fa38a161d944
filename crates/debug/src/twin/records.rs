//! Decides what each debug record of a function means, and makes the twin log that.

use rustc_hash::{FxHashMap, FxHashSet};

use super::function::Code;
use super::{Content, Part, Site, Twin, Variable, VariableId, Write, operand_bytes};
use crate::ir::text::{Operand, type_bits};
use crate::ir::{
    Cfg, Expression, Function, Instruction, Module, Op, Record, RecordKind, VariableKey,
};

/// The size of the run time's buffer for operands.
const MAX_OPERAND_BYTES: usize = 1024;

/// A block's number, and a line's in the block.
type Position = (usize, usize);

/// A home that exists from the definition of its address on, wherever its record is.
struct Home {
    part: Part,
    offset: i64,
}

pub(super) struct Records<'a> {
    records: FxHashMap<Position, (Record<'a>, Part)>,
    /// Where each instruction's result is defined, and whether that is an `alloca`.
    definitions: FxHashMap<&'a str, (Position, bool)>,
    /// By the name of an `alloca` or a parameter.
    homes: FxHashMap<&'a str, Vec<Home>>,
    /// The instructions that have each `!DIAssignID`, and whether each is an `alloca`.
    stores: FxHashMap<&'a str, Vec<(Position, bool)>>,
    /// The parts that each `!DIAssignID` assigns, and whether the record gives the value.
    assigned: FxHashMap<&'a str, Vec<(Part, bool)>>,
    /// The last line of each block that has a record with each `!DIAssignID`.
    last_records: FxHashMap<(&'a str, usize), usize>,
    /// The variables that are declared in one place and then in another, as in a loop that Zig has
    /// unrolled. Each such record moves its variable.
    moving: FxHashSet<VariableId>,
    pointer_bits: u32,
}

impl<'a> Records<'a> {
    /// Also adds the function's variables to the twin, and returns them.
    pub(super) fn new(
        twin: &mut Twin,
        module: &'a Module<'a>,
        function: &'a Function<'a>,
    ) -> (Records<'a>, FxHashMap<VariableKey, Vec<VariableId>>) {
        let mut this = Records {
            records: FxHashMap::default(),
            definitions: FxHashMap::default(),
            homes: FxHashMap::default(),
            stores: FxHashMap::default(),
            assigned: FxHashMap::default(),
            last_records: FxHashMap::default(),
            moving: FxHashSet::default(),
            pointer_bits: twin.target.pointer_bits(),
        };
        let mut records = Vec::new();
        for (number, block) in function.blocks.iter().enumerate() {
            for (index, line) in block.lines.iter().enumerate() {
                if line.starts_with('#') {
                    records.extend(Record::parse(line).map(|record| ((number, index), record)));
                    continue;
                }
                let instruction = Instruction::parse(line);
                let place = ((number, index), instruction.opcode == "alloca");
                this.definitions.extend(instruction.result.map(|name| (name, place)));
                if let Some(id) = instruction.assignment {
                    this.stores.entry(id).or_default().push(place);
                }
            }
        }

        let first_variable = twin.variables.len();
        let (mut ids, mut keys) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        let mut declared = FxHashMap::default();
        for (position, record) in records {
            if let RecordKind::Assign { id, .. } = record.kind {
                this.last_records.insert((id, position.0), position.1);
            }
            let variable = *ids.entry(record.identity(module)).or_insert_with(|| {
                let id = twin.variables.len();
                twin.variables.push(Variable::default());
                keys.entry(record.key(module)).or_default().push(id);
                id
            });
            let bytes = match &record.expression.fragment {
                Some(bits) => (bits.start / 8) as usize..bits.end.div_ceil(8) as usize,
                None => 0..usize::MAX,
            };
            if let (RecordKind::Declare, [address]) = (&record.kind, &record.operands[..])
                && !record.is_kill()
                && *declared.entry((variable, bytes.clone())).or_insert(address.value)
                    != address.value
            {
                this.moving.insert(variable);
            }
            let part = Part { variable, bytes };
            this.find_home(&record, &part, &mut twin.variables[variable]);
            this.records.insert(position, (record, part));
        }
        this.mark_homeless(&mut twin.variables[first_variable..], first_variable);
        (this, keys)
    }

    fn find_home(&mut self, record: &Record<'a>, part: &Part, variable: &mut Variable) {
        let (address, ops) = match &record.kind {
            RecordKind::Value => return,
            RecordKind::Declare if record.is_kill() => return,
            RecordKind::Declare => {
                variable.declared = true;
                (record.operands[0], &record.expression.ops)
            }
            RecordKind::Assign { id, address, address_expression } => {
                variable.assigned |= !address.is_undefined();
                self.assigned.entry(id).or_default().push((part.clone(), !record.is_kill()));
                // The record that is linked to an `alloca` says what lives in it.
                let on_alloca =
                    self.stores.get(id).is_some_and(|all| all.iter().any(|&(_, is)| is));
                if !on_alloca || address.is_undefined() {
                    return;
                }
                (*address, &address_expression.ops)
            }
        };
        let is_fixed = self.definitions.get(address.value).is_none_or(|&(_, is_alloca)| is_alloca);
        match Expression::offset(ops) {
            Some(offset) if is_fixed && address.value.starts_with('%') => {
                let homes = self.homes.entry(address.value).or_default();
                if !homes
                    .iter()
                    .any(|h| h.part.variable == part.variable && h.part.bytes == part.bytes)
                {
                    homes.push(Home { part: part.clone(), offset });
                }
            }
            _ => variable.lost = true,
        }
    }

    /// Stores to a home that no record describes would go unseen.
    fn mark_homeless(&self, variables: &mut [Variable], first: VariableId) {
        let mut housed = vec![false; variables.len()];
        for home in self.homes.values().flatten() {
            housed[home.part.variable - first] = true;
        }
        for (variable, housed) in variables.iter_mut().zip(housed) {
            variable.lost |= variable.assigned && !housed;
        }
    }

    /// Starts to watch the homes that are at this `alloca` or parameter.
    pub(super) fn homes_at(&self, name: &str, code: &mut Code<'_>) {
        for Home { part, offset } in self.homes.get(name).into_iter().flatten() {
            if self.moving.contains(&part.variable) {
                continue;
            }
            let declared = code.twin.variables[part.variable].declared;
            log_home(code, part, name, *offset, declared);
        }
    }

    /// What the store with this `!DIAssignID` does.
    pub(super) fn linked_write(&self, id: &str) -> Write {
        let is_followed = |&((block, line), _): &(Position, bool)| {
            self.last_records.get(&(id, block)).is_some_and(|&record| record > line)
        };
        let is_paired = self.stores.get(id).is_some_and(|stores| stores.iter().all(is_followed));
        self.assigned
            .get(id)
            .map_or(Write::Plain, |parts| Write::Linked { parts: parts.clone(), is_paired })
    }

    /// Logs the record at a position.
    pub(super) fn log(&self, position: Position, cfg: &Cfg, code: &mut Code<'_>) {
        let Some((record, part)) = self.records.get(&position) else { return };
        let expression = &record.expression;
        let is_defined = |operand: &Operand<'_>| match self.definitions.get(operand.value) {
            Some(&(definition, _)) if definition.0 == position.0 => definition.1 < position.1,
            Some(&(definition, _)) => cfg.dominates(definition.0, position.0),
            None => !operand.value.contains("undef") && !operand.value.contains("poison"),
        };
        let whole_bytes =
            expression.fragment.iter().all(|bits| bits.start % 8 == 0 && bits.end % 8 == 0);

        let mut operands = Vec::new();
        let content = match (&record.kind, &record.operands[..]) {
            (RecordKind::Declare, [address])
                if self.moving.contains(&part.variable)
                    && !code.twin.variables[part.variable].lost
                    && is_defined(address)
                    && let Some(offset) = Expression::offset(&expression.ops) =>
            {
                return log_home(code, part, address.value, offset, true);
            }
            (RecordKind::Declare, _) => return,
            (RecordKind::Assign { id, address, .. }, _) if record.is_kill() => {
                self.stored_content(id, address, position)
            }
            _ if record.is_kill() => Content::Killed,
            _ if !whole_bytes || !record.operands.iter().all(is_defined) => Content::Opaque,
            (RecordKind::Assign { .. }, [Operand { ty: "i8", value: "0" }])
                if expression.ops.is_empty() =>
            {
                Content::Zeros
            }
            (RecordKind::Value, [Operand { ty: "ptr", value }])
                if let [address @ .., Op::Deref] = &expression.ops[..]
                    && let Some(offset) = Expression::offset(address) =>
            {
                return log_home(code, part, value, offset, false);
            }
            _ => match self.widths(record) {
                Some(widths) => {
                    operands.extend(record.operands.iter().copied().zip(widths.iter().copied()));
                    Content::Computed { widths, expression: expression.clone() }
                }
                None => Content::Opaque,
            },
        };
        code.note(Site::Record { part: part.clone(), content }, &operands);
    }

    /// What a `#dbg_assign` without a value assigns: whatever its store writes.
    fn stored_content(&self, id: &str, address: &Operand<'_>, (block, index): Position) -> Content {
        let Some(stores) = self.stores.get(id).filter(|_| !address.is_undefined()) else {
            return Content::Killed;
        };
        let has_run = |&(store, is_alloca): &(Position, bool)| {
            is_alloca || (store.0 == block && store.1 < index)
        };
        if stores.iter().any(has_run) { Content::Memory } else { Content::Opaque }
    }

    /// The widths of a record's operands, if it computes a value from ones that we can log.
    fn widths(&self, record: &Record<'_>) -> Option<Vec<u32>> {
        let Expression { ops, is_value, .. } = &record.expression;
        let is_plain = matches!(ops[..], [] | [Op::Argument(0)]);
        let width = |operand: &Operand<'_>| {
            type_bits(operand.ty, self.pointer_bits).filter(|&width| ops.is_empty() || width <= 128)
        };
        let widths: Vec<u32> = record.operands.iter().map(width).collect::<Option<_>>()?;
        let size: usize = widths.iter().copied().map(operand_bytes).sum();
        ((is_plain || *is_value) && size <= MAX_OPERAND_BYTES).then_some(widths)
    }
}

fn log_home(code: &mut Code<'_>, part: &Part, base: &str, offset: i64, declared: bool) {
    let address = code.compute(format_args!("getelementptr i8, ptr {base}, i64 {offset}"));
    let size = i32::try_from(part.bytes.len()).unwrap_or(i32::MAX);
    let arguments = format!(", ptr {address}, i32 {size}, i32 {}", u8::from(declared));
    code.log("home", Site::Home(part.clone()), &arguments);
}
