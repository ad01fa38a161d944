//! The sections that speak to the linker and the loader, and hold nothing of the program.

use object::{SectionFlags, SectionKind, elf};

use super::File;
use crate::Protections;

impl File<'_> {
    pub(super) fn add_notes(&mut self) {
        // This section, with no flags, says that the stack need not be executable.
        self.object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
        // The bits of the property, from the lowest.
        let Protections { branch_targets, signed_returns, guarded_stack } = self.module.protections;
        let bits = (0..).zip([branch_targets, signed_returns, guarded_stack]);
        let bits = bits.map(|(bit, is_set)| u32::from(is_set) << bit).sum();
        if bits != 0 {
            self.object.add_elf_gnu_property_u32(elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND, bits);
        }
        self.add_strings(".deplibs", elf::SHT_LLVM_DEPENDENT_LIBRARIES, &self.module.libraries);
        self.add_strings(".GCC.command.line", elf::SHT_PROGBITS, &self.module.command_lines);
    }

    fn add_strings(&mut self, name: &str, sh_type: elf::SectionType, strings: &[String]) {
        if strings.is_empty() {
            return;
        }
        let id = self.object.add_section(Vec::new(), name.into(), SectionKind::OtherString);
        let bytes: Vec<_> = strings.iter().flat_map(|text| text.bytes().chain([0])).collect();
        self.object.set_section_data(id, bytes, 1);
        let sh_flags = elf::SHF_MERGE | elf::SHF_STRINGS;
        self.object.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags };
    }
}
