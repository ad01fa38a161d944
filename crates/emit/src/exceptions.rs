//! Turns each function's [`ExceptionTable`] into data, in the format of GCC's `.gcc_except_table`.
//!
//! ```text
//! header        the encodings, and the distance to the end of the types
//! call sites    ELF: start, length, pad, first action.  WebAssembly: index, first action
//! actions       chains of (selector, distance to the next)
//! types         four bytes each, the last first
//! filters       lists of the numbers of types, each ended by 0
//! ```
//!
//! On ELF the table and the frame's entry hold only distances, to pointers that lie in writable data.
//! So the same object serves in a static program and in a shared library.

use gimli::{DW_EH_PE_absptr, DW_EH_PE_omit, DW_EH_PE_uleb128, DwEhPe};
use rustc_hash::FxHashMap;
use varloc_target::Format;

use crate::buffer::{Anchor, Buffer};
use crate::module::function::Handling;
use crate::{
    Binding, Clause, Contents, Data, Error, ExceptionTable, Function, Module, Options, Reference,
    Relocation, Symbol, SymbolId, SymbolKind, Visibility, WasmField,
};

/// Four bytes that give the distance to a pointer.
pub(crate) const INDIRECT: DwEhPe =
    DwEhPe(gimli::DW_EH_PE_indirect.0 | gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);

const TYPE_BYTES: u8 = 4;

pub(crate) fn add_tables(module: &mut Module, options: &Options) -> Result<(), Error> {
    let mut functions = std::mem::take(&mut module.functions);
    let mut writer = Writer { module, options, pointers: FxHashMap::default() };
    functions.iter_mut().try_for_each(|function| match options.format() {
        Format::Wasm => writer.attach_to_code(function),
        Format::Elf => writer.attach_to_frame(function),
    })?;
    module.functions = functions;
    Ok(())
}

struct Writer<'a> {
    module: &'a mut Module,
    options: &'a Options,
    /// The data that holds the address of each symbol.
    pointers: FxHashMap<SymbolId, SymbolId>,
}

impl Writer<'_> {
    fn attach_to_code(&mut self, function: &mut Function) -> Result<(), Error> {
        let references = function.relocations.iter_mut().map(|hole| &mut hole.reference);
        let mut uses = references
            .filter(|reference| matches!(reference, Reference::Wasm(WasmField::ExceptionTable)))
            .peekable();
        if uses.peek().is_none() {
            return Ok(());
        }
        let table = function.exceptions.as_ref();
        let table = table.ok_or_else(|| self.invalid(function.symbol, "has no exception table"))?;
        let actions = self.actions(function.symbol, table)?;
        let mut sites = Buffer::default();
        for (index, &first) in (0..).zip(&actions.starts) {
            [index, first].into_iter().for_each(|field| sites.uleb(field.into()));
        }
        let bytes = assemble(&sites, &actions, &table.types, DW_EH_PE_absptr);
        let table = self.define_table(function.symbol, bytes, None);
        let field = match self.options.is_position_independent {
            true => WasmField::Distance(table.into()),
            false => WasmField::Constant(table.into()),
        };
        uses.for_each(|reference| *reference = Reference::Wasm(field.clone()));
        Ok(())
    }

    fn attach_to_frame(&mut self, function: &mut Function) -> Result<(), Error> {
        let Some(table) = function.exceptions.as_ref().filter(|it| !it.landings.is_empty()) else {
            return Ok(());
        };
        let actions = self.actions(function.symbol, table)?;
        let sites = call_sites(table, &actions, function.instruction_size());
        let sites =
            sites.ok_or_else(|| self.invalid(function.symbol, "has a landing out of place"))?;
        let types: Vec<_> = table.types.iter().map(|ty| ty.map(|ty| self.pointer_to(ty))).collect();
        let personality = self.pointer_to(table.personality);

        let owner = &self.module.symbols[function.symbol];
        let section = match self.options.function_sections || owner.comdat.is_some() {
            true => format!(".gcc_except_table.{}", owner.name),
            false => ".gcc_except_table".into(),
        };
        let bytes = assemble(&sites, &actions, &types, INDIRECT);
        let table = self.define_table(function.symbol, bytes, Some(section));
        function.handling = Some(Handling { personality, table });
        Ok(())
    }

    fn invalid(&self, function: SymbolId, problem: &'static str) -> Error {
        Error::invalid(&self.module.symbols[function], problem)
    }

    fn actions(&self, function: SymbolId, table: &ExceptionTable) -> Result<Actions, Error> {
        match table.is_complete() {
            true => Ok(Actions::new(&table.actions)),
            false => Err(self.invalid(function, "names a type or an action that its table lacks")),
        }
    }

    /// A linker keeps the table with the copy of the function that it describes.
    fn define_table(
        &mut self,
        owner: SymbolId,
        table: Buffer,
        section: Option<String>,
    ) -> SymbolId {
        let owner = &self.module.symbols[owner];
        let symbol = self.module.symbols.push(Symbol {
            binding: Binding::Local,
            comdat: owner.comdat.clone(),
            section,
            ..Symbol::new(format!("GCC_except_table.{}", owner.name), SymbolKind::Data)
        });
        let relocations = table.holes.iter().map(|hole| {
            let Anchor::Symbol(ty) = hole.anchor else { unreachable!("only types are holes") };
            let reference = match self.options.format() {
                Format::Wasm => Reference::Pointer(ty.into()),
                Format::Elf => Reference::Relative32(ty.into()),
            };
            Relocation { offset: hole.offset, reference }
        });
        self.module.data.push(Data {
            relocations: relocations.collect(),
            is_read_only: true,
            ..Data::new(symbol, Contents::Bytes(table.bytes), TYPE_BYTES.into())
        });
        symbol
    }

    /// All files, of any compiler, share one pointer to a symbol that they share.
    fn pointer_to(&mut self, target: SymbolId) -> SymbolId {
        *self.pointers.entry(target).or_insert_with(|| {
            let Symbol { name, binding, .. } = &self.module.symbols[target];
            let mut pointer = Symbol::new(format!("DW.ref.{name}"), SymbolKind::Data);
            if *binding == Binding::Local {
                pointer.binding = Binding::Local;
            } else {
                (pointer.binding, pointer.visibility) = (Binding::Weak, Visibility::Hidden);
                pointer.comdat = Some(pointer.name.clone());
            }
            let pointer = self.module.symbols.push(pointer);
            let mut data = Data::new(pointer, Contents::Bytes(vec![0; 8]), 8);
            let reference = Reference::Pointer(target.into());
            data.relocations.push(Relocation { offset: 0, reference });
            self.module.data.push(data);
            pointer
        })
    }
}

