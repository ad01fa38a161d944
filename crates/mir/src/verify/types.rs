//! The operands of generic instructions, and what each legalising pass leaves true.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Fault, Legality, Spot, references, vectors};
use crate::analysis::Cfg;
use crate::generic::{BinaryOp, BitsOp, CallKind, Function, Inst, Op, Ordering, needs_expanding};
use crate::ir::{
    BlockData, Definition, Edge, Exceptions, Immediate, Module, Opcode, Operand, Parameter,
    Signature, Type, Value,
};
use crate::{Error, Result};

type Types = SmallVec<[Type; 4]>;

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    pointer: Type,
    /// The type of a comparison's result.
    truth: Type,
    passes_any_vector: bool,
    is_split: bool,
    is_legalised: bool,
    is_expanded: bool,
    has_switches: bool,
    has_lifetimes: bool,
    has_queries: bool,
}

pub fn verify(module: &Module, function: &Function, legality: Legality) -> Result<(), Fault> {
    let is_legalised = legality.has_legal_types;
    let checker = Checker {
        module,
        function,
        pointer: module.pointer(),
        truth: if is_legalised { Type::I32 } else { Type::I1 },
        passes_any_vector: !legality.passes_legal_vectors,
        is_split: legality.has_legal_vectors,
        is_legalised,
        is_expanded: legality.is_expanded,
        has_switches: !legality.has_no_switches,
        has_lifetimes: !legality.has_no_lifetimes,
        has_queries: !legality.has_no_queries,
    };
    let cfg = legality.has_no_unreachable_blocks.then(|| Cfg::new(function));
    for &id in &function.layout {
        let block = &function.blocks[id];
        Spot::Block(id).check(|| {
            let is_live = cfg.as_ref().is_none_or(|cfg| cfg.is_reachable(id));
            require!(is_live, "`simplify-flow` leaves no unreachable block");
            let params = checker.definitions(&block.params)?;
            match id == function.entry() {
                true => same("parameters", &params, &types_of(&function.signature.params)),
                false => Ok(()),
            }
        })?;
        for index in 0..block.insts.len() {
            Spot::Inst(id, index).check(|| checker.inst(block, index))?;
        }
        for (index, record) in block.records.iter().enumerate() {
            let mut types = record.operands().iter().map(|&operand| function.values.ty(operand));
            Spot::Record(id, index).check(|| types.try_for_each(|ty| checker.unless_split(ty)))?;
        }
    }
    Spot::Function.check(|| {
        require!(function.frame.base.is_none(), "there is no frame base before selection");
        let Signature { params, results, .. } = &function.signature;
        checker.passed(params.iter().chain(results).map(|param| param.ty))?;
        let mut results = results.iter();
        results.try_for_each(|result| checker.legal(result.ty))
    })
}

fn types_of(params: &[Parameter]) -> Types {
    params.iter().map(|param| param.ty).collect()
}

