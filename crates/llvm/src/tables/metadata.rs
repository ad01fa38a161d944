//! Metadata, module flags, and the variables that speak to the back end.

use super::Decision::{Followed, Hint, Refused, Unheeded};
use super::Table;

fn is_a_front_ends(name: &[u8]) -> bool {
    !name.starts_with(b"llvm.") && !name.starts_with(b"wasm.")
}

/// What may be attached to an instruction, a function or a variable.
pub static METADATA_KINDS: Table = Table::with_private(
    "metadata",
    is_a_front_ends,
    &[
        (Followed, "DIAssignID associated dbg func_sanitize"),
        // Facts about values and memory.
        (
            Hint,
            "alias.scope align captures dereferenceable dereferenceable_or_null fpmath \
             invariant.group invariant.load llvm.access.group llvm.mem.parallel_loop_access mmra \
             noalias noalias.addrspace nofree nonnull noundef range tbaa tbaa.struct",
        ),
        // What is likely, or fast.
        (
            Hint,
            "callsite irr_loop llvm.loop make.implicit memprof nontemporal prof section_prefix \
             unpredictable",
        ),
        // For LLVM's optimiser and instrumentation.
        (
            Hint,
            "alloc_token annotation callback callee_type callees coro.outside.frame \
             llvm.preserve.access.index nosanitize type vcall_visibility",
        ),
        (Refused("-fsanitize=kcfi"), "kcfi_type"),
        (Refused("-fexperimental-sanitize-metadata"), "pcsections"),
        (Refused(""), "absolute_symbol exclude implicit.ref"),
    ],
);

/// The lists such as `!llvm.ident`.
pub static NAMED_METADATA: Table = Table::with_private(
    "named metadata",
    is_a_front_ends,
    &[
        (
            Followed,
            "llvm.commandline llvm.dependent-libraries llvm.module.flags wasm.custom_sections",
        ),
        // The units are found without their list.
        (
            Hint,
            "llvm.asan.globals llvm.dbg.cu llvm.debugify llvm.errno.tbaa llvm.gcov llvm.ident \
             llvm.mir.debugify llvm.stats llvm.tysan.globals",
        ),
        (Refused("-fpseudo-probe-for-profiling"), "llvm.pseudo_probe_desc"),
        (Refused(""), "llvm.embedded.objects llvm.linker.options llvm.printf.fmts"),
    ],
);

/// The entries of `!llvm.module.flags`. One whose value is 0 asks for nothing.
pub static MODULE_FLAGS: Table = Table::new(
    "module flag",
    &[
        (
            Followed,
            "Code~Model PIC~Level PIE~Level RtLibUseGOT branch-target-enforcement exception-model \
             guarded-control-stack override-stack-alignment sign-return-address \
             sign-return-address-all sign-return-address-with-bkey stack-protector-guard target-abi",
        ),
        // The options choose the version of DWARF.
        (Hint, "Debug~Info~Version Dwarf~Version debug-info-assignment-tracking"),
        // Each function or symbol repeats these.
        (
            Hint,
            "SemanticInterposition direct-access-external-data frame-pointer no-stack-arg-probe \
             probe-stack stack-probe-size uwtable",
        ),
        // For LLVM's optimiser, its instrumentation, and its checks when it links modules.
        (
            Hint,
            "CFI~Canonical~Jump~Tables CG~Profile CSProfileSummary Cross-DSO~CFI EnableSplitLTOUnit \
             EnableValueProfiling LTOPostLink MaxTLSAlign MemProfProfileFilename ProfileSummary \
             StrictVTablePointers StrictVTablePointersRequirement ThinLTO UnifiedLTO \
             Unique~Source~File~Identifier Virtual~Function~Elim \
             alloc-token-extended alloc-token-fast-abi \
             alloc-token-max alloc-token-mode cfi-normalize-integers min_enum_size \
             nosanitize_address nosanitize_dataflow nosanitize_hwaddress nosanitize_memory \
             nosanitize_thread openmp wchar_size",
        ),
        (Unheeded("-gcodeview"), "CodeView CodeViewGHash"),
        (Unheeded("-gdwarf64"), "DWARF64"),
        (Refused("-mbranch-protection=pac-ret+pc"), "branch-protection-pauth-lr"),
        (Refused("-fsanitize=kcfi"), "kcfi kcfi-arity kcfi-hash kcfi-offset"),
        (
            Refused("-mstack-protector-guard"),
            "stack-protector-guard-offset stack-protector-guard-reg stack-protector-guard-symbol",
        ),
        (
            Refused("-fptrauth-calls and the like"),
            "aarch64-elf-pauthabi-platform aarch64-elf-pauthabi-version ptrauth-elf-got \
             ptrauth-sign-personality",
        ),
        // Other machines' and other systems'.
        (
            Refused(""),
            "Large~Data~Threshold NumRegisterParameters Objective-C~Class~Properties \
             Objective-C~GC~Only Objective-C~Garbage~Collection Objective-C~Image~Info~Section \
             Objective-C~Image~Info~Version Objective-C~Is~Simulated Objective-C~Version SDK~Version \
             SkipRaxSetup cf-protection-branch cf-protection-return cfguard eh-asynch ehcontguard \
             float-abi function_return_thunk_extern import-call-optimization \
             indirect_branch_cs_prefix ms-hotpatch ms-kernel openmp-device winx64-eh-unwindv2",
        ),
    ],
);

/// The variables whose names start with `llvm.`.
pub static RESERVED_VARIABLES: Table = Table::new(
    "variable",
    &[
        (Followed, "llvm.compiler.used llvm.global_ctors llvm.global_dtors llvm.used"),
        (Hint, "llvm.global.annotations"),
        (Refused("-fembed-bitcode"), "llvm.cmdline llvm.embedded.module llvm.embedded.object"),
    ],
);
