//! Input that breaks a rule gets an error that names the culprit.

use varloc_emit::source::*;
use varloc_emit::*;

use crate::support::TARGETS;
use crate::support::source::Source;

/// The error for a module with a function `f` and data `d`, once `spoil` has changed it.
fn refusal(target: Target, spoil: impl FnOnce(&mut Module, SymbolId, SymbolId)) -> String {
    let mut module = Module::default();
    let f = module.symbols.push(Symbol::new("f", SymbolKind::Function));
    let d = module.symbols.push(Symbol::new("d", SymbolKind::Data));
    module.symbols[f].signature = Some(Signature::default());
    module.functions.push(Function::new(f, vec![0; 8]));
    module.data.push(Data::new(d, Contents::Bytes(vec![1; 8]), 1));
    spoil(&mut module, f, d);
    let program = Program::default();
    Emitter::new(&program, Options::new(target)).unwrap().object(module).unwrap_err().to_string()
}

#[test]
fn faults_in_an_exception_table() {
    let with = |clause: Clause, landing: Landing| {
        refusal(Target::Aarch64, |module, f, _| {
            let mut table = ExceptionTable::new(f);
            (table.actions, table.landings) = (vec![vec![clause]], vec![landing]);
            module.functions[0].exceptions = Some(table.into());
        })
    };
    assert!(with(Clause::Catch(1), Landing::new(0..4, 4, 0)).contains("its table lacks"));
    assert!(with(Clause::Cleanup, Landing::new(0..4, 4, 1)).contains("its table lacks"));
    assert!(with(Clause::Cleanup, Landing::new(0..4, 0, 0)).contains("out of place"));
    assert!(with(Clause::Cleanup, Landing::new(0..12, 4, 0)).contains("out of place"));
}

#[test]
fn faults_in_a_module() {
    type Spoil = fn(&mut Module, SymbolId, SymbolId);
    fn pointer(offset: u32, to: SymbolId) -> Vec<Relocation> {
        vec![Relocation { offset, reference: Reference::Pointer(to.into()) }]
    }
    let cases: [(Spoil, &str); 9] = [
        (|m, _, _| m.data.push(m.data[0].clone()), "`d` is defined twice"),
        (|m, f, _| m.data[0].symbol = f, "`f` has a definition of another kind"),
        (|m, _, _| m.data[0].alignment = 3, "`d` has an alignment"),
        (|m, f, _| m.data[0].relocations = pointer(6, f), "`d` has a relocation over"),
        (|m, _, d| m.symbols[d].name = "f".into(), "`f` is the name of two symbols"),
        (|m, _, d| m.symbols[d].binding = Binding::Common, "`d` is common, but"),
        (|m, _, d| m.symbols[d].alias = Some(Address::from(d)), "`d` is an alias for nothing"),
        (
            |m, f, _| {
                (m.functions, m.symbols[f].binding) = (Vec::new(), Binding::Local);
                m.data[0].relocations = pointer(0, f);
            },
            "`f` is local, but has no definition",
        ),
        (
            |m, _, d| {
                m.data[0].contents = Contents::Zeros(1 << 31);
                m.symbols[d].section = Some("own".into());
            },
            "`d` takes the file's",
        ),
    ];
    for target in TARGETS {
        for (spoil, expected) in cases {
            let message = refusal(target, spoil);
            assert!(message.starts_with(expected), "{message}");
        }
    }
}

#[test]
fn a_call_with_the_wrong_type_or_for_the_wrong_target() {
    let call = |module: &mut Module, f, _| {
        let signature = Signature { parameters: vec![ValueType::I32], results: vec![] };
        let reference = Reference::Wasm(WasmField::Callee(f, signature));
        module.functions[0].relocations.push(Relocation { offset: 2, reference });
    };
    assert_eq!(
        refusal(Target::Wasm32, call),
        "`f` is called with a WebAssembly type other than its own"
    );
    assert_eq!(refusal(Target::Aarch64, call), "`f` has a relocation for other instructions");
}

