//! Random chains of operations on vectors of random types. None has a result that may be any value.

use std::fmt;
use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;
use testkit::Target;

use super::{Bench, Operation, assert_same, module, operation};

/// The size of the driver's inputs and results.
const MAX_BITS: u32 = 512;

const COUNTS: [u32; 16] = [1, 2, 2, 2, 3, 4, 4, 4, 5, 6, 8, 8, 8, 16, 16, 32];
const INTEGER_BITS: [u32; 14] = [8, 8, 8, 16, 16, 16, 32, 32, 32, 64, 64, 64, 24, 128];
const FLOAT_BITS: [u32; 5] = [16, 32, 32, 64, 64];

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Integer(u32),
    Float(u32),
}

const TRUTH: Lane = Lane::Integer(1);

impl Lane {
    fn bits(self) -> u32 {
        let (Lane::Integer(bits) | Lane::Float(bits)) = self;
        bits
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Lane::Integer(bits) => write!(f, "i{bits}"),
            Lane::Float(16) => f.write_str("half"),
            Lane::Float(32) => f.write_str("float"),
            Lane::Float(_) => f.write_str("double"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Vector {
    count: u32,
    lane: Lane,
}

impl Vector {
    fn with(self, lane: Lane) -> Vector {
        Vector { lane, ..self }
    }
}

impl fmt::Display for Vector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} x {}>", self.count, self.lane)
    }
}

/// The code so far, whose last result is `value`, of type `ty`.
struct Chain {
    random: Rng,
    lines: Vec<String>,
    value: String,
    ty: Vector,
}