fn listed(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

fn same(what: &str, found: &[Type], expected: &[Type]) -> Result<()> {
    let (found_list, expected_list) = (|| listed(found), || listed(expected));
    require!(found == expected, "expected {what} ({}), found ({})", expected_list(), found_list());
    Ok(())
}

impl Checker<'_> {
    fn unless_split(&self, ty: Type) -> Result<()> {
        let is_left = !self.is_split || !ty.is_vector() || ty.is_legal_vector();
        require!(is_left, "`split-vectors` leaves no {ty}");
        Ok(())
    }

    /// Checks the types that cross a call, or go into or out of assembly.
    fn passed(&self, mut types: impl Iterator<Item = Type>) -> Result<()> {
        let is_right =
            self.passes_any_vector || types.all(|ty| !ty.is_vector() || ty.is_legal_vector());
        require!(is_right, "no such vector is passed or returned after `lower-vector-abi`");
        Ok(())
    }

    fn legal(&self, ty: Type) -> Result<()> {
        let has_register = match ty {
            Type::Int(bits) => bits == 32 || bits == 64,
            Type::F128 => self.module.target().has_quad_registers,
            Type::F16 => false,
            Type::F32 | Type::F64 => true,
            Type::Exception | Type::ExternRef | Type::FuncRef => {
                return self.only_on(Exceptions::Instructions);
            }
            Type::Vector(_) => return self.unless_split(ty),
        };
        require!(has_register || !self.is_legalised, "`legalise-integers` leaves no {ty}");
        Ok(())
    }

    fn only_on(&self, scheme: Exceptions) -> Result<()> {
        require!(
            self.module.target().exceptions == scheme,
            "exceptions work otherwise on this target"
        );
        Ok(())
    }

    /// Checks what an operation that deals with exceptions needs besides its operands.
    fn exceptional(&self, op: Op) -> Result<()> {
        let table = self.function.exceptions.as_ref();
        match op {
            Op::LandingPad { action } => {
                let exists = table.is_some_and(|table| (action as usize) < table.actions.len());
                require!(exists, "this is not one of the function's `actions`");
                if self.module.directives.has_emscripten_exceptions {
                    return Ok(());
                }
                return self.only_on(Exceptions::Tables);
            }
            Op::Payload { tag } | Op::Throw { tag } => {
                require!(self.module.symbols[tag].definition == Definition::Tag, "this is no tag");
            }
            Op::ExceptionTable => require!(table.is_some(), "this function has no `personality`"),
            _ => return Ok(()),
        }
        self.only_on(Exceptions::Instructions)
    }

    fn value(&self, value: Value) -> Result<Type> {
        let (ty, pointer) = (self.function.values.ty(value), self.pointer);
        let immediate = self.function.values.as_immediate(value);
        let is_address =
            matches!(immediate, Some(Immediate::Symbol { .. } | Immediate::Slot { .. }));
        require!(!is_address || ty == pointer, "an address is an {pointer}, not an {ty}");
        for &lane in self.function.values.lanes(value).unwrap_or_default() {
            let is_address =
                matches!(self.function.values.as_immediate(lane), Some(Immediate::Symbol { .. }));
            require!(!is_address || !self.is_split, "`split-vectors` leaves no address in a list");
            require!(
                !is_address || ty.lane() == pointer,
                "an address is an {pointer}, not an {}",
                ty.lane()
            );
        }
        self.legal(ty).map(|()| ty)
    }

    fn operands(&self, operands: &[Operand]) -> Result<Types> {
        let is_placed = operands.iter().any(|operand| operand.place.is_some());
        require!(!is_placed, "operands have no places before selection");
        operands.iter().map(|operand| self.value(operand.value)).collect()
    }

    fn definitions(&self, operands: &[Operand]) -> Result<Types> {
        let types = self.operands(operands)?;
        let is_immediate = |operand: &Operand| self.function.values.is_immediate(operand.value);
        require!(!operands.iter().any(is_immediate), "an immediate cannot be defined");
        Ok(types)
    }

    fn inst(&self, block: &BlockData<Op>, index: usize) -> Result<()> {
        let inst = &block.insts[index];
        // A shuffle's mask is in no register.
        let (held, mask) = match inst.args() {
            [sources @ .., mask] if inst.op == Op::Shuffle => (sources, Some(mask.value)),
            all => (all, None),
        };
        let (mut results, mut args) = (self.definitions(inst.results())?, self.operands(held)?);
        args.extend(mask.map(|mask| self.function.values.ty(mask)));
        vectors::stage(&self.function.values, inst, self.is_split)?;
        if inst.op.is_lanewise() {
            if self.is_split {
                vectors::masks_to_truths(inst.op, &mut args, &mut results, self.truth)?;
            }
            vectors::narrow_to_lane(inst.op, &mut args, &mut results)?;
        } else if matches!(inst.op, Op::Call { .. } | Op::Assembly { .. }) {
            self.passed(args.iter().chain(&results).copied())?;
        }
        if let (Op::Call { .. }, [callee @ Type::FuncRef, ..]) = (inst.op, &mut args[..]) {
            *callee = self.pointer;
        }
        // A target's vectors may have high products of any width.
        let is_on_lanes = || self.is_split && self.function.values.ty(inst.result()).is_vector();
        let op = match inst.op {
            Op::MultiplyHigh { .. } if results.len() == 1 && is_on_lanes() => {
                Op::Binary { op: BinaryOp::Mul }
            }
            op => op,
        };
        match self.declared_types(op) {
            _ if references::is_concerned(inst.op, &args, &results) => {
                references::verify(self.module, inst.op, &args, &results, self.truth)?;
            }
            Some((expected_args, expected_results)) => {
                same("arguments", &args, &expected_args)?;
                same("results", &results, &expected_results)?;
            }
            None => self.inferred_types(op, &args, &results)?,
        }
        self.exceptional(inst.op)?;
        super::facts::verify(self.function, inst)?;
        let is_left = self.is_expanded && needs_expanding(&self.function.values, inst);
        require!(!is_left, "`expand-operations` leaves no such operation");
        match inst.op {
            Op::Call { kind: CallKind::MustTail, .. } => {
                let next = &block.insts[index + 1];
                let returns = next.op == Op::Return && next.args() == inst.results();
                require!(returns, "a return of its results must follow a `musttail` call");
            }
            Op::ThreadLocalAddress { symbol } => {
                let is_thread_local = self.module.symbols[symbol].thread_local.is_some();
                require!(is_thread_local, "this symbol is not thread-local");
            }
            Op::Lifetime { .. } => {
                require!(self.has_lifetimes, "`drop-lifetimes` leaves no such operation");
            }
            op if op.is_query() => {
                require!(self.has_queries, "`drop-queries` leaves no such operation");
            }
            Op::Intrinsic { intrinsic } => {
                let args: SmallVec<[Value; 4]> = inst.arg_values().collect();
                let checked = intrinsic.check_constants(&self.function.values, &args);
                checked.map_err(|error| Error::invalid(error.to_string()))?;
            }
            Op::Shuffle => vectors::mask(&self.function.values, inst)?,
            Op::VaStart => {
                require!(self.function.signature.fixed.is_some(), "this function is not variadic");
            }
            op if op.is_terminator() => self.edges(inst, &block.edges)?,
            _ => {}
        }
        Ok(())
    }

    /// The arguments and results of an operation that has only one form.
    fn declared_types(&self, op: Op) -> Option<(Types, Types)> {
        let pointer = self.pointer;
        let (args, results): (&[Type], &[Type]) = match op {
            Op::Call { signature, .. } => {
                let signature = &self.function.signatures[signature];
                let args = [pointer].into_iter().chain(types_of(&signature.params));
                return Some((args.collect(), types_of(&signature.results)));
            }
            Op::Intrinsic { intrinsic } => {
                let held = |ty: Type| if self.legal(ty).is_ok() { ty } else { ty.widened() };
                let args = intrinsic.args().map(held).collect();
                return Some((args, intrinsic.results().map(held).collect()));
            }
            Op::Return => (&types_of(&self.function.signature.results), &[]),
            Op::Advance => (&[pointer; 2], &[pointer]),
            Op::MultiplyHigh { .. } => (&[Type::I64; 2], &[Type::I64]),
            Op::MemoryCopy { .. } => (&[pointer; 3], &[]),
            Op::StackAllocate { .. } | Op::MemoryGrow | Op::StripSignature => {
                (&[pointer], &[pointer])
            }
            Op::Lifetime { .. } | Op::StackRestore | Op::VaStart | Op::Throw { .. } => {
                (&[pointer], &[])
            }
            Op::LandingPad { .. } => (&[], &[pointer, Type::I32]),
            Op::Catch => (&[], &[Type::Exception]),
            Op::Payload { .. } => (&[Type::Exception], &[pointer]),
            Op::Rethrow => (&[Type::Exception], &[]),
            Op::StackSave
            | Op::MemorySize
            | Op::ThreadLocalAddress { .. }
            | Op::ExceptionTable
            | Op::FrameAddress
            | Op::ThreadPointer
            | Op::ReturnAddress => (&[], &[pointer]),
            Op::Branch => (&[self.truth], &[]),
            Op::Table => (&[Type::I32], &[]),
            Op::Fence { .. } | Op::Trap { .. } | Op::Stop | Op::Jump | Op::Unreachable => {
                (&[], &[])
            }
            _ => return None,
        };
        Some((args.into(), results.into()))
    }

    /// Checks an operation that works at several types.
    fn inferred_types(&self, op: Op, args: &[Type], results: &[Type]) -> Result<()> {
        use Type::Int;
        require!(
            !args.iter().chain(results).any(|&ty| ty == Type::Exception),
            "this takes no exnref"
        );
        let (pointer, truth) = (self.pointer, self.truth);
        let uniform = |count, is_float| {
            matches!(results, [ty] if ty.is_float() == is_float
                && args.len() == count && args.iter().all(|arg| arg == ty))
        };
        let compares = |is_float| {
            matches!(args, [a, b] if a == b && a.is_float() == is_float) && results == [truth]
        };
        let converts = |rule: fn(Type, Type) -> bool| match (args, results) {
            (&[from], &[to]) => rule(from, to),
            _ => false,
        };
        let atomic = |memory: Type, count| {
            matches!((args, results), (&[address, ref rest @ ..], &[ty @ Int(_)])
                if address == pointer && rest.len() == count && rest.iter().all(|&arg| arg == ty)
                    && self.accesses(memory, Ordering::SeqCst, ty))
        };
        let (holds, rule) = match op {
            Op::Binary { .. } | Op::RotateLeft | Op::Lanes { .. } => {
                (uniform(2, false), "two integers of its own type")
            }
            Op::Bits { op: BitsOp::SwapBytes } => (
                uniform(1, false) && args[0].bits().is_multiple_of(16),
                "an even number of bytes, of its own type",
            ),
            Op::Bits { .. } | Op::Absolute => (uniform(1, false), "an integer of its own type"),
            Op::SignExtendLow { bits } => (
                uniform(1, false)
                    && matches!((bits, args[0]), (8 | 16, Type::I32) | (8 | 16 | 32, Type::I64)),
                "an i32 or i64 of its own type, and fewer `bits`: 8, 16 or 32",
            ),
            Op::FloatUnary { .. } => (uniform(1, true), "a float of its own type"),
            Op::FloatBinary { .. } => (uniform(2, true), "two floats of its own type"),
            Op::MultiplyAdd => (uniform(3, true), "three floats of its own type"),
            Op::Compare { .. } => (compares(false), "two integers of one type, for a truth value"),
            Op::FloatCompare { .. } => {
                (compares(true), "two floats of one type, for a truth value")
            }
            Op::Select => (
                matches!(results, &[ty] if args == [truth, ty, ty]),
                "a truth value and two values of its own type",
            ),
            Op::ZeroExtend | Op::SignExtend => (
                converts(|from, to| matches!((from, to), (Int(a), Int(b)) if a < b)),
                "an integer, for a wider one",
            ),
            Op::Truncate => (
                converts(|from, to| matches!((from, to), (Int(a), Int(b)) if a > b)),
                "an integer, for a narrower one",
            ),
            Op::Bitcast => (
                converts(|from, to| from != to && from.bits() == to.bits()),
                "a value, for another type of its size",
            ),
            Op::FloatConvert => (
                converts(|from, to| from != to && from.is_float() && to.is_float()),
                "a float, for one of another size",
            ),
            Op::FloatToInt { .. } | Op::SaturateToInt { .. } => {
                (converts(|from, to| from.is_float() && !to.is_float()), "a float, for an integer")
            }
            Op::IntToFloat { .. } => {
                (converts(|from, to| !from.is_float() && to.is_float()), "an integer, for a float")
            }
            Op::Load { memory, ordering, .. } => (
                args == [pointer]
                    && matches!(results, &[ty] if self.accesses(memory, ordering, ty)),
                "an address, for a value that holds what it loads",
            ),
            Op::Store { memory, ordering, .. } => (
                matches!((args, results), (&[address, ty], [])
                    if address == pointer && self.accesses(memory, ordering, ty)),
                "an address and a value that holds what it stores, for no result",
            ),
            Op::AtomicUpdate { memory, .. } => {
                (atomic(memory, 1), "an address and an integer of its own type")
            }
            Op::CompareExchange { memory, .. } => {
                (atomic(memory, 2), "an address and two integers of its own type")
            }
            Op::MemoryFill { .. } => (
                matches!((args, results), (&[to, Type::I8 | Type::I32, length], [])
                    if to == pointer && length == pointer),
                "an address, a byte and a length as wide as an address, for no result",
            ),
            Op::Pin => {
                (converts(|from, to| from == to && !from.is_vector()), "a scalar of its own type")
            }
            Op::SignalNan => (
                matches!((args, results), ([Type::F32, Type::F32] | [Type::F64, Type::F64], [])),
                "two f32s or two f64s, for no result",
            ),
            Op::IsConstant => {
                (converts(|from, to| !from.is_vector() && to == Type::I1), "a scalar, for an i1")
            }
            Op::ObjectSize { .. } => {
                (args == [pointer] && matches!(results, [Int(_)]), "an address, for an integer")
            }
            Op::Assembly { assembly, invoke } => {
                let assembly = &self.function.assemblies[assembly];
                require!(!invoke || assembly.unwinds, "only assembly that unwinds can be invoked");
                let counts = (assembly.inputs.len(), assembly.outputs.len());
                (counts == (args.len(), results.len()), "one operand for each constraint")
            }
            Op::Switch => (
                matches!((args, results), ([ty @ Int(_), ..], []) if args.iter().all(|arg| arg == ty)),
                "integers of one type, for no result",
            ),
            _ => vectors::rule(op, args, results, |lane| {
                if self.is_legalised { lane.widened() } else { lane }
            })
            .unwrap_or((results.is_empty(), "any values, for no result")),
        };
        let found = || format!("({}) -> ({})", listed(args), listed(results));
        if holds {
            Ok(())
        } else {
            Err(Error::invalid(format!("this takes {rule}, but has {}", found())))
        }
    }

    /// Whether a value of type `ty` can be loaded from or stored to a `memory`.
    fn accesses(&self, memory: Type, ordering: Ordering, ty: Type) -> bool {
        let is_whole = memory.bits() >= 8 && memory.bits().is_power_of_two() && !memory.is_vector();
        let needs_whole = (self.is_legalised && !memory.is_vector())
            || (ordering.is_atomic() && memory != Type::I1);
        let holds = memory == ty || matches!((memory, ty), (Type::Int(a), Type::Int(b)) if a < b);
        holds && (is_whole || !needs_whole)
    }

    fn edges(&self, terminator: &Inst, edges: &[Edge]) -> Result<()> {
        for edge in edges {
            let args: Types =
                edge.args.iter().map(|&arg| self.value(arg)).collect::<Result<_>>()?;
            let params = self.operands(&self.function.blocks[edge.target].params)?;
            same("an edge to pass", &args, &params)?;
        }
        let expected = match terminator.op {
            Op::Jump => 1,
            Op::Branch | Op::Call { .. } | Op::Assembly { .. } => 2,
            Op::Throw { .. } | Op::Rethrow => edges.len().min(1),
            Op::Switch => {
                self.cases(terminator)?;
                terminator.args().len()
            }
            Op::Table => {
                let is_bare = edges.iter().all(|edge| edge.args.is_empty());
                require!(is_bare, "the edges of a table have no arguments");
                edges.len().max(1)
            }
            _ => 0,
        };
        require!(edges.len() == expected, "expected {expected} edges, found {}", edges.len());
        Ok(())
    }

    fn cases(&self, switch: &Inst) -> Result<()> {
        require!(self.has_switches, "`lower-switches` leaves no switch");
        let (values, mut seen) = (&self.function.values, FxHashSet::default());
        for case in switch.arg_values().skip(1) {
            let constant = (values.as_constant(case), values.limbs(case));
            require!(constant != (None, None), "the cases of a switch must be constants");
            require!(seen.insert(constant), "two cases of this switch are equal");
        }
        Ok(())
    }
}
