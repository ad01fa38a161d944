//! Runs what intrinsics and vector instructions expand to, against Rust's own arithmetic.

use std::collections::HashMap;

use varloc_mir::generic::{BinaryOp, Comparison, FloatComparison, Function, Op};
use varloc_mir::ir::Architecture::Wasm32;
use varloc_mir::ir::{Type, Value};

use crate::read;

fn mask(value: u128, bits: u32) -> u128 {
    value & u128::MAX >> (128 - bits)
}

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

/// Runs a function of one block, on values of up to 128 bits and floats of 32.
/// Wider floats are compared by their upper 32 bits.
fn run(function: &Function, args: &[u128]) -> Vec<u128> {
    let (block, values) = (&function.blocks[function.entry()], &function.values);
    let mut known: HashMap<Value, u128> = block.param_values().zip(args.iter().copied()).collect();
    for inst in &block.insts {
        let get = |value| match (values.as_constant(value), values.limbs(value)) {
            (Some(bits), _) => bits.into(),
            (_, Some(limbs)) => u128::from(limbs[1]) << 64 | u128::from(limbs[0]),
            _ => known[&value],
        };
        let args: Vec<u128> = inst.arg_values().map(get).collect();
        if inst.op == Op::Return {
            return args;
        }
        let result = evaluate(inst.op, &args, values.ty(inst.arg(0)));
        known.insert(inst.result(), mask(result, values.ty(inst.result()).bits()));
    }
    panic!("the block does not return")
}

fn evaluate(op: Op, args: &[u128], ty: Type) -> u128 {
    let (bits, a, b) = (ty.bits(), args[0], args[args.len() - 1]);
    let [x, y] = [a, b].map(|value| f32::from_bits((value >> bits.saturating_sub(32)) as u32));
    let order =
        |is_signed| if is_signed { signed(a, bits).cmp(&signed(b, bits)) } else { a.cmp(&b) };
    match op {
        Op::Binary { op: BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr } if b >= bits.into() => {
            panic!("a shift by {b} gives any value")
        }
        Op::Binary { op } => match op {
            BinaryOp::Add => a.wrapping_add(b),
            BinaryOp::Sub => a.wrapping_sub(b),
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::URem => a % b,
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::Shl => a << b,
            BinaryOp::LShr => a >> b,
            BinaryOp::AShr => (signed(a, bits) >> b) as u128,
            _ => panic!("no expansion uses {op:?}"),
        },
        Op::Compare { relation } => u128::from(match relation {
            Comparison::Eq => a == b,
            Comparison::Ne => a != b,
            Comparison::Slt | Comparison::Ult => order(relation.is_signed()).is_lt(),
            Comparison::Sgt | Comparison::Ugt => order(relation.is_signed()).is_gt(),
            _ => panic!("no expansion uses {relation:?}"),
        }),
        Op::FloatCompare { relation } => u128::from(match relation {
            FloatComparison::Oge => x >= y,
            FloatComparison::Olt => x < y,
            FloatComparison::Ole => x <= y,
            FloatComparison::Ule => x <= y || x.is_nan(),
            _ => x.is_nan() || y.is_nan(),
        }),
        Op::MultiplyHigh { signed: true } => ((signed(a, 64) * signed(b, 64)) >> 64) as u128,
        Op::MultiplyHigh { .. } => (a * b) >> 64,
        Op::RotateLeft => {
            a << (b % u128::from(bits)) | a >> (u128::from(bits) - b % u128::from(bits))
        }
        Op::Select => args[if a != 0 { 1 } else { 2 }],
        Op::SignExtend => signed(a, bits) as u128,
        Op::ZeroExtend | Op::Truncate | Op::Bitcast => a,
        // Out of range this may give anything, so it must not be what an expansion relies on.
        Op::FloatToInt { .. } if x.is_finite() => x as i128 as u128,
        Op::FloatToInt { .. } => 0x55,
        _ => panic!("no expansion uses {op:?}"),
    }
}