impl Chain {
    fn generate(seed: u64) -> Operation {
        let (random, ty) = (Rng::with_seed(seed), Vector { count: 1, lane: TRUTH });
        let mut chain = Chain { random, lines: Vec::new(), value: "%a".into(), ty };
        chain.ty.count = chain.pick(&COUNTS);
        chain.ty.lane = chain.any_lane();
        let operand = chain.ty;
        for _ in 0..chain.random.u32(1..6) {
            chain.step();
        }
        chain.drop_half_nans();
        if chain.ty.lane == TRUTH {
            chain.cast("sext", Lane::Integer(8));
        }
        let (ty, value) = (chain.ty, &chain.value);
        let code = format!("{};%r = freeze {ty} {value}", chain.lines.join(";"));
        operation(&operand.to_string(), &ty.to_string(), &code)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    /// One of these widths, with which the vector still fits the driver's memory.
    fn width(&mut self, widths: &[u32]) -> u32 {
        let fitting = widths.iter().copied().filter(|bits| bits * self.ty.count <= MAX_BITS);
        self.pick(&fitting.collect::<Vec<_>>())
    }

    fn any_lane(&mut self) -> Lane {
        match self.random.u32(..3) {
            0 => Lane::Float(self.width(&FLOAT_BITS)),
            _ => Lane::Integer(self.width(&INTEGER_BITS)),
        }
    }

    fn emit(&mut self, code: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {code}"));
        name
    }

    fn advance(&mut self, ty: Vector, code: String) {
        (self.ty, self.value) = (ty, self.emit(code));
    }

    fn load(&mut self, ty: impl fmt::Display) -> String {
        let source = self.word("%pb %pc");
        self.emit(format!("load {ty}, ptr {source}, align 1"))
    }

    fn scalar(&mut self, lane: Lane) -> String {
        if lane != TRUTH {
            return self.load(lane);
        }
        let byte = self.load("i8");
        self.emit(format!("icmp slt i8 {byte}, 0"))
    }

    fn splat(&mut self, ty: Vector, scalar: &str) -> String {
        let first = self.emit(format!("insertelement {ty} poison, {} {scalar}, i32 0", ty.lane));
        let zeros = ty.with(Lane::Integer(32));
        self.emit(format!("shufflevector {ty} {first}, {ty} poison, {zeros} zeroinitializer"))
    }

    fn number(&mut self, lane: Lane) -> String {
        let number = self.pick(&[-128, -1, 0, 1, 3, 8, 16, 100]);
        match lane {
            TRUTH => format!("i1 {}", number & 1),
            Lane::Integer(_) => format!("{lane} {number}"),
            Lane::Float(_) => format!("{lane} {number}.0"),
        }
    }

    /// Another operand: a constant, a splat, or a vector from the inputs.
    fn other(&mut self, ty: Vector) -> String {
        match self.random.u32(..8) {
            0 => format!("splat ({})", self.number(ty.lane)),
            1 => list((0..ty.count).map(|_| self.number(ty.lane))),
            2 => {
                let scalar = self.scalar(ty.lane);
                self.splat(ty, &scalar)
            }
            _ if ty.lane == TRUTH => {
                let numbers = ty.with(Lane::Integer(self.width(&INTEGER_BITS)));
                let loaded = self.load(numbers);
                self.emit(format!("icmp slt {numbers} {loaded}, zeroinitializer"))
            }
            _ => self.load(ty),
        }
    }

    fn binary(&mut self, op: &str, other: &str) {
        self.advance(self.ty, format!("{op} {} {}, {other}", self.ty, self.value));
    }

    fn call(&mut self, name: &str, result: Vector, others: &str) {
        let (ty, value) = (self.ty, &self.value);
        self.advance(result, format!("call {result} @llvm.{name}({ty} {value}{others})"));
    }

    fn cast(&mut self, op: &str, lane: Lane) {
        let (from, to) = (self.ty, self.ty.with(lane));
        self.advance(to, format!("{op} {from} {} to {to}", self.value));
    }

    fn compare(&mut self, op: &str, relations: &'static str) {
        let (ty, relation, other) = (self.ty, self.word(relations), self.other(self.ty));
        self.advance(ty.with(TRUTH), format!("{op} {relation} {ty} {}, {other}", self.value));
    }

    /// Keeps the lanes that have this relation to a number, and clears the others.
    fn keep_if(&mut self, relation: &str, bound: &str) {
        let (ty, value, mask) = (self.ty, self.value.clone(), self.ty.with(TRUTH));
        let holds = self.emit(format!("fcmp {relation} {ty} {value}, splat ({} {bound})", ty.lane));
        self.advance(ty, format!("select {mask} {holds}, {ty} {value}, {ty} zeroinitializer"));
    }

    /// On wasm, llc moves a `half` as a `float`, which changes a signalling NaN.
    fn drop_half_nans(&mut self) {
        if self.ty.lane == Lane::Float(16) {
            self.keep_if("ord", "0.0");
        }
    }

    /// Reduces the vector, and puts the result in one of its lanes.
    fn reduce(&mut self, names: &'static str) {
        let (ty, lane, name) = (self.ty, self.ty.lane, self.word(names));
        let total =
            self.emit(format!("call {lane} @llvm.vector.reduce.{name}({ty} {})", self.value));
        self.insert(&total);
    }

    fn index(&mut self) -> String {
        if self.random.bool() {
            return self.random.u32(..self.ty.count).to_string();
        }
        let any = self.load("i32");
        self.emit(format!("urem i32 {any}, {}", self.ty.count))
    }

    fn insert(&mut self, scalar: &str) {
        let (ty, index) = (self.ty, self.index());
        self.advance(
            ty,
            format!("insertelement {ty} {}, {} {scalar}, i32 {index}", self.value, ty.lane),
        );
    }

    fn step(&mut self) {
        match self.ty.lane {
            _ if self.random.u32(..3) == 0 => self.rearrange(),
            TRUTH => self.on_truths(),
            Lane::Integer(bits) => self.on_integers(bits),
            Lane::Float(bits) => {
                self.on_floats(bits);
                // Which NaN an operation gives is left open.
                if matches!(self.ty.lane, Lane::Float(_)) {
                    self.keep_if("ord", "0.0");
                }
            }
        }
    }

    fn on_truths(&mut self) {
        let ty = self.ty;
        match self.random.u32(..7) {
            0 => {
                let (op, other) = (self.word("and or xor add"), self.other(ty));
                self.binary(op, &other);
            }
            1 => self.reduce("and or xor umax smax add"),
            2 => {
                let (op, bits) = (self.word("sext zext"), self.width(&INTEGER_BITS));
                self.cast(op, Lane::Integer(bits));
            }
            3 => {
                let bits = self.emit(format!("bitcast {ty} {} to i{}", self.value, ty.count));
                let word = self.emit(format!("zext i{} {bits} to i64", ty.count));
                self.ty = Vector { count: 2, lane: Lane::Integer(64) };
                self.value = self.splat(self.ty, &word);
            }
            4 => {
                let chosen = ty.with(self.any_lane());
                self.through_masked_memory(chosen);
            }
            _ => {
                let chosen = if self.random.u32(..6) == 0 { ty } else { ty.with(self.any_lane()) };
                let (a, b) = (self.other(chosen), self.other(chosen));
                self.advance(
                    chosen,
                    format!("select {ty} {}, {chosen} {a}, {chosen} {b}", self.value),
                );
            }
        }
    }

    /// Loads a vector under the mask, or stores one over another and reads them back.
    fn through_masked_memory(&mut self, ty: Vector) {
        let ty = if ty.lane.bits() == 24 { ty.with(Lane::Integer(8)) } else { ty };
        let (mask, other) = (format!("{} {}", self.ty, self.value), self.other(ty));
        let (memory, pointers) =
            (self.emit(format!("alloca {ty}")), format!("<{} x ptr>", ty.count));
        let old = self.load(ty);
        self.lines.push(format!("store {ty} {old}, ptr {memory}"));
        let (load, store, address) = match self.random.u32(..3) {
            0 => ("load", "store", format!("ptr align 1 {memory}")),
            1 => ("expandload", "compressstore", format!("ptr {memory}")),
            _ => {
                let indices =
                    list((0..ty.count).map(|_| format!("i32 {}", self.random.u32(..ty.count))));
                let (lane, numbers) = (ty.lane, ty.with(Lane::Integer(32)));
                let each =
                    self.emit(format!("getelementptr {lane}, ptr {memory}, {numbers} {indices}"));
                ("gather", "scatter", format!("{pointers} align 1 {each}"))
            }
        };
        if self.random.bool() {
            return self.advance(
                ty,
                format!("call {ty} @llvm.masked.{load}({address}, {mask}, {ty} {other})"),
            );
        }
        self.lines.push(format!("call void @llvm.masked.{store}({ty} {other}, {address}, {mask})"));
        self.advance(ty, format!("load volatile {ty}, ptr {memory}"));
    }

    fn on_integers(&mut self, bits: u32) {
        let (ty, lane) = (self.ty, self.ty.lane);
        let other = self.other(ty);
        match self.random.u32(..13) {
            0 | 1 => {
                let op = self.word("add sub mul mul and or xor");
                self.binary(op, &other);
            }
            2 => {
                let count = self.emit(format!("and {ty} {other}, splat ({lane} {})", bits - 1));
                let op = self.word("shl lshr ashr");
                self.binary(op, &count);
            }
            3 => {
                let small = self.emit(format!("and {ty} {other}, splat ({lane} 127)"));
                let divisor = self.emit(format!("or {ty} {small}, splat ({lane} 2)"));
                let constant = format!("splat ({lane} {})", self.pick(&[2, 3, 7, 8, 10, 100]));
                let (op, is_constant) = (self.word("udiv sdiv urem srem"), self.random.bool());
                self.binary(op, if is_constant { &constant } else { &divisor });
            }
            4 => {
                let name = self.word("smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat");
                self.call(name, ty, &format!(", {ty} {other}"));
            }
            5 => match self.word("abs ctlz cttz ctpop bitreverse bswap") {
                name @ ("abs" | "ctlz" | "cttz") => self.call(name, ty, ", i1 false"),
                "bswap" if !bits.is_multiple_of(16) => {}
                name => self.call(name, ty, ""),
            },
            6 => {
                let low = if self.random.bool() { self.value.clone() } else { self.other(ty) };
                let name = self.word("fshl fshr");
                self.call(name, ty, &format!(", {ty} {low}, {ty} {other}"));
            }
            7 | 8 => match self.width(&INTEGER_BITS) {
                to if to < bits => self.cast("trunc", Lane::Integer(to)),
                to if to > bits => {
                    let op = self.word("sext zext");
                    self.cast(op, Lane::Integer(to));
                    if self.random.bool() {
                        let wide = self.emit(format!("{op} {ty} {other} to {}", self.ty));
                        self.binary("mul", &wide);
                    }
                }
                _ => self.cast("trunc", TRUTH),
            },
            9 => {
                let (op, to) = (self.word("sitofp uitofp"), self.width(&FLOAT_BITS));
                self.cast(op, Lane::Float(to));
            }
            10 => self.reduce("add mul and or xor smin smax umin umax"),
            _ => self.compare("icmp", "eq ne slt sle sgt sge ult ule ugt uge"),
        }
    }

    fn on_floats(&mut self, bits: u32) {
        let (ty, other) = (self.ty, self.other(self.ty));
        let integer = Lane::Integer(self.width(&INTEGER_BITS[..12]));
        match self.random.u32(..9) {
            0 => {
                let op = self.word("fadd fsub fmul fdiv");
                self.binary(op, &other);
            }
            1 => {
                let name = self.word("minimum maximum copysign");
                self.call(name, ty, &format!(", {ty} {other}"));
            }
            2 => match self.word("fneg fabs sqrt ceil floor trunc rint nearbyint round") {
                "fneg" => self.advance(ty, format!("fneg {ty} {}", self.value)),
                name => self.call(name, ty, ""),
            },
            3 => match self.width(&FLOAT_BITS) {
                to if to < bits => self.cast("fptrunc", Lane::Float(to)),
                to if to > bits => self.cast("fpext", Lane::Float(to)),
                _ => self.bitcast(),
            },
            4 => {
                let name = self.word("fptosi.sat fptoui.sat");
                self.call(name, ty.with(integer), "");
            }
            5 => {
                let (op, least) = self.pick(&[("fptosi", "-128.0"), ("fptoui", "0.0")]);
                self.keep_if("oge", least);
                self.keep_if("ole", "127.0");
                self.cast(op, integer);
            }
            6 => self.reduce("fminimum fmaximum"),
            _ => self.compare("fcmp", "oeq one olt ole ogt oge ord ueq une ult ule ugt uge uno"),
        }
    }

    /// The steps that suit lanes of any type.
    fn rearrange(&mut self) {
        let (ty, value) = (self.ty, self.value.clone());
        let other = self.other(ty);
        match self.random.u32(..8) {
            0..3 => {
                let counts = COUNTS.into_iter().filter(|count| count * ty.lane.bits() <= MAX_BITS);
                let count = self.pick(&counts.collect::<Vec<_>>());
                // A run of lanes, every second one, or any.
                let (start, stride) =
                    (self.random.u32(..4) * ty.count / 2, self.pick(&[0, 1, 1, 2]));
                let index = |at| match stride {
                    0 => self.random.u32(..2 * ty.count),
                    _ => (start + at * stride) % (2 * ty.count),
                };
                let mask = list((0..count).map(index).map(|index| format!("i32 {index}")));
                let code =
                    format!("shufflevector {ty} {value}, {ty} {other}, <{count} x i32> {mask}");
                self.advance(Vector { count, ..ty }, code);
            }
            3 => {
                let index = self.index();
                let lane = self.emit(format!("extractelement {ty} {value}, i32 {index}"));
                self.value = other;
                self.insert(&lane);
            }
            4 => {
                let scalar = self.scalar(ty.lane);
                self.insert(&scalar);
            }
            5 => self.bitcast(),
            6 => {
                let truth = self.scalar(TRUTH);
                self.advance(ty, format!("select i1 {truth}, {ty} {value}, {ty} {other}"));
            }
            _ => {
                let (truth, n) = (self.scalar(TRUTH), self.lines.len());
                self.lines.push(format!(
                    "br i1 {truth}, label %t{n}, label %f{n};t{n}:;br label %j{n};f{n}:;br label %j{n};j{n}:"
                ));
                self.advance(ty, format!("phi {ty} [{value}, %t{n}], [{other}, %f{n}]"));
            }
        }
    }

    /// To other integer lanes, perhaps by way of one integer.
    fn bitcast(&mut self) {
        self.drop_half_nans();
        let (mut from, total) = (self.ty.to_string(), self.ty.count * self.ty.lane.bits());
        let bits = self.pick(&[1, 8, 16, 32, 64]);
        if !total.is_multiple_of(bits) || total / bits > 32 {
            return;
        }
        if self.random.bool() {
            self.value = self.emit(format!("bitcast {from} {} to i{total}", self.value));
            from = format!("i{total}");
        }
        let ty = Vector { count: total / bits, lane: Lane::Integer(bits) };
        self.advance(ty, format!("bitcast {from} {} to {ty}", self.value));
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("<{}>", items.collect::<Vec<_>>().join(", "))
}

/// Each seed gives a module of 150 chains.
fn compare(target: Target, features: &'static str, seeds: Range<u64>) -> Result<()> {
    let bench =
        Bench::new(&format!("random{features}-{}", seeds.start), target)?.with_features(features);
    seeds.into_iter().try_for_each(|seed| {
        let chains: Vec<_> = (0..150).map(|index| Chain::generate(seed << 32 | index)).collect();
        let text = module(&chains)?;
        // llc miscompiles some of these vectors, and never finishes others.
        let scalars = bench.complete("scalars.ll", &text, &["-passes=scalarizer"])?;
        let expected = bench.run(&[&bench.build.llc(&scalars, &["-O0"])?])?;
        let (ir, [fast, optimised]) = bench.compile_ours("vectors.ll", &text)?;
        let simplified = bench.build.varloc(&ir, &["-O2", "--optimise", "--verify"])?;
        for object in [&fast, &optimised, &simplified] {
            assert_same(&bench.run(&[object])?, &expected);
        }
        Ok(())
    })
}

#[test]
fn with_simd128() -> Result<()> {
    compare(Target::Wasm32, "+simd128", 0..1)
}

#[test]
fn with_neon() -> Result<()> {
    compare(Target::Aarch64, "+neon", 0..1)
}

#[test]
#[ignore = "takes minutes"]
fn from_many_seeds() -> Result<()> {
    compare(Target::Wasm32, "+simd128", 1..21)?;
    compare(Target::Wasm32, "", 21..26)?;
    compare(Target::Aarch64, "+neon", 1..21)?;
    compare(Target::Aarch64, "+fullfp16", 21..26)
}
