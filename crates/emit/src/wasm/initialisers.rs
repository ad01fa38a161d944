//! Functions that run constructors and destructors, which WebAssembly has no tables for.

use wasm_encoder::{Encode, Instruction};

use crate::{
    Binding, Function, Initialiser, LinkerGlobal, Module, Options, Reference, Relocation,
    Signature, Symbol, SymbolId, SymbolKind, ValueType, WasmField,
};

const CALL: u8 = 0x10;
const GLOBAL_GET: u8 = 0x23;
const I32_CONST: u8 = 0x41;

/// Replaces the destructors with constructors that pass them to `__cxa_atexit`.
pub(crate) fn register_destructors(module: &mut Module, options: &Options) {
    let at_exit = |module: &mut Module| {
        let known = module.symbols.iter().find(|(_, symbol)| symbol.name == "__cxa_atexit");
        let known = known.map(|(id, _)| id);
        known.unwrap_or_else(|| {
            module.symbols.push(Symbol::new("__cxa_atexit", SymbolKind::Function))
        })
    };
    let mut at_exit_symbol = None;
    for destructor in std::mem::take(&mut module.destructors) {
        let name = module.symbols[destructor.function].name.clone();
        let comdat = destructor.associated.and_then(|symbol| module.symbols[symbol].comdat.clone());

        // A handler takes a pointer, and an indirect call checks that.
        let mut handler = Body::new();
        handler.run(module, destructor.function);
        let handler = handler.define(module, format!("{name}.at_exit"), words(1, 0));

        let mut registrar = Body::new();
        registrar.point_to(handler, options);
        registrar.add(&[Instruction::I32Const(0), Instruction::I32Const(0)]);
        registrar.call(*at_exit_symbol.get_or_insert_with(|| at_exit(module)), words(3, 1));
        registrar.add(&[Instruction::Drop]);
        let function = registrar.define(module, format!("{name}.register"), Signature::default());

        module.symbols[handler].comdat.clone_from(&comdat);
        module.symbols[function].comdat = comdat;
        module.constructors.push(Initialiser { function, ..destructor });
    }
}

/// Replaces the constructors, if there are any, with one function that calls them in order.
pub(crate) fn call_constructors(module: &mut Module) -> Option<SymbolId> {
    let mut constructors = std::mem::take(&mut module.constructors);
    constructors.first()?;
    constructors.sort_by_key(|constructor| constructor.priority);
    let mut body = Body::new();
    for constructor in constructors {
        body.run(module, constructor.function);
    }
    Some(body.define(module, "__wasm_call_ctors".into(), Signature::default()))
}

fn words(parameters: usize, results: usize) -> Signature {
    Signature {
        parameters: vec![ValueType::I32; parameters],
        results: vec![ValueType::I32; results],
    }
}

/// A function with no locals, in the making.
struct Body {
    code: Vec<u8>,
    relocations: Vec<Relocation>,
}

impl Body {
    fn new() -> Self {
        Body { code: vec![0], relocations: Vec::new() }
    }

    fn add(&mut self, instructions: &[Instruction<'_>]) {
        for instruction in instructions {
            instruction.encode(&mut self.code);
        }
    }

    fn with_hole(&mut self, opcode: u8, field: WasmField) {
        self.code.push(opcode);
        let offset = self.code.len() as u32;
        self.relocations.push(Relocation { offset, reference: Reference::Wasm(field) });
        self.code.extend([0; 5]);
    }

    /// Pushes a pointer to one of the module's own functions.
    fn point_to(&mut self, function: SymbolId, options: &Options) {
        if !options.is_position_independent {
            return self.with_hole(I32_CONST, WasmField::Constant(function.into()));
        }
        self.with_hole(GLOBAL_GET, WasmField::LinkerGlobal(LinkerGlobal::TableBase));
        self.with_hole(I32_CONST, WasmField::Distance(function.into()));
        self.add(&[Instruction::I32Add]);
    }

    fn call(&mut self, callee: SymbolId, signature: Signature) {
        self.with_hole(CALL, WasmField::Callee(callee, signature));
    }

    /// Calls a constructor or a destructor, and drops what it returns.
    fn run(&mut self, module: &Module, function: SymbolId) {
        let own = module.symbols[function].signature.as_ref();
        let results = own.map(|own| own.results.clone()).unwrap_or_default();
        let drops = vec![Instruction::Drop; results.len()];
        self.call(function, Signature { parameters: Vec::new(), results });
        self.add(&drops);
    }

    fn define(mut self, module: &mut Module, name: String, signature: Signature) -> SymbolId {
        self.add(&[Instruction::End]);
        let symbol = module.symbols.push(Symbol {
            binding: Binding::Local,
            signature: Some(signature),
            ..Symbol::new(name, SymbolKind::Function)
        });
        let function =
            Function { relocations: self.relocations, ..Function::new(symbol, self.code) };
        module.functions.push(function);
        symbol
    }
}
