//! The sections of DWARF, which may be compressed, and the `.dwo` file that has nothing else.

use std::io::Write;

use object::write::{Object, SectionId};
use object::{LittleEndian, SectionFlags, SectionKind, U32, U64, elf, pod};

use super::{File, empty_object};
use crate::buffer::Buffer;
use crate::dwarf::{Sections, SplitSection};
use crate::{Compression, Error};

impl File<'_> {
    pub(super) fn add_dwarf(
        &mut self,
        Sections { linked, split }: Sections,
        compression: Option<Compression>,
    ) -> Result<(), Error> {
        let (mut sections, mut all_holes) = (Vec::new(), Vec::new());
        for (id, Buffer { bytes, holes }) in linked {
            sections.push((id, add_section(&mut self.object, id.name(), bytes, compression)?));
            all_holes.push(holes);
        }
        for (holes, &(_, section)) in all_holes.into_iter().zip(&sections) {
            for hole in &holes {
                let kind = if hole.size == 8 { elf::R_AARCH64_ABS64 } else { elf::R_AARCH64_ABS32 };
                self.fill(section, hole, kind, &sections)?;
            }
        }
        add_split_sections(&mut self.object, split, compression)
    }
}

pub(crate) fn dwo(
    sections: Vec<SplitSection>,
    compression: Option<Compression>,
) -> Result<Vec<u8>, Error> {
    let mut object = empty_object();
    add_split_sections(&mut object, sections, compression)?;
    object.write().map_err(|cause| Error::encoding("a .dwo file", cause))
}

fn add_split_sections(
    object: &mut Object<'_>,
    sections: Vec<SplitSection>,
    compression: Option<Compression>,
) -> Result<(), Error> {
    let mut each = sections.into_iter();
    each.try_for_each(|(name, bytes)| add_section(object, name, bytes, compression).map(drop))
}

fn add_section(
    object: &mut Object<'_>,
    name: &str,
    mut bytes: Vec<u8>,
    compression: Option<Compression>,
) -> Result<SectionId, Error> {
    let (mut sh_flags, mut alignment) = (elf::SectionFlags(0), 1);
    let mut kind = SectionKind::Debug;
    if matches!(name, ".debug_str" | ".debug_str.dwo") {
        kind = SectionKind::OtherString;
        sh_flags |= elf::SHF_MERGE | elf::SHF_STRINGS;
    }
    if name.ends_with(".dwo") {
        sh_flags |= elf::SHF_EXCLUDE;
    }
    let compressed = compression.map(|format| compress(&bytes, format)).transpose()?;
    if let Some(compressed) = compressed.filter(|compressed| compressed.len() < bytes.len()) {
        (bytes, alignment) = (compressed, 8);
        sh_flags |= elf::SHF_COMPRESSED;
    }
    let section = object.add_section(Vec::new(), name.into(), kind);
    object.section_mut(section).flags = SectionFlags::Elf { sh_type: elf::SHT_PROGBITS, sh_flags };
    object.set_section_data(section, bytes, alignment);
    Ok(section)
}

/// The contents of a section with `SHF_COMPRESSED`.
fn compress(bytes: &[u8], format: Compression) -> Result<Vec<u8>, Error> {
    let ch_type = match format {
        Compression::Zlib => elf::ELFCOMPRESS_ZLIB,
        Compression::Zstd => elf::ELFCOMPRESS_ZSTD,
    };
    let header = elf::CompressionHeader64 {
        ch_type: U32::new(LittleEndian, ch_type),
        ch_reserved: U32::new(LittleEndian, 0),
        ch_size: U64::new(LittleEndian, bytes.len() as u64),
        ch_addralign: U64::new(LittleEndian, 1),
    };
    let mut out = pod::bytes_of(&header).to_vec();
    match format {
        Compression::Zlib => {
            let mut encoder = flate2::write::ZlibEncoder::new(out, flate2::Compression::default());
            let finished = encoder.write_all(bytes).and_then(|()| encoder.finish());
            finished.map_err(|cause| Error::encoding("a compressed section", cause))
        }
        Compression::Zstd => {
            ruzstd::encoding::compress(
                bytes,
                &mut out,
                ruzstd::encoding::CompressionLevel::Fastest,
            );
            Ok(out)
        }
    }
}