#[derive(Default)]
struct Actions {
    records: Buffer,
    filters: Buffer,
    /// For each action, one more than the offset of its first record, or 0 if it only cleans up.
    starts: Vec<u32>,
}

impl Actions {
    fn new(actions: &[Vec<Clause>]) -> Self {
        let mut this = Actions::default();
        for clauses in actions {
            if clauses.iter().all(|clause| *clause == Clause::Cleanup) {
                this.starts.push(0);
                continue;
            }
            this.starts.push(this.records.offset() + 1);
            for (count, clause) in (1..).zip(clauses) {
                let selector = this.selector(clause);
                this.records.sleb(selector);
                // The next record follows this byte.
                this.records.byte((count < clauses.len()).into());
            }
        }
        this
    }

    fn selector(&mut self, clause: &Clause) -> i64 {
        match clause {
            Clause::Catch(number) => (*number).into(),
            Clause::Cleanup => 0,
            Clause::Filter(numbers) => {
                let start = self.filters.offset();
                numbers.iter().chain(&[0]).for_each(|&number| self.filters.uleb(number.into()));
                -1 - i64::from(start)
            }
        }
    }
}

/// The entries cover all the code, since C++ ends the program at a call that has none.
fn call_sites(table: &ExceptionTable, actions: &Actions, size: u32) -> Option<Buffer> {
    let (mut sites, mut covered) = (Buffer::default(), 0);
    let mut cover = |end: u32, pad, action| {
        let length = end.checked_sub(covered)?;
        if length > 0 {
            [covered, length, pad, action].into_iter().for_each(|field| sites.uleb(field.into()));
        }
        covered = end;
        Some(())
    };
    for landing in &table.landings {
        let pad = Some(landing.pad).filter(|pad| (1..size).contains(pad))?;
        cover(landing.code.start, 0, 0)?;
        cover(landing.code.end, pad, actions.starts[landing.action as usize])?;
    }
    cover(size, 0, 0)?;
    Some(sites)
}

fn assemble(
    sites: &Buffer,
    actions: &Actions,
    types: &[Option<SymbolId>],
    type_encoding: DwEhPe,
) -> Buffer {
    let mut body = Buffer::default();
    body.byte(DW_EH_PE_uleb128.0);
    body.uleb(sites.offset().into());
    body.append(sites.all());
    body.append(actions.records.all());

    // Pads are measured from the function's start.
    let mut table = Buffer::default();
    table.byte(DW_EH_PE_omit.0);
    if types.is_empty() && actions.filters.bytes.is_empty() {
        table.byte(DW_EH_PE_omit.0);
        table.append(body.all());
        return table;
    }
    table.byte(type_encoding.0);
    table.uleb(u64::from(body.offset()) + types.len() as u64 * u64::from(TYPE_BYTES));
    // The distance counts from its own end, so it can be padded to align the types.
    while !(table.offset() + body.offset()).is_multiple_of(TYPE_BYTES.into()) {
        table.bytes.last_mut().into_iter().for_each(|last| *last |= 0x80);
        table.byte(0);
    }
    table.append(body.all());
    for ty in types.iter().rev() {
        match *ty {
            Some(symbol) => table.hole(Anchor::Symbol(symbol), 0, TYPE_BYTES),
            None => table.fixed(0, TYPE_BYTES),
        }
    }
    table.append(actions.filters.all());
    table
}
