//! Random functions for a machine of few registers, and seeded faults that the checker must catch.

use cranelift_entity::EntityRef;
use fastrand::Rng;

use super::allocate;
use super::check::{Rule, check};
use crate::analysis::{Cfg, Dominators};
use crate::ir::{
    Block, Edge, Opcode, Operand, Place, Provenance, SideEffect, Signature, Symbol, Type, Value,
};
use crate::machine::{Class, MachineOp, Register, RegisterFile, Registers, Role};

type Function = crate::ir::Function<Toy>;
type Inst = crate::ir::Inst<Toy>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Toy {
    Copy(u32),
    Constant(u8),
    Plain,
    /// Its result is tied to its first argument.
    TwoAddress,
    EarlyClobber,
    Call,
    Jump,
    Branch,
    Return,
}

const fn of_both_classes(bits: u64) -> Registers {
    Registers::from_bits(bits | bits << 32)
}

const ALLOCATABLE: Registers = of_both_classes(0b11111);

impl Opcode for Toy {
    const JUMP: Toy = Toy::Jump;

    fn is_terminator(self) -> bool {
        matches!(self, Toy::Jump | Toy::Branch | Toy::Return)
    }

    fn side_effect(self) -> SideEffect {
        SideEffect::Writes
    }
}

impl MachineOp for Toy {
    const REGISTERS: RegisterFile = RegisterFile {
        names: &[],
        callee_saved: of_both_classes(0b11000),
        partly_saved: Registers::range(Register::float(4), Register::float(4)),
        caller_saved: of_both_classes(0b100111),
        first_arguments: of_both_classes(0b1),
        scratch: [Register::general(5), Register::float(5)],
        saves_in_pairs: false,
        widest: Type::F64,
    };

    fn allocatable(_: &Function) -> Registers {
        ALLOCATABLE
    }

    fn spill_type(ty: Type) -> Type {
        ty
    }

    fn copy(ty: Type) -> Toy {
        Toy::Copy(ty.bits())
    }

    fn role(self) -> Role {
        match self {
            Toy::Copy(bits) => Role::Copy { bits },
            Toy::Constant(_) => Role::Rematerialisable,
            Toy::Call => Role::Call { returns_twice: false },
            _ => Role::Other,
        }
    }

    fn is_early_clobber(self) -> bool {
        self == Toy::EarlyClobber
    }

    fn clobbers(_: &Function, inst: &Inst) -> Registers {
        if inst.op == Toy::Call { Toy::REGISTERS.caller_saved } else { Registers::NONE }
    }

    fn tied_argument(_: &Function, inst: &Inst, _: usize) -> Option<usize> {
        (inst.op == Toy::TwoAddress).then_some(0)
    }
}

const TYPES: [Type; 2] = [Type::I32, Type::F64];

fn register(ty: Type, number: u8) -> Place {
    match Class::of(ty) {
        Class::Integer => Register::general(number).place(),
        Class::Float => Register::float(number).place(),
    }
}

fn inst(op: Toy, results: &[Operand], args: &[Operand]) -> Inst {
    Inst::new(op, results, args, Provenance::default())
}

/// Blocks with edges forwards and backwards, so that there are loops and irreducible cycles.
fn random_graph(random: &mut Rng) -> Function {
    let mut function = Function::new(Symbol::new(0), Signature::default());
    let count = random.usize(2..12);
    function.layout = (0..count).map(|_| function.new_block()).collect();
    for (id, block) in function.blocks.iter_mut() {
        if id.index() + 1 < count {
            let others = (0..random.usize(..3)).map(|_| random.usize(1..count));
            block.edges = others.chain([id.index() + 1]).map(|it| Block::new(it).into()).collect();
        }
        let params = (0..random.usize(..4)).map(|index| (TYPES[index % 2], None));
        let params: Vec<_> = match id.index() {
            0 => TYPES.map(|ty| (ty, Some(register(ty, 0)))).into(),
            _ => params.collect(),
        };
        let param = |(ty, place)| Operand { value: function.values.fresh(ty), place };
        block.params = params.into_iter().map(param).collect();
    }
    function
}

