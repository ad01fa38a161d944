//! Writes a module: its header, its symbols with the functions among them, then the source program.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use varloc_source::SiteId;

use super::{Backend, Body, Unit, with_function};
use crate::generic::declare_routines;
use crate::ir::{
    Definition, Directives, Function, FunctionSymbol, Hook, Module, Spot, Symbol, SymbolData,
    Symbols,
};
use crate::text::{Declaration, Field, Labels, Printer, VERSION};

pub fn print<T: Backend>(unit: &Unit<T>) -> String {
    let module = &unit.module;
    let calls = inlined_calls(module, &unit.bodies);
    let labels = Labels::new(&module.source, &calls);
    let mut out = Printer::new(module, &labels, T::REGISTERS);
    write!(out, "mir {VERSION}\ntarget ");
    module.architecture.print(&mut out);
    writeln!(out, "\nstage {}", unit.stage);
    if !module.name.is_empty() {
        out.write("name ");
        out.string(&module.name);
        out.write("\n");
    }
    if module.directives != Directives::default() {
        out.declaration(&module.directives, "");
        out.write("\n");
    }
    module.alias_types.iter().for_each(|(id, data)| out.alias_type(id, data));
    out.blank_line();

    // A body goes with its symbol if that keeps both in order.
    let mut bodies = unit.bodies.iter().peekable();
    for (symbol, data) in module.symbols.iter().take(count_to_declare(&module.symbols)) {
        match bodies.next_if(|body| body.symbol() == symbol) {
            Some(body) => out.function(body, false),
            None => out.symbol_line(symbol, data),
        }
    }
    bodies.for_each(|body| out.function(body, true));

    let hooks = [("constructor", &module.constructors), ("destructor", &module.destructors)];
    for (keyword, hook) in
        hooks.iter().flat_map(|(word, all)| all.iter().map(move |hook| (word, hook)))
    {
        write!(out, "{keyword} ");
        hook.function.print(&mut out);
        out.fields()
            .field("priority", &Some(hook.priority).filter(|&p| p != Hook::DEFAULT_PRIORITY));
        out.fields().field("with", &hook.associated);
        out.write("\n");
    }
    out.blank_line();
    out.program(&calls);
    out.text.truncate(out.text.trim_end().len() + 1);
    out.text
}

/// For an error message: the line of text at `spot`, if there is one.
pub(super) fn quote<T: Backend>(module: &Module, body: &Body<T>, spot: Spot) -> String {
    let labels = Labels::new(&module.source, &inlined_calls(module, std::slice::from_ref(body)));
    let mut out = Printer::new(module, &labels, T::REGISTERS);
    with_function!(body, function => out.spot(function, spot));
    if out.text.is_empty() { out.text } else { format!(", in `{}`", out.text.trim()) }
}

/// The sites that others are inlined at. Only these need an identity, and so a label.
fn inlined_calls<T: Backend>(module: &Module, bodies: &[Body<T>]) -> BTreeSet<SiteId> {
    fn add_calls<Op>(function: &Function<Op>, module: &Module, calls: &mut FxHashSet<SiteId>) {
        let sites = &module.source.sites;
        let of_code =
            function.insts().filter_map(|inst| sites[inst.from.site.expand()?].inlined_at);
        let records = function.layout.iter().flat_map(|&block| &function.blocks[block].records);
        let of_records = records.filter_map(|record| record.inlined_at(&module.source));
        for call in of_code.chain(of_records) {
            let mut outer = Some(call);
            while let Some(call) = outer.filter(|&call| calls.insert(call)) {
                outer = sites[call].inlined_at;
            }
        }
    }
    let mut calls = FxHashSet::default();
    for body in bodies {
        with_function!(body, function => add_calls(function, module, &mut calls));
    }
    calls.into_iter().collect()
}

/// How many symbols are left without the routines at the end that the parser declares by itself.
fn count_to_declare(symbols: &Symbols) -> usize {
    let mut routines = Symbols::default();
    declare_routines(&mut routines);
    let all: Vec<_> = symbols.iter().map(|(_, data)| data).collect();
    let mut count = all.len();
    for (_, routine) in routines.iter().collect::<Vec<_>>().into_iter().rev() {
        count -= usize::from(all[..count].last() == Some(&routine));
    }
    count
}

impl<'a> Printer<'a> {
    fn blank_line(&mut self) {
        self.write(if self.text.ends_with("\n\n") { "" } else { "\n" });
    }

    fn symbol(&mut self, symbol: Symbol, data: &SymbolData) {
        write!(self, "{} ", data.keyword());
        symbol.print(self);
        self.fields_of(data, "");
    }

    fn symbol_line(&mut self, symbol: Symbol, data: &SymbolData) {
        self.symbol(symbol, data);
        self.write("\n");
    }

    /// A body can declare its symbol too, unless passes have changed its signature.
    fn function<T: Backend>(&mut self, body: &'a Body<T>, is_declared: bool) {
        let signature = with_function!(body, function => &function.signature);
        let (symbol, data) = (body.symbol(), &self.module.symbols[body.symbol()]);
        let is_same = matches!(&data.definition,
            Definition::Function(FunctionSymbol { signature: Some(own), .. }) if own == signature);
        self.blank_line();
        if is_same && !is_declared {
            self.symbol(symbol, data);
        } else {
            if !is_declared {
                self.symbol_line(symbol, data);
            }
            self.write("function ");
            symbol.print(self);
            self.write(" ");
            signature.print(self);
        }
        with_function!(body, function => self.body(function));
        self.blank_line();
    }
}
