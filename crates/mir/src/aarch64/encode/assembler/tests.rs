//! Checks the assembler against LLVM's.

use cranelift_entity::EntityRef;

use crate::aarch64::encode::tests::llvm_mc;
use crate::ir::{Symbol, Symbols};

/// A word of alternatives, such as `add|sub`, stands for each in turn.
const ACCEPTED: &str = "
    mov x1|sp|fp , x2|sp|lr ; mov w1|wsp , w2 ; mov x3 , xzr ; MOV X1 , X2
    mov x1|w1 , #0|0|220|#0x10000|#-1|#-65537|#0x3ffffc|#0b101|#017
    mov x1 , #0x5555555555555555|#0xffff000000000000|#0xffffffff|#-0x100000001
    movz|movn|movk x4|w4 , #7|#0xffff ; movz|movk x4 , #9 , lsl #16|#48
    fmov d1|x1 , d2 ; fmov s1|w1 , s2 ; fmov d3 , x4|xzr ; fmov s3 , w4
    add|adds|sub|subs x1 , x2|sp , #1|#-16|#4095|#0x3000|x3 ; add|sub sp , sp , #16|x9
    add|sub w1 , w2 , #5 , lsl #12 ; add x1 , sp , x2 , lsl #3
    add|sub|and|ands|orr|eor|bic|orn|eon w1 , w2 , w3 , lsl|lsr|asr #7
    and|orr|eor|ands x1 , x0 , #-16|#0xff|x3 ; and w1 , w0 , #-16 ; and sp , x0 , #-16
    cmp|cmn|tst x1 , #3|x2 ; cmp w1 , #-3|w2|wzr ; cmp sp , #8 ; neg|mvn x1 , x2 ; neg|mvn w1 , w2
    lsl|lsr|asr|ror x1 , x2 , #0|#1|#63|x3 ; lsl|lsr|asr|ror w1 , w2 , #31|#4|w3
    uxtb|uxth|sxtb|sxth w1 , w2 ; sxtb|sxth|sxtw|uxtw x1 , w2
    mul|udiv|sdiv|umulh|smulh x1 , x2 , x3 ; madd|msub w1 , w2 , w3 , w4 ; clz|rbit|rev x1 , x2 ; rev w1 , w2
    cset x1|w1 , eq|cs|cc|hi|LT ; csel|csinc|csinv|csneg x1 , x2 , xzr , ne|ge
    ldr|str x1|w1|b1|h1|s1|d1|q1 , [x2]|[sp,#32]|[x2,#-8]|[x2,#16]!|[x2],#-16|[x2,x3]
    ldrb|strb|ldrh|strh|ldrsb|ldrsh w1 , [x2,#6]|[x2,w3,sxtw] ; ldrsb|ldrsh|ldrsw x1 , [x2]
    ldur|stur x1|w1 , [x2,#-3] ; ldurb|sturh w1 , [x2,#-1] ; ldr x1 , [x2,x3,lsl#3]|[x2,w3,uxtw#3]
    ldp|stp x0 , x3 , [x1]|[x1,#-16]!|[sp],#16|[x2,#0x0f0] ; ldp|stp w1 , w2 , [x3,#4] ; ldp|stp q1 , q2 , [x3,#32]
    ldar|stlr|ldaxr|ldxr x1|w1 , [x2]|[sp,#0] ; ldarb|stlrh|ldaxrb|ldxrh w1 , [x2]
    stlxr|stxr w3 , x1|w1 , [x2] ; stlxrb|stxrh w3 , w1 , [x2]
    prfm pldl1keep|pldl3strm|plil2keep|PSTL1STRM|#22 , [x1]|[x1,#64]|[x1,x2] ; prfum pldl2keep , [x1,#-1]
    svc|brk|udf 0|#0|#0xffff ; hint 0x07|#34|#127 ; nop|yield|wfe|wfi|sev|sevl|xpaclri|csdb|isb|clrex
    dmb|dsb sy|st|ld|ish|ishst|ishld|nsh|nshst|nshld|osh|oshst|oshld|#11 ; isb sy|#15
    mrs x1 , tpidr_el0|TPIDRRO_EL0|cntvct_el0|cntpct_el0|cntfrq_el0|ctr_el0|dczid_el0|fpcr|fpsr|nzcv
    mrs x1 , midr_el1|id_aa64isar0_el1|id_aa64isar1_el1|id_aa64mmfr2_el1|id_aa64pfr0_el1|id_aa64pfr1_el1
    mrs x1 , s3_3_c2_c4_0 ; msr tpidr_el0|fpcr|fpsr|nzcv , x2|xzr ; br|blr|ret x1 ; ret
";

fn statements(pattern: &str) -> Vec<String> {
    let extend = |starts: Vec<String>, word: &str| {
        let ends = word.split('|');
        ends.flat_map(|end| starts.iter().map(move |start| format!("{start} {end}"))).collect()
    };
    let patterns = pattern.split([';', '\n']).filter(|pattern| !pattern.trim().is_empty());
    patterns.flat_map(|it| it.split_whitespace().fold(vec![String::new()], extend)).collect()
}

fn assemble(text: &str) -> Result<Vec<u8>, String> {
    let mut output = varloc_emit::Function::new(Symbol::new(0).into(), Vec::new());
    super::assemble(text, &[], &Symbols::default(), &mut output).map_err(|error| error.message)?;
    Ok(output.code)
}

/// Requires that our bits for `ours` decode as LLVM prints `theirs`.
fn check(ours: &str, theirs: &str) {
    let bytes: String = assemble(ours).unwrap().iter().map(|byte| format!("{byte} ")).collect();
    let (decoded, meant) = (llvm_mc("--disassemble", bytes), llvm_mc("--assemble", theirs.into()));
    assert_eq!(decoded.len(), theirs.lines().count());
    meant.iter().zip(&decoded).for_each(|(meant, decoded)| assert_eq!(meant, decoded));
}

#[test]
fn every_form_of_every_instruction() {
    let text = statements(ACCEPTED).join("\n");
    check(&text, &text);
}

#[test]
fn labels() {
    let ours = "1: cbz x0, 1f\n.cfi_undefined lr\nagain:\ncbnz w1, 1b\n1: 2: b.ne 1b\nb again\n\
                bl 3f\nbcs .\nadr x1, 2b\n.inst 0xd503201f\n3:";
    check(ours, "cbz x0, #8\ncbnz w1, #-4\nb.ne #0\nb #-8\nbl #16\nb.hs #0\nadr x1, #-16\nnop");
}

#[test]
fn wrong_operands_are_named() {
    let refused = "
        mov x1 , w2|#0x12345|d2|[x2]|name ; mov w1 , #0x100000000 ; mov|add|ldr|svc|b|mrs|dmb|cmp|prfm
        add x1 , x2 , #0x1001|w3|sp ; and x1 , x2 , #0|#5 ; lsl w1 , w2 , #32 ; movz w1 , #1 , lsl #32
        ldr x1 , [w2]|[x2,#32768]|[x2,#256]!|[x2,x3,lsl#2]|[xzr]|[]|[[x2]]|[x2|=5 ; ldrb x1 , [x2]
        strsb w1 , [x2] ; ldp x1 , w2 , [x3] ; ldar x1 , [x2,#8] ; prfm pldl1keep , [x1,#8]! ; clz x1 , x2 , x3
        svc #65536|#-1|#1+1 ; nop x1 ; dmb all ; mrs x1|sp , unheard_of ; mrs x1 , s3_8_c0_c0_0
        b|cbz 1f|nowhere ; fmov d1 , w2 ; fmov x1 , x2 ; uxtw w1 , x2 ; .inst 1 , 2";
    for statement in statements(refused) {
        let name = statement.split_whitespace().next().unwrap();
        let message = assemble(&statement).expect_err(&statement);
        assert!(message.starts_with(&format!("`{name}` with the operands")), "{message}");
    }
}

#[test]
fn other_instructions_are_named() {
    for name in ["aese", "ldraa", "bfi", ".section", ".cfi_offset"] {
        let message = assemble(&format!("nop\n{name} x0, x1")).unwrap_err();
        assert_eq!(message, format!("the instruction `{name}` in inline assembly"));
    }
}