/// A function that returns the result of one call, with parameters `%0`, `%1`, `%2` of type `ty`.
fn calling(name: &str, result: &str, ty: &str, args: &[&str]) -> Function {
    let args: Vec<_> = args
        .iter()
        .map(|arg| if arg.contains(' ') { arg.to_string() } else { format!("{ty} {arg}") })
        .collect();
    let text = format!(
        "declare void @llvm.{name}()
         define {result} @f({ty}, {ty}, {ty}) {{\n%r = call {result} @llvm.{name}({})\nret {result} %r\n}}",
        args.join(", ")
    );
    read(&text, Wasm32).1.remove(0)
}

/// Each width, with pairs of values near the ends of its signed and unsigned ranges.
fn for_each_width(check: impl Fn(u32, &str, &[(u128, u128)])) {
    for bits in [3, 8, 24, 32, 47, 64] {
        let half = 1u128 << (bits - 1);
        let edges =
            [0, 1, 2, 3, 1 << (bits / 2), half - 1, half, half + 1, 2 * half - 2, 2 * half - 1];
        let pairs: Vec<_> = edges.iter().flat_map(|&a| edges.map(|b| (a, b))).collect();
        check(bits, &format!("i{bits}"), &pairs);
    }
}

#[test]
fn overflow_and_saturation() {
    type Exact = fn(i128, i128) -> Option<i128>;
    let operations: [(&str, Exact); 3] =
        [("add", i128::checked_add), ("sub", i128::checked_sub), ("mul", i128::checked_mul)];
    for_each_width(|bits, ty, pairs| {
        for ((name, exact), sign) in operations.into_iter().flat_map(|op| [(op, "s"), (op, "u")]) {
            let number = |value| if sign == "s" { signed(value, bits) } else { value as i128 };
            let least = number(if sign == "s" { 1 << (bits - 1) } else { 0 });
            let greatest = least + (1 << bits) - 1;
            let pair = format!("{{ {ty}, i1 }}");
            let checked =
                calling(&format!("{sign}{name}.with.overflow.{ty}"), &pair, ty, &["%0", "%1"]);
            let saturating = (name != "mul")
                .then(|| calling(&format!("{sign}{name}.sat"), ty, ty, &["%0", "%1"]));
            for &(a, b) in pairs {
                let truth = exact(number(a), number(b));
                let wrapped = mask(truth.map_or(a.wrapping_mul(b), |truth| truth as u128), bits);
                let overflows = truth.is_none_or(|truth| !(least..=greatest).contains(&truth));
                assert_eq!(
                    run(&checked, &[a, b]),
                    [wrapped, overflows.into()],
                    "{sign}{name} {ty} {a} {b}"
                );
                if let (Some(saturating), Some(truth)) = (&saturating, truth) {
                    let clamped = mask(truth.clamp(least, greatest) as u128, bits);
                    assert_eq!(
                        run(saturating, &[a, b]),
                        [clamped],
                        "{sign}{name}.sat {ty} {a} {b}"
                    );
                }
            }
        }
    });
}

#[test]
fn extremes_and_comparisons() {
    for_each_width(|bits, ty, pairs| {
        let [smin, umax, abs] =
            ["smin", "umax", "abs"].map(|name| calling(name, ty, ty, &["%0", "%1"]));
        let scmp = calling("scmp", "i8", ty, &["%0", "%1"]);
        for &(a, b) in pairs {
            let (x, y) = (signed(a, bits), signed(b, bits));
            assert_eq!(run(&smin, &[a, b]), [mask(x.min(y) as u128, bits)]);
            assert_eq!(run(&umax, &[a, b]), [a.max(b)]);
            assert_eq!(run(&abs, &[a, b]), [x.unsigned_abs()]);
            assert_eq!(run(&scmp, &[a, b]), [mask(x.cmp(&y) as u128, 8)]);
        }
    });
}

