//! Two things that `object` cannot write, and that are set in the finished file: the section that
//! another is linked to, and that a group is no COMDAT.

use object::read::elf::FileHeader as _;
use object::{LittleEndian, elf, pod};
use rustc_hash::FxHashSet;

use super::File;

type FileHeader = elf::FileHeader64<LittleEndian>;
type SectionHeader = elf::SectionHeader64<LittleEndian>;

const JUST_WRITTEN: &str = "the file has just been written";

impl File<'_> {
    pub(super) fn complete_headers(&self, bytes: &mut [u8]) {
        let header = FileHeader::parse(&*bytes).expect(JUST_WRITTEN);
        let count = header.section_headers(LittleEndian, &*bytes).expect(JUST_WRITTEN).len();
        let start = header.e_shoff(LittleEndian) as usize;
        let (contents, headers) = bytes.split_at_mut(start);
        let (headers, _) = pod::slice_from_bytes_mut(headers, count).expect(JUST_WRITTEN);
        self.link_sections(headers);
        self.mark_plain_groups(headers, contents);
    }

    fn link_sections(&self, headers: &mut [SectionHeader]) {
        // Ours are in the order that they were added, after the groups and among their relocations.
        let is_ours = |&index: &usize| {
            !matches!(headers[index].sh_type.get(LittleEndian), elf::SHT_GROUP | elf::SHT_RELA)
        };
        let indices: Vec<_> = (1..headers.len()).filter(is_ours).collect();
        let all = &self.sections.all;
        for (&(_, linked_to), &index) in all.iter().zip(&indices) {
            if let Some(other) = linked_to.and_then(|symbol| self.section_of(symbol)) {
                let other = indices[all.partition_point(|&(id, _)| id < other)];
                headers[index].sh_link.set(LittleEndian, other as u32);
            }
        }
    }

    /// A group's first word holds its flags.
    fn mark_plain_groups(&self, headers: &[SectionHeader], contents: &mut [u8]) {
        let plain: FxHashSet<&str> = self.module.plain_groups.iter().map(String::as_str).collect();
        let groups = headers.iter().filter(|it| it.sh_type.get(LittleEndian) == elf::SHT_GROUP);
        for (header, name) in groups.zip(self.sections.groups.keys()) {
            if plain.contains(name) {
                contents[header.sh_offset.get(LittleEndian) as usize..][..4].fill(0);
            }
        }
    }
}