#[test]
fn a_table_of_constructors_on_wasm() {
    let message =
        refusal(Target::Wasm32, |m, _, d| m.symbols[d].section = Some(".init_array.5".into()));
    assert_eq!(message, "`d` is in a section that WebAssembly never runs");
}

/// The error for the debug information of a function `f`, once `spoil` has changed it.
fn undescribed(target: Target, spoil: impl FnOnce(&mut Source, &mut FunctionDebug)) -> String {
    let mut source = Source::new();
    let mut debug = FunctionDebug::new(source.function("f", 1));
    spoil(&mut source, &mut debug);
    let symbol = Module::default().symbols.push(Symbol::new("f", SymbolKind::Function));
    let emitter = Emitter::new(&source.program, Options::new(target)).unwrap();
    emitter.describe(&mut Function::new(symbol, vec![0; 8]), &debug).unwrap_err().to_string()
}

#[test]
fn a_row_inside_an_instruction() {
    let message = undescribed(Target::Aarch64, |source, debug| {
        debug.rows.push(Row::new(2, Some(source.site(2, debug.subprogram, None))));
    });
    assert_eq!(message, "`f` has a line row or an end inside an instruction");
}

#[test]
fn a_place_of_the_other_target() {
    for (target, origin, base) in [
        (Target::Aarch64, Origin::Local(0, ValueType::I32), FrameBase::Local(0)),
        (Target::Aarch64, Origin::StackPointer, FrameBase::StackPointer),
        (Target::Wasm32, Origin::Register(0), FrameBase::Register(29)),
        (Target::Wasm32, Origin::Memory(Base::Register(31), 8), FrameBase::Cfa),
    ] {
        let location = Location::value(origin, 32);
        let as_variable = undescribed(target, |source, debug| {
            debug.variables.push(source.program.variables.push(Variable::default()).into());
            let mut calculator = history::Calculator::new();
            calculator.assign(0, 0, None, location.clone(), []);
            debug.histories = calculator.finish(8).unwrap();
        });
        let as_argument = undescribed(target, |_, debug| {
            let mut call = Call::new(4, None);
            call.arguments.push((0, location));
            debug.calls = Some(vec![call]);
        });
        let as_base = undescribed(target, |_, debug| debug.frame_base = Some(base));
        let expected = "`f` names a place that only another target has";
        assert_eq!([as_variable, as_argument, as_base], [expected; 3]);
    }
}

#[test]
fn cycles_in_the_source() {
    type Spoil = fn(&mut Program, ScopeId, TypeId, SiteId);
    let cases: [(Spoil, &str); 4] = [
        (|p, block, _, _| p.scopes[block].parent = Some(block.into()), "a scope inside itself"),
        (|p, _, ty, _| p.types[ty].parent = Some(ty.into()), "a declaration inside itself"),
        (
            |p, _, _, site| p.sites[site].inlined_at = Some(site),
            "a call that is inlined into itself",
        ),
        (
            |p, _, ty, _| {
                p.types[ty].kind = TypeKind::Derived { modifier: Modifier::Const, base: Some(ty) }
            },
            "a type that is another name for itself",
        ),
    ];
    for (spoil, expected) in cases {
        let mut source = Source::new();
        let mut debug = FunctionDebug::new(source.function("f", 1));
        let block = source.scope(ScopeKind::Block, Some(debug.subprogram.into()), 1);
        let (ty, site) = (source.base("int", 4, gimli::DW_ATE_signed), source.site(1, block, None));
        source.variable("v", block, ty);
        debug.rows.push(Row::new(0, Some(site)));
        spoil(&mut source.program, block, ty, site);

        let written =
            Emitter::new(&source.program, Options::new(Target::Aarch64)).and_then(|emitter| {
                let mut module = Module::default();
                let symbol = module.symbols.push(Symbol::new("f", SymbolKind::Function));
                module.functions.push(Function::new(symbol, vec![0; 4]));
                emitter.describe(&mut module.functions[0], &debug)?;
                emitter.object(module)
            });
        assert_eq!(
            written.unwrap_err().to_string(),
            format!("the debug information has {expected}")
        );
    }
}