fn random_function(random: &mut Rng) -> Function {
    let mut function = random_graph(random);
    let cfg = Cfg::new(&function);
    let dominators = Dominators::new(&cfg);
    for &block in cfg.order() {
        let above = std::iter::successors(Some(block), |&it| dominators.parent(it));
        let mut known: Vec<Value> =
            above.flat_map(|it| function.blocks[it].definitions()).collect();
        let mut pick = |function: &Function, known: &[Value], ty| {
            let fitting = known.iter().copied().filter(|&it| function.values.ty(it) == ty);
            random.choice(fitting.collect::<Vec<_>>()).unwrap()
        };
        let mut choices = Rng::with_seed(pick(&function, &known, Type::I32).index() as u64);
        for _ in 0..choices.usize(..12) {
            let (ty, other) = (TYPES[choices.usize(..2)], TYPES[choices.usize(..2)]);
            let [a, b] = [ty, other].map(|ty| pick(&function, &known, ty));
            let result = function.values.fresh(ty);
            let at = |value, ty, number| Operand::at(value, register(ty, number));
            let plain = |op| inst(op, &[result.into()], &[a.into(), b.into()]);
            function.blocks[block].insts.push(match choices.usize(..8) {
                0 => inst(Toy::Constant(choices.u8(..)), &[result.into()], &[]),
                1 => inst(Toy::copy(ty), &[result.into()], &[a.into()]),
                2 => inst(Toy::Call, &[at(result, ty, 0)], &[at(a, ty, 1), at(b, other, 0)]),
                3 => plain(Toy::TwoAddress),
                4 => plain(Toy::EarlyClobber),
                _ => plain(Toy::Plain),
            });
            known.push(result);
        }
        let mut edges = function.blocks[block].edges.clone();
        for Edge { target, args } in &mut edges {
            let types = function.blocks[*target].param_values().map(|it| function.values.ty(it));
            *args = types.map(|ty| pick(&function, &known, ty)).collect();
        }
        let value = pick(&function, &known, Type::I32);
        function.blocks[block].insts.push(match edges.len() {
            0 => inst(Toy::Return, &[], &[Operand::at(value, register(Type::I32, 0))]),
            1 => inst(Toy::Jump, &[], &[]),
            _ => inst(Toy::Branch, &[], &[value.into()]),
        });
        function.blocks[block].edges = edges;
    }
    function
}

fn allocated(before: &Function) -> Function {
    let mut after = before.clone();
    allocate(&mut after).unwrap();
    after
}

fn broken_rule(before: &Function, after: &Function) -> Option<Rule> {
    check(before, after, ALLOCATABLE).err().map(|violation| violation.rule)
}

fn is_reload(inst: &Inst) -> bool {
    matches!(inst.args(), [Operand { place: Some(Place::Slot(_)), .. }])
}

#[test]
fn random_functions_are_allocated_rightly() {
    let mut reloads = 0;
    for seed in 0..400 {
        let before = random_function(&mut Rng::with_seed(seed));
        let after = allocated(&before);
        assert_eq!(check(&before, &after, ALLOCATABLE), Ok(()), "seed {seed}");
        reloads += after.insts().filter(|inst| is_reload(inst)).count();
    }
    assert!(reloads > 400, "the functions should be short of registers");
}

/// Six values that all live across a call, in a machine that preserves two.
fn crowded() -> Function {
    let mut function = Function::new(Symbol::new(0), Signature::default());
    let entry = function.new_block();
    function.layout.push(entry);
    let values: Vec<Operand> = (0..6).map(|_| function.values.fresh(Type::I32).into()).collect();
    let [tied, early] = [(); 2].map(|()| Operand::from(function.values.fresh(Type::I32)));
    let insts = &mut function.blocks[entry].insts;
    insts.extend(values.iter().map(|&value| inst(Toy::Plain, &[value], &[])));
    insts.push(inst(Toy::Call, &[], &[]));
    insts.extend(values.iter().map(|&value| inst(Toy::Plain, &[], &[value])));
    insts.push(inst(Toy::TwoAddress, &[tied], &[values[0]]));
    insts.push(inst(Toy::EarlyClobber, &[early], &[tied]));
    insts.push(inst(Toy::Return, &[], &[Operand::at(early.value, register(Type::I32, 0))]));
    function
}

/// The rule that the checker finds broken, once `spoil` has changed the allocated code.
fn caught(spoil: impl FnOnce(&mut Vec<Inst>)) -> Option<Rule> {
    let before = crowded();
    let mut after = allocated(&before);
    assert_eq!(broken_rule(&before, &after), None);
    spoil(&mut after.blocks[before.entry()].insts);
    broken_rule(&before, &after)
}

