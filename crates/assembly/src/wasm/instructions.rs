//! WebAssembly's instructions, as LLVM's assembler spells them.

use std::fmt::Display;

use wasmparser::{BinaryReader, BlockType, Catch, FuncType, HeapType, Operator, ValType};

use crate::error::Error;

/// An instruction, and what it refers to.
pub struct Instruction<'a> {
    pub operator: &'a Operator<'a>,
    pub bytes: &'a [u8],
    /// The symbols that complete it, each with its offset in those bytes.
    pub symbols: Vec<(u64, String)>,
    /// The module's types.
    pub types: &'a [FuncType],
}

/// The words that a dot follows, at the start of a name.
const PREFIXES: [&str; 17] = [
    "atomic", "f32", "f32x4", "f64", "f64x2", "global", "i16x8", "i32", "i32x4", "i64", "i64x2",
    "i8x16", "local", "memory", "ref", "table", "v128",
];

/// The loads whose names start with the type of their result.
const WIDENING_LOADS: [(&str, &str); 3] =
    [("load8x8", "i16x8"), ("load16x4", "i32x4"), ("load32x2", "i64x2")];

/// The name in WebAssembly's text format, with an underscore for each dot.
fn snake_case_name(operator: &Operator<'_>) -> &'static str {
    macro_rules! name {
        ($(@$proposal:ident $op:ident $({ $($fields:tt)* })? => $visit:ident ($($rest:tt)*))*) => {
            match operator {
                $(Operator::$op { .. } => &stringify!($visit)["visit_".len()..],)*
                _ => "unknown",
            }
        };
    }
    wasmparser::for_each_operator!(name)
}

fn name(operator: &Operator<'_>) -> String {
    let name = snake_case_name(operator);
    let Some((prefix, rest)) = name.split_once('_').filter(|it| PREFIXES.contains(&it.0)) else {
        return name.into();
    };
    let prefix = WIDENING_LOADS.iter().find(|it| rest.starts_with(it.0)).map_or(prefix, |it| it.1);
    let dots = usize::from(rest.starts_with("atomic_")) + usize::from(rest.contains("rmw"));
    format!("{prefix}.{}", rest.replacen('_', ".", dots))
}

pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn signature(ty: &FuncType) -> String {
    format!("({}) -> ({})", list(ty.params()), list(ty.results()))
}

/// A float in hexadecimal, since the assembler takes only exact numbers. It has no text for a NaN's bits.
fn float(value: f64) -> Option<String> {
    let (bits, sign) = (value.to_bits(), if value.is_sign_negative() { "-" } else { "" });
    let (exponent, fraction) = ((bits >> 52 & 0x7ff) as i32, bits & ((1 << 52) - 1));
    let digits = format!("{fraction:013x}");
    let digits = digits.trim_end_matches('0');
    match (exponent, fraction) {
        (0x7ff, 0) => Some(format!("{sign}infinity")),
        (0x7ff, _) => None,
        (0, 0) => Some(format!("{sign}0x0p0")),
        (0, _) => Some(format!("{sign}0x0.{digits}p-1022")),
        (_, 0) => Some(format!("{sign}0x1p{}", exponent - 1023)),
        _ => Some(format!("{sign}0x1.{digits}p{}", exponent - 1023)),
    }
}

impl Instruction<'_> {
    /// The text of any instruction but `end`. `top` is the type on top of the stack after it.
    pub fn text(&self, top: Option<ValType>) -> Result<String, Error> {
        let name = match self.operator {
            Operator::Select => format!("{}.select", top.unwrap_or(ValType::I32)),
            &Operator::RefNull { hty: HeapType::Abstract { ty, .. } } => {
                format!("ref.null_{ty:?}").to_lowercase()
            }
            operator => name(operator),
        };
        Ok(match self.operands(&name)? {
            Some(operands) if operands.is_empty() => name,
            Some(operands) => format!("{name}\t{operands}"),
            None => format!(".byte\t{}\t# {name}", list(self.bytes)),
        })
    }

    /// None if the assembler has no text that gives these bytes.
    fn operands(&self, name: &str) -> Result<Option<String>, Error> {
        let symbol = || self.symbols.first().map(|(_, symbol)| symbol.clone());
        let nan = |is_negative| Some(if is_negative { "-nan" } else { "nan" }.to_owned());
        Ok(match *self.operator {
            Operator::I32Const { value } => symbol().or_else(|| Some(value.to_string())),
            Operator::I64Const { value } => Some(value.to_string()),
            Operator::F32Const { value } if value.bits() << 1 == 0xff80_0000 => {
                nan(value.bits() >> 31 == 1)
            }
            Operator::F64Const { value } if value.bits() << 1 == 0xfff << 52 => {
                nan(value.bits() >> 63 == 1)
            }
            Operator::F32Const { value } => float(f32::from_bits(value.bits()).into()),
            Operator::F64Const { value } => float(f64::from_bits(value.bits())),
            Operator::V128Const { value } => {
                Some(list(value.bytes().as_chunks().0.iter().copied().map(i32::from_le_bytes)))
            }
            Operator::Block { blockty }
            | Operator::Loop { blockty }
            | Operator::If { blockty }
            | Operator::Try { blockty } => Some(self.block_type(blockty)),
            Operator::TryTable { ref try_table } => {
                let mut tags = self.symbols.iter().map(|(_, tag)| tag.as_str());
                let mut tag = || tags.next().unwrap_or_default();
                let handlers = try_table.catches.iter().map(|handler| match handler {
                    Catch::One { label, .. } => format!(" (catch {} {label})", tag()),
                    Catch::OneRef { label, .. } => format!(" (catch_ref {} {label})", tag()),
                    Catch::All { label } => format!(" (catch_all {label})"),
                    Catch::AllRef { label } => format!(" (catch_all_ref {label})"),
                });
                Some(self.block_type(try_table.ty) + &handlers.collect::<String>())
            }
            Operator::BrTable { ref targets } => {
                let depths = targets.targets().chain([Ok(targets.default())]);
                Some(format!("{{{}}}", list(depths.collect::<Result<Vec<_>, _>>()?)))
            }
            Operator::CallIndirect { type_index, .. }
            | Operator::ReturnCallIndirect { type_index, .. } => Some(list(
                symbol().into_iter().chain([signature(&self.types[type_index as usize])]),
            )),
            Operator::AtomicFence { .. } | Operator::RefNull { .. } => Some(String::new()),
            // The assembler's `externref.select` has no type, which is invalid for references.
            Operator::TypedSelect { .. } => None,
            _ => Some(self.numbers(name)?),
        })
    }

    fn block_type(&self, ty: BlockType) -> String {
        match ty {
            BlockType::Empty => String::new(),
            BlockType::Type(ty) => ty.to_string(),
            BlockType::FuncType(index) => signature(&self.types[index as usize]),
        }
    }

    /// The operands of an instruction that has only unsigned numbers and symbols after its opcode.
    fn numbers(&self, name: &str) -> Result<String, Error> {
        const FIRST_PREFIX: u8 = 0xfb;
        let (mut reader, mut operands) = (BinaryReader::new(self.bytes, 0), Vec::new());
        if reader.read_u8()? >= FIRST_PREFIX {
            reader.read_var_u32()?;
        }
        while !reader.eof() {
            let symbol = self.symbols.iter().find(|it| it.0 == reader.original_position());
            let number = reader.read_var_u32()?;
            operands.push(symbol.map_or_else(|| number.to_string(), |it| it.1.clone()));
        }
        let is_atomic = name.contains(".atomic.");
        if is_atomic || name.contains(".load") || name.contains(".store") {
            // The alignment is encoded before the offset. That of an atomic access goes without saying.
            let alignment = operands.remove(0);
            if !is_atomic {
                operands[0] += &format!(":p2align={alignment}");
            }
        }
        Ok(list(operands))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use wasmparser::{BinaryReader, OperatorsReader};

    use super::{Instruction, list};

    /// The text and the bytes of the instruction that `bytes` start with.
    fn decode(bytes: &[u8]) -> Option<(String, Vec<u8>)> {
        let mut reader = OperatorsReader::new(BinaryReader::new(bytes, 0));
        let operator = &reader.read().ok()?;
        let bytes = &bytes[..reader.original_position() as usize];
        let text = Instruction { operator, bytes, symbols: Vec::new(), types: &[] }.text(None);
        Some((text.ok()?, bytes.to_vec()))
    }

    /// The opcodes that compute or access memory: WebAssembly 1.0's, SIMD's, relaxed SIMD's and threads'.
    fn samples() -> Vec<Vec<u8>> {
        let simd = (0..0x114_u16).map(|code| match code {
            ..0x80 => vec![0xfd, code as u8, 0, 1],
            _ => vec![0xfd, code as u8 | 0x80, (code >> 7) as u8, 0, 1],
        });
        // Each kind of atomic access has these widths in turn, and must be aligned to them.
        let atomic = (0x10..0x4f)
            .zip([2, 3, 0, 1, 0, 1, 2].repeat(9))
            .map(|(code, it)| vec![0xfe, code, it, 8]);
        let floats =
            [0.0, -0.0, 0.1, -3.0, 1e-40, 1e-310, f64::INFINITY, -f64::NAN, f64::NAN].map(|it| {
                [
                    [&[0x44], &it.to_le_bytes()[..]].concat(),
                    [&[0x43], &(it as f32).to_le_bytes()[..]].concat(),
                ]
            });
        let plain = (0x28..0xc5)
            .filter(|code| !matches!(code, 0x3f | 0x40))
            .map(|code| vec![code, 0, 0x7f]);
        let saturating = (0..8).map(|code| vec![0xfc, code]);
        plain
            .chain(saturating)
            .chain([0x69, 0x6f, 0x70].map(|heap| vec![0xd0, heap]))
            .chain(simd)
            .chain(atomic)
            .chain(floats.into_iter().flatten())
            .collect()
    }

    #[test]
    fn an_instruction_assembles_to_its_own_bytes() {
        let samples =
            samples().into_iter().filter_map(|bytes| decode(&[bytes, vec![3; 16]].concat()));
        let (texts, codes): (Vec<_>, Vec<_>) = samples.unzip();
        assert!(texts.len() > 450);
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("f:\n.functype f () -> ()\n{}\nend_function\n", texts.join("\n")))
            .unwrap();
        let mut command = Command::new("llvm-mc-22");
        command.args([
            "--triple=wasm32",
            "--mcpu=bleeding-edge",
            "--show-encoding",
            "--no-type-check",
        ]);
        let output = command.arg(file.path()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let output = String::from_utf8(output.stdout).unwrap();
        let encodings: Vec<_> =
            output.lines().filter_map(|line| line.split_once("encoding: [")).collect();
        assert_eq!(encodings.len(), codes.len() + 1);
        for ((text, code), (_, encoding)) in texts.iter().zip(codes).zip(encodings) {
            let expected = list(code.iter().map(|byte| format!("{byte:#04x}"))).replace(' ', "");
            assert_eq!(encoding, expected + "]", "{text}");
        }
    }
}
