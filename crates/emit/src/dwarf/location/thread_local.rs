//! The address of a thread-local variable on AArch64.
//!
//! DWARF wants the variable's offset in its file's TLS segment. The relocation for that is
//! `R_AARCH64_TLS_DTPREL64`, which lld 22 and GNU ld 2.40 both refuse. They do agree on the address of
//! the variable's initial value, when it is given as an offset in a section. So the expression
//! subtracts the segment's address, which it reads from the program headers in memory:
//!
//! ```text
//! segment = the PT_TLS header after __ehdr_start
//! require address >= segment.p_memsz
//! form_tls_address(address - segment.p_vaddr)
//! ```
//!
//! A smaller number may be no address. It is 0 for a variable that the linker dropped, and gold
//! writes the offset itself.
//!
//! A forward branch crashes gdb 13. So a condition multiplies the pointer that is about to be read,
//! and the debugger fails on a null pointer if the condition is false.

use std::mem::offset_of;

use gimli::constants::*;
use object::{LittleEndian, elf};

use super::Lowering;
use crate::buffer::Anchor;
use crate::dwarf::wide_type_offset;
use crate::{Address, Debugger, SymbolId};

type FileHeader = elf::FileHeader64<LittleEndian>;
type Segment = elf::ProgramHeader64<LittleEndian>;

/// Stands for the linker's symbol `__ehdr_start`. No module has this many symbols of its own.
pub(crate) const ELF_HEADER: u32 = u32::MAX - 1;

impl Lowering<'_> {
    /// Pushes the address of the current thread's copy.
    pub(super) fn thread_local(&mut self, Address { symbol, addend }: Address) {
        if self.options.debugger == Debugger::Lldb {
            self.stop_lldb();
        }
        self.op(DW_OP_const8u);
        self.out.hole(Anchor::Symbol(symbol), addend, 8);
        self.tls_segment();

        self.ops(&[DW_OP_over, DW_OP_over]);
        self.field(offset_of!(Segment, p_memsz), 8);
        self.ops(&[DW_OP_ge, DW_OP_mul]);

        self.field(offset_of!(Segment, p_vaddr), 8);
        self.ops(&[DW_OP_minus, DW_OP_form_tls_address]);
    }

    /// lldb 22 looks for a thread's storage where x86-64 has it, and reads whatever lies there. It
    /// gives an error for this call of an entry with no location, which in DWARF has no effect.
    fn stop_lldb(&mut self) {
        self.op(DW_OP_call2);
        self.out.fixed(wide_type_offset(self.options).into(), 2);
    }

    /// Pushes the address of the `PT_TLS` header. The search runs from the last header to the first.
    fn tls_segment(&mut self) {
        self.op(DW_OP_addr);
        self.out.hole(Anchor::Symbol(SymbolId::from_u32(ELF_HEADER)), 0, 8);
        self.ops(&[DW_OP_dup, DW_OP_dup]);
        self.field(offset_of!(FileHeader, e_phoff), 8);
        self.ops(&[DW_OP_plus, DW_OP_swap]);
        self.field(offset_of!(FileHeader, e_phnum), 2);
        self.byte_operation(size_of::<Segment>() as u8, DW_OP_mul);
        self.ops(&[DW_OP_over, DW_OP_plus]);

        // The stack has the first header, and the end of those that are left.
        let again = self.out.offset();
        self.ops(&[DW_OP_over, DW_OP_over, DW_OP_ne, DW_OP_swap]);
        self.byte_operation(size_of::<Segment>() as u8, DW_OP_minus);
        self.ops(&[DW_OP_mul, DW_OP_dup]);
        self.field(offset_of!(Segment, p_type), 4);
        self.byte_operation(elf::PT_TLS.0 as u8, DW_OP_ne);
        self.op(DW_OP_bra);
        self.out.fixed(again.wrapping_sub(self.out.offset() + 2).into(), 2);
        self.ops(&[DW_OP_swap, DW_OP_drop]);
    }

    /// Replaces the address of a header with one of its fields.
    fn field(&mut self, offset: usize, size: u8) {
        self.op(DW_OP_plus_uconst);
        self.out.uleb(offset as u64);
        self.op(DW_OP_deref_size);
        self.out.byte(size);
    }

    fn byte_operation(&mut self, constant: u8, op: DwOp) {
        self.ops(&[DW_OP_const1u, DwOp(constant), op]);
    }
}
