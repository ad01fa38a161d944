//! No file causes a panic, a hang or a huge allocation.

use anyhow::Result;
use fastrand::Rng;
use gimli::write::AttributeValue;
use object::write::Object;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};
use varloc::{DwarfVersion, Options, Target};
use varloc_inspect::report::Report;

use crate::module::{Module, PIECE, REGISTER};

/// How many mutants to make of each file, unless `VARLOC_MUTANTS` asks for a longer search.
const MUTANTS: u64 = 400;

fn refusal(file: &[u8]) -> String {
    Report::new("", file).err().expect("it is refused").to_string()
}

#[test]
fn other_files_are_told_what_they_are() {
    assert_eq!(refusal(b""), "the file is empty");
    assert_eq!(refusal(b"int main;"), "this is neither a wasm nor an ELF file");
    assert!(refusal(b"!<arch>\n").starts_with("this is an archive"));
    assert!(refusal(b"\0asm\x01\0\0\0").starts_with("it has no DWARF"));
    assert!(refusal(b"\0asm\x01\0\0\0\0\x7f").starts_with("damaged wasm: "));
    assert!(refusal(b"\x7fELF\x02\x01").starts_with("damaged ELF: "));
    assert!(
        refusal(&Module::new().bytes().unwrap()).starts_with("its DWARF has no local variables")
    );
}

#[test]
fn references_may_go_round_in_circles() -> Result<()> {
    let mut module = Module::new();
    let variable = module.variable(module.function, 100, 150, &[REGISTER, PIECE, 4]);
    for entry in [module.function, variable] {
        module.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(entry));
        module.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(entry));
    }
    assert_eq!(module.coverage()?, 50.0);
    Ok(())
}

#[test]
fn an_absurd_scope_is_refused() -> Result<()> {
    let mut module = Module::new();
    module.scope(module.function, gimli::DW_TAG_lexical_block, 100, 1 << 62);
    assert_eq!(refusal(&module.bytes()?), "damaged DWARF: a scope claims over 4 GiB of code");
    Ok(())
}

#[test]
fn sharing_cannot_make_a_small_file_quadratic() -> Result<()> {
    const COUNT: u64 = 3000;
    let mut one_list = Module::new();
    let first = one_list.lost_variable(one_list.function);
    one_list.locate(first, (1..COUNT).map(|start| (start, start + 1)), &[REGISTER]);
    let list = one_list.dwarf.unit.get(first).get(gimli::DW_AT_location).cloned().unwrap();
    let mut one_origin = Module::new();
    for _ in 0..COUNT {
        let variable = one_list.lost_variable(one_list.function);
        one_list.set(variable, gimli::DW_AT_location, list.clone());
        let origin = one_origin.function;
        one_origin.lost_variable(origin);
        let copy = one_origin.scope(origin, gimli::DW_TAG_inlined_subroutine, 100, 1);
        one_origin.set(copy, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
    }
    for module in [one_list, one_origin] {
        assert!(refusal(&module.bytes()?).starts_with("too large: "));
    }
    Ok(())
}

#[test]
fn a_compressed_section_is_not_believed_about_its_size() -> Result<()> {
    let mut elf = Object::new(BinaryFormat::Elf, Architecture::Aarch64, Endianness::Little);
    let section = elf.add_section(Vec::new(), b".zdebug_info".into(), SectionKind::Debug);
    elf.append_section_data(section, b"ZLIB\0\0\0\0\xff\xff\xff\xff", 1);
    assert!(refusal(&elf.write()?).starts_with("too large: its debug sections unpack"));
    Ok(())
}

fn mutant(file: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut mutant = file.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..file.len() - 8);
        match rng.u8(..4) {
            0 => mutant[at] = rng.u8(..),
            1 => mutant[at] ^= 1 << rng.u8(..8),
            2 => mutant[at..at + rng.usize(1..=8)].fill(rng.choice([0, 0x80, 0xff]).unwrap()),
            _ => mutant[at..at + 4].copy_from_slice(&file[rng.usize(..file.len() - 4)..][..4]),
        }
    }
    mutant.truncate(if rng.u8(..20) == 0 { rng.usize(..file.len()) } else { file.len() });
    mutant
}

#[test]
fn mutants_are_refused_or_reported() -> Result<()> {
    let count = std::env::var("VARLOC_MUTANTS").map_or(Ok(MUTANTS), |count| count.parse())?;
    let mut options = Options::default();
    for target in [Target::Wasm32, Target::Aarch64] {
        for version in [DwarfVersion::V4, DwarfVersion::V5] {
            (options.target, options.dwarf_version) = (Some(target), version);
            let file =
                varloc::compile(include_bytes!("../../../../fixtures/text/sample.ll"), &options)?;
            let reported = (0..count).filter(|&seed| {
                println!("{target:?}, DWARF {version:?}, seed {seed}");
                let report = Report::new("", &mutant(&file, &mut Rng::with_seed(seed)));
                report.map(|report| (report.text(10), report.json(), report.html())).is_ok()
            });
            let reported = reported.count() as u64;
            assert!((count / 10..count * 19 / 20).contains(&reported), "{reported} of {count}");
        }
    }
    Ok(())
}