#[test]
fn funnel_shifts() {
    for_each_width(|bits, ty, pairs| {
        for (low, count) in ["%0", "%1"]
            .into_iter()
            .flat_map(|low| [0, 1, bits - 1, bits, bits + 2].map(|count| (low, count)))
        {
            for written in ["%2".to_owned(), count.to_string()] {
                let [left, right] =
                    ["fshl", "fshr"].map(|name| calling(name, ty, ty, &["%0", low, &written]));
                for &(a, b) in pairs {
                    let (whole, args) =
                        (a << bits | if low == "%0" { a } else { b }, [a, b, count.into()]);
                    assert_eq!(run(&left, &args), [mask(whole << (count % bits) >> bits, bits)]);
                    assert_eq!(run(&right, &args), [mask(whole >> (count % bits), bits)]);
                }
            }
        }
    });
}

const FLOATS: [f32; 9] =
    [0.0, 1e-40, f32::MIN_POSITIVE, 0.9, 127.5, 128.0, 256.0, f32::MAX, f32::INFINITY];

#[test]
fn saturating_conversions() {
    let to = |name, ty| calling(name, ty, "float", &["%0"]);
    let functions = [to("fptosi.sat", "i8"), to("fptoui.sat", "i8"), to("fptosi.sat", "i128")];
    for x in FLOATS.into_iter().chain([f32::NAN]).flat_map(|x| [x, -x]) {
        let results = functions.each_ref().map(|function| run(function, &[x.to_bits().into()])[0]);
        assert_eq!(results, [(x as i8 as u8).into(), (x as u8).into(), x as i128 as u128], "{x}");
    }
}

#[test]
fn wide_extremes_tell_the_zeros_apart() {
    let [least, greatest] =
        ["minimumnum", "maximumnum"].map(|name| calling(name, "fp128", "fp128", &["%0", "%1"]));
    let rising = [0xbfff << 112, 1 << 127, 0, 0x3fff << 112];
    for (i, j) in (0..4).flat_map(|i| (0..4).map(move |j| (i, j))) {
        assert_eq!(run(&least, &[rising[i], rising[j]]), [rising[i.min(j)]]);
        assert_eq!(run(&greatest, &[rising[i], rising[j]]), [rising[i.max(j)]]);
    }
}

#[test]
fn classes_of_floats() {
    let class = |x: f32| {
        let distance =
            [x == 0.0, x.is_subnormal(), x.is_normal(), x.is_infinite()].iter().position(|&is| is);
        match distance {
            None => x.to_bits() as usize >> 22 & 1,
            Some(distance) if x.is_sign_positive() => 6 + distance,
            Some(distance) => 5 - distance,
        }
    };
    for classes in 0..1024u128 {
        let function = calling("is.fpclass", "i1", "float", &["%0", &format!("i32 {classes}")]);
        for x in
            FLOATS.into_iter().chain([f32::NAN, f32::from_bits(0x7f80_0001)]).flat_map(|x| [x, -x])
        {
            assert_eq!(
                run(&function, &[x.to_bits().into()]),
                [classes >> class(x) & 1],
                "{x} {classes}"
            );
        }
    }
}

#[test]
fn lanes_are_regrouped_and_indexed() {
    let text = "define fastcc { <2 x i12>, i8, i3 } @f(<3 x i8> %v, i32 %i) {
          %w = insertelement <3 x i8> %v, i8 -1, i32 %i
          %cut = bitcast <3 x i8> %w to <2 x i12>
          %lane = extractelement <3 x i8> %v, i32 %i
          %signs = icmp slt <3 x i8> %w, zeroinitializer
          %bits = bitcast <3 x i1> %signs to i3
          %a = insertvalue { <2 x i12>, i8, i3 } poison, <2 x i12> %cut, 0
          %b = insertvalue { <2 x i12>, i8, i3 } %a, i8 %lane, 1
          %c = insertvalue { <2 x i12>, i8, i3 } %b, i3 %bits, 2
          ret { <2 x i12>, i8, i3 } %c
        }";
    let options = varloc_mir::pass::Options { multivalue: true, ..Default::default() };
    let function = crate::prepared::<varloc_mir::wasm::Wasm>(text, Wasm32, &options);
    assert_eq!(run(&function, &[0x21, 0x43, 0x65, 0]), [0x3ff, 0x654, 0x21, 0b001]);
    assert_eq!(run(&function, &[0x21, 0x43, 0x65, 2]), [0x321, 0xff4, 0x65, 0b100]);
}
