//! The attributes of functions, calls, parameters, results and variables.

use super::Decision::{Followed, Hint, Refused, Unheeded};
use super::Table;

/// The attributes that are words of LLVM's syntax, from LLVM 14 on.
pub static KEYWORD_ATTRIBUTES: Table = Table::new(
    "attribute",
    &[
        (
            Followed,
            "align alignstack byval naked noimplicitfloat nonlazybind noredzone nounwind returns_twice \
             signext sret ssp sspreq sspstrong zeroext",
        ),
        // What memory is touched, and how. Some of these make more variables available.
        (
            Hint,
            "allocalign allockind allocptr allocsize argmemonly byref captures dead_on_return \
             dead_on_unwind dereferenceable dereferenceable_or_null inaccessiblemem_or_argmemonly \
             inaccessiblememonly initializes memory noalias nocapture nofree null_pointer_is_valid \
             readnone readonly writable writeonly",
        ),
        // What values there may be.
        (
            Hint,
            "elementtype immarg nocreateundeforpoison noext nofpclass nonnull noundef range returned \
             vscale_range",
        ),
        // What an optimiser may do. varloc neither merges calls nor folds floating-point numbers.
        (
            Hint,
            "alwaysinline builtin cold convergent hot inlinehint jumptable minsize mustprogress \
             nobuiltin nocallback nodivergencesource noduplicate noinline nomerge norecurse noreturn \
             nosync optdebug optforfuzzing optnone optsize speculatable strictfp willreturn",
        ),
        // LLVM's optimiser has acted on these, and its back end would not.
        (
            Hint,
            "coro_elide_safe coro_only_destroy_when_complete disable_sanitizer_instrumentation \
             no_sanitize_address no_sanitize_hwaddress noprofile nosanitize_bounds \
             nosanitize_coverage presplitcoroutine sanitize_address sanitize_address_dyninit \
             sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_numerical_stability \
             sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type skipprofile",
        ),
        // Every function has unwinding rules, and no call checks a landing pad of x86's.
        (Hint, "nocf_check uwtable"),
        (Refused("-fsanitize=safe-stack"), "safestack"),
        (Refused("-fsanitize=memtag"), "sanitize_memtag"),
        (Refused("-fsanitize=shadow-call-stack"), "shadowcallstack"),
        (Refused("-mspeculative-load-hardening"), "speculative_load_hardening"),
        (
            Refused(""),
            "code_model fn_ret_thunk_extern hybrid_patchable inalloca inreg nest partition \
             preallocated swiftasync swifterror swiftself",
        ),
    ],
);

/// The attributes in quotes that LLVM acts on. Any other is a front end's own.
pub static STRING_ATTRIBUTES: Table = Table::with_private(
    "attribute",
    |name| ![&b"aarch64_"[..], b"ptrauth-", b"wasm-"].iter().any(|own| name.starts_with(own)),
    &[
        (
            Followed,
            "branch-target-enforcement bss-section data-section disable-tail-calls dontcall-error \
             dontcall-warn frame-pointer implicit-section-name instrument-function-entry \
             instrument-function-entry-inlined instrument-function-exit \
             instrument-function-exit-inlined no-jump-tables no-prototype probe-stack relro-section \
             rodata-section sign-return-address sign-return-address-key stack-probe-size \
             stack-protector-buffer-size target-cpu target-features trap-func-name wasm-export-name \
             wasm-import-module wasm-import-name zero-call-used-regs",
        ),
        // What may be assumed of floating-point numbers.
        (
            Hint,
            "approx-func-fp-math denormal-fp-math denormal-fp-math-f32 less-precise-fpmad \
             no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math no-trapping-math \
             reciprocal-estimates unsafe-fp-math",
        ),
        // For the optimiser, or for choosing among instructions.
        (
            Hint,
            "alloc-family fmv-features min-legal-vector-width modular-format no-builtins \
             no-inline-line-tables prefer-vector-width profile-sample-accurate \
             sample-profile-suffix-elision-policy thunk tune-cpu use-sample-profile",
        ),
        // Every return matches a call, and the stack is aligned on entry.
        (Hint, "guarded-control-stack no-realign-stack no-stack-arg-probe stackrealign"),
        // These only refine a request that is refused.
        (
            Hint,
            "patchable-function-entry-section xray-ignore-loops xray-log-args xray-skip-entry \
             xray-skip-exit",
        ),
        (Unheeded("-Wframe-larger-than"), "warn-stack-size"),
        (Refused("-mbranch-protection=pac-ret+pc"), "branch-protection-pauth-lr"),
        (Refused("-faarch64-jump-table-hardening"), "aarch64-jump-table-hardening"),
        (
            Refused("-fptrauth-calls and the like"),
            "ptrauth-auth-traps ptrauth-calls ptrauth-indirect-gotos ptrauth-returns",
        ),
        (
            Refused("-fpatchable-function-entry"),
            "patchable-function patchable-function-entry patchable-function-prefix",
        ),
        (Refused("-fxray-instrument"), "function-instrument xray-instruction-threshold"),
        (Refused("-mfentry"), "fentry-call"),
        (Refused("-fsplit-stack"), "split-stack"),
        (Refused("-msoft-float"), "use-soft-float"),
        // The state of the Scalable Matrix Extension.
        (
            Refused(""),
            "aarch64_in_za aarch64_in_zt0 aarch64_inout_za aarch64_inout_zt0 aarch64_new_za \
             aarch64_new_zt0 aarch64_out_za aarch64_out_zt0 aarch64_preserves_za \
             aarch64_preserves_zt0 aarch64_pstate_sm_body aarch64_pstate_sm_compatible \
             aarch64_pstate_sm_enabled aarch64_za_state_agnostic",
        ),
        // Other systems'.
        (
            Refused(""),
            "allow_direct_access_in_hot_patch_function interrupt loader-replaceable \
             marked_for_windows_hot_patching",
        ),
    ],
);