fn find(insts: &mut [Inst], is_wanted: impl Fn(&Inst) -> bool) -> &mut Inst {
    insts.iter_mut().find(|inst| is_wanted(inst)).unwrap()
}

fn move_to_another_register(operand: &mut Operand) {
    let next = (Register::of(*operand).unwrap().index() + 1) % 5;
    operand.place = Some(register(Type::I32, next));
}

#[test]
fn a_wrong_register_is_caught() {
    let is_use = |inst: &Inst| inst.op == Toy::Plain && inst.results().is_empty();
    let rule = caught(|insts| {
        let last = insts.iter_mut().rfind(|inst| is_use(inst)).unwrap();
        let others = ALLOCATABLE & Toy::REGISTERS.callee_saved;
        let other = others.iter().find(|it| Some(it.place()) != last.args()[0].place).unwrap();
        last.args_mut()[0].place = Some(other.place());
    });
    assert_eq!(rule, Some(Rule::WrongValue));
}

#[test]
fn every_missing_reload_is_caught() {
    let after = allocated(&crowded());
    let reloads = after.insts().zip(0..).filter(|(inst, _)| is_reload(inst));
    let rules: Vec<_> =
        reloads.map(|(_, index)| caught(|insts| drop(insts.remove(index)))).collect();
    assert!(rules.len() >= 4, "four values must be spilled");
    assert!(rules.iter().all(|it| matches!(it, Some(Rule::WrongValue | Rule::Destroyed))));
}

#[test]
fn a_value_kept_in_a_register_that_a_call_destroys_is_caught() {
    let rule = caught(|insts| {
        let reload = insts.remove(insts.iter().position(is_reload).unwrap());
        assert!(Toy::REGISTERS.caller_saved.contains(Register::of(reload.results()[0]).unwrap()));
        insts.insert(insts.iter().position(|inst| inst.op == Toy::Call).unwrap(), reload);
    });
    assert_eq!(rule, Some(Rule::Destroyed));
}

#[test]
fn broken_constraints_are_caught() {
    let spoil = |op, change: fn(&mut [Operand])| {
        caught(|insts| change(find(insts, |inst| inst.op == op).operands_mut()))
    };
    assert_eq!(spoil(Toy::Return, |it| move_to_another_register(&mut it[0])), Some(Rule::Fixed));
    assert_eq!(spoil(Toy::TwoAddress, |it| move_to_another_register(&mut it[0])), Some(Rule::Tied));
    assert_eq!(spoil(Toy::EarlyClobber, |it| it[0].place = it[1].place), Some(Rule::Overlap));
    let reserved = |it: &mut [Operand]| it[0].place = Some(register(Type::I32, 7));
    assert_eq!(spoil(Toy::Plain, reserved), Some(Rule::Forbidden));
    assert_eq!(caught(|insts| find(insts, is_reload).op = Toy::Copy(8)), Some(Rule::Truncated));
    assert_eq!(caught(|insts| insts.retain(|inst| inst.op != Toy::Call)), Some(Rule::Changed));
}

#[test]
fn missing_moves_on_an_edge_are_caught() {
    // A loop that swaps its two parameters.
    let mut before = Function::new(Symbol::new(0), Signature::default());
    before.layout = (0..3).map(|_| before.new_block()).collect();
    let [entry, body, exit] = before.layout[..] else { unreachable!() };
    let [a, b, p, q] = [(); 4].map(|()| before.values.fresh(Type::I32));
    let edge = |args: [Value; 2]| Edge { target: body, args: args[..].into() };
    let blocks = &mut before.blocks;
    blocks[entry].insts =
        vec![inst(Toy::Plain, &[a.into(), b.into()], &[]), inst(Toy::Jump, &[], &[])];
    blocks[entry].edges.push(edge([a, b]));
    blocks[body].params = vec![p.into(), q.into()];
    blocks[body].insts.push(inst(Toy::Branch, &[], &[p.into()]));
    blocks[body].edges.extend([edge([q, p]), exit.into()]);
    blocks[exit].insts.push(inst(Toy::Return, &[], &[]));

    let mut after = allocated(&before);
    assert_eq!(broken_rule(&before, &after), None);
    let back = after.blocks[body].edges[0].target;
    after.blocks[back].insts.retain(|inst| inst.op == Toy::Jump);
    assert_eq!(broken_rule(&before, &after), Some(Rule::WrongValue));
}
