//! A row for each instruction: its word in MIR text, its bits, and the shapes that it has.
//!
//! The bits leave out the registers and all that the [`Layout`] adds. A word is the mnemonic, with
//! a suffix where that has several forms.

use super::shape::Shapes;
use super::{Destination, Layout, Row};

macro_rules! table {
    ($($layout:expr, $destination:ident {
        $($name:ident = $word:literal, $bits:literal, $($shapes:ident)+;)*
    })*) => {
        keywords! {
            pub enum SimdOp {
                $($($name = $word,)*)*
            }
        }

        /// In the order of the variants.
        pub(super) const ROWS: &[Row] = {
            use Layout::*;
            &[$($(Row {
                bits: $bits,
                layout: $layout,
                destination: Destination::$destination,
                shapes: Shapes::empty()$(.union(Shapes::$shapes))+,
            },)*)*]
        };
    };
}

table! {
    // Three registers of one shape.
    Binary, Written {
        Add = "add", 0x0e20_8400, VECTORS D;
        Sub = "sub", 0x2e20_8400, VECTORS D;
        Mul = "mul", 0x0e20_9c00, BHS;
        Pmul = "pmul", 0x2e20_9c00, BYTES;
        Shadd = "shadd", 0x0e20_0400, BHS;
        Uhadd = "uhadd", 0x2e20_0400, BHS;
        Srhadd = "srhadd", 0x0e20_1400, BHS;
        Urhadd = "urhadd", 0x2e20_1400, BHS;
        Shsub = "shsub", 0x0e20_2400, BHS;
        Uhsub = "uhsub", 0x2e20_2400, BHS;
        Sqadd = "sqadd", 0x0e20_0c00, VECTORS SCALARS;
        Uqadd = "uqadd", 0x2e20_0c00, VECTORS SCALARS;
        Sqsub = "sqsub", 0x0e20_2c00, VECTORS SCALARS;
        Uqsub = "uqsub", 0x2e20_2c00, VECTORS SCALARS;
        Sqdmulh = "sqdmulh", 0x0e20_b400, HS H S;
        Sqrdmulh = "sqrdmulh", 0x2e20_b400, HS H S;
        Smax = "smax", 0x0e20_6400, BHS;
        Umax = "umax", 0x2e20_6400, BHS;
        Smin = "smin", 0x0e20_6c00, BHS;
        Umin = "umin", 0x2e20_6c00, BHS;
        Sabd = "sabd", 0x0e20_7400, BHS;
        Uabd = "uabd", 0x2e20_7400, BHS;
        Addp = "addp", 0x0e20_bc00, VECTORS;
        Smaxp = "smaxp", 0x0e20_a400, BHS;
        Umaxp = "umaxp", 0x2e20_a400, BHS;
        Sminp = "sminp", 0x0e20_ac00, BHS;
        Uminp = "uminp", 0x2e20_ac00, BHS;
        Cmeq = "cmeq", 0x2e20_8c00, VECTORS D;
        Cmgt = "cmgt", 0x0e20_3400, VECTORS D;
        Cmge = "cmge", 0x0e20_3c00, VECTORS D;
        Cmhi = "cmhi", 0x2e20_3400, VECTORS D;
        Cmhs = "cmhs", 0x2e20_3c00, VECTORS D;
        Cmtst = "cmtst", 0x0e20_8c00, VECTORS D;
        Sshl = "sshl", 0x0e20_4400, VECTORS D;
        Ushl = "ushl", 0x2e20_4400, VECTORS D;
        Srshl = "srshl", 0x0e20_5400, VECTORS D;
        Urshl = "urshl", 0x2e20_5400, VECTORS D;
        Sqshl = "sqshl", 0x0e20_4c00, VECTORS SCALARS;
        Uqshl = "uqshl", 0x2e20_4c00, VECTORS SCALARS;
        Sqrshl = "sqrshl", 0x0e20_5c00, VECTORS SCALARS;
        Uqrshl = "uqrshl", 0x2e20_5c00, VECTORS SCALARS;
        Uzp1 = "uzp1", 0x0e00_1800, VECTORS;
        Uzp2 = "uzp2", 0x0e00_5800, VECTORS;
        Zip1 = "zip1", 0x0e00_3800, VECTORS;
        Zip2 = "zip2", 0x0e00_7800, VECTORS;
        Trn1 = "trn1", 0x0e00_2800, VECTORS;
        Trn2 = "trn2", 0x0e00_6800, VECTORS;
        FcaddR90 = "fcadd-r90", 0x2e00_e400, FLOATS;
        FcaddR270 = "fcadd-r270", 0x2e00_f400, FLOATS;
    }
    Binary, Tied {
        Mla = "mla", 0x0e20_9400, BHS;
        Mls = "mls", 0x2e20_9400, BHS;
        Saba = "saba", 0x0e20_7c00, BHS;
        Uaba = "uaba", 0x2e20_7c00, BHS;
        Sqrdmlah = "sqrdmlah", 0x2e00_8400, HS H S;
        Sqrdmlsh = "sqrdmlsh", 0x2e00_8c00, HS H S;
        FcmlaR0 = "fcmla-r0", 0x2e00_c400, FLOATS;
        FcmlaR90 = "fcmla-r90", 0x2e00_cc00, FLOATS;
        FcmlaR180 = "fcmla-r180", 0x2e00_d400, FLOATS;
        FcmlaR270 = "fcmla-r270", 0x2e00_dc00, FLOATS;
    }
    Sizeless(2), Written {
        And = "and", 0x0e20_1c00, BYTES;
        Bic = "bic", 0x0e60_1c00, BYTES;
        Orr = "orr", 0x0ea0_1c00, BYTES;
        Orn = "orn", 0x0ee0_1c00, BYTES;
        Eor = "eor", 0x2e20_1c00, BYTES;
    }
    Sizeless(2), Tied {
        Bsl = "bsl", 0x2e60_1c00, BYTES;
        Bit = "bit", 0x2ea0_1c00, BYTES;
        Bif = "bif", 0x2ee0_1c00, BYTES;
    }
    FloatBinary, Written {
        Fadd = "fadd", 0x0e20_d400, FLOATS;
        Fsub = "fsub", 0x0ea0_d400, FLOATS;
        Fmul = "fmul", 0x2e20_dc00, FLOATS;
        Fmulx = "fmulx", 0x0e20_dc00, FLOATS FLOAT_SCALARS;
        Fdiv = "fdiv", 0x2e20_fc00, FLOATS;
        Fabd = "fabd", 0x2ea0_d400, FLOATS FLOAT_SCALARS;
        Fmax = "fmax", 0x0e20_f400, FLOATS;
        Fmin = "fmin", 0x0ea0_f400, FLOATS;
        Fmaxnm = "fmaxnm", 0x0e20_c400, FLOATS;
        Fminnm = "fminnm", 0x0ea0_c400, FLOATS;
        Faddp = "faddp", 0x2e20_d400, FLOATS;
        Fmaxp = "fmaxp", 0x2e20_f400, FLOATS;
        Fminp = "fminp", 0x2ea0_f400, FLOATS;
        Fmaxnmp = "fmaxnmp", 0x2e20_c400, FLOATS;
        Fminnmp = "fminnmp", 0x2ea0_c400, FLOATS;
        Fcmeq = "fcmeq", 0x0e20_e400, FLOATS FLOAT_SCALARS;
        Fcmge = "fcmge", 0x2e20_e400, FLOATS FLOAT_SCALARS;
        Fcmgt = "fcmgt", 0x2ea0_e400, FLOATS FLOAT_SCALARS;
        Facge = "facge", 0x2e20_ec00, FLOATS FLOAT_SCALARS;
        Facgt = "facgt", 0x2ea0_ec00, FLOATS FLOAT_SCALARS;
        Frecps = "frecps", 0x0e20_fc00, FLOATS FLOAT_SCALARS;
        Frsqrts = "frsqrts", 0x0ea0_fc00, FLOATS FLOAT_SCALARS;
    }
    FloatBinary, Tied {
        Fmla = "fmla", 0x0e20_cc00, FLOATS;
        Fmls = "fmls", 0x0ea0_cc00, FLOATS;
    }

    // Three registers of different shapes.
    Binary, Written {
        Saddl = "saddl", 0x0e20_0000, BHS;
        Uaddl = "uaddl", 0x2e20_0000, BHS;
        Ssubl = "ssubl", 0x0e20_2000, BHS;
        Usubl = "usubl", 0x2e20_2000, BHS;
        Sabdl = "sabdl", 0x0e20_7000, BHS;
        Uabdl = "uabdl", 0x2e20_7000, BHS;
        Smull = "smull", 0x0e20_c000, BHS;
        Umull = "umull", 0x2e20_c000, BHS;
        Sqdmull = "sqdmull", 0x0e20_d000, HS H S;
        Pmull = "pmull", 0x0e20_e000, BYTES V1D V2D;
        Saddw = "saddw", 0x0e20_1000, BHS;
        Uaddw = "uaddw", 0x2e20_1000, BHS;
        Ssubw = "ssubw", 0x0e20_3000, BHS;
        Usubw = "usubw", 0x2e20_3000, BHS;
    }
    Binary, Tied {
        Sabal = "sabal", 0x0e20_5000, BHS;
        Uabal = "uabal", 0x2e20_5000, BHS;
        Smlal = "smlal", 0x0e20_8000, BHS;
        Umlal = "umlal", 0x2e20_8000, BHS;
        Smlsl = "smlsl", 0x0e20_a000, BHS;
        Umlsl = "umlsl", 0x2e20_a000, BHS;
        Sqdmlal = "sqdmlal", 0x0e20_9000, HS H S;
        Sqdmlsl = "sqdmlsl", 0x0e20_b000, HS H S;
    }
    Binary, Narrowed {
        Addhn = "addhn", 0x0e20_4000, BHS;
        Raddhn = "raddhn", 0x2e20_4000, BHS;
        Subhn = "subhn", 0x0e20_6000, BHS;
        Rsubhn = "rsubhn", 0x2e20_6000, BHS;
    }
    Sizeless(2), Tied {
        Sdot = "sdot", 0x0e80_9400, BYTES;
        Udot = "udot", 0x2e80_9400, BYTES;
        Usdot = "usdot", 0x0e80_9c00, BYTES;
        Smmla = "smmla", 0x4e80_a400, V16B;
        Ummla = "ummla", 0x6e80_a400, V16B;
        Usmmla = "usmmla", 0x4e80_ac00, V16B;
        Fmlal = "fmlal", 0x0e20_ec00, V2S V4S;
        Fmlal2 = "fmlal2", 0x2e20_cc00, V2S V4S;
        Fmlsl = "fmlsl", 0x0ea0_ec00, V2S V4S;
        Fmlsl2 = "fmlsl2", 0x2ea0_cc00, V2S V4S;
        Bfdot = "bfdot", 0x2e40_fc00, V2S V4S;
        Bfmmla = "bfmmla", 0x6e40_ec00, V4S;
    }
    Fixed(2), Tied {
        Bfmlalb = "bfmlalb", 0x2ec0_fc00, V4S;
        Bfmlalt = "bfmlalt", 0x6ec0_fc00, V4S;
    }

    // Two registers.
    Unary, Written {
        Abs = "abs", 0x0e20_b800, VECTORS D;
        Neg = "neg", 0x2e20_b800, VECTORS D;
        Sqabs = "sqabs", 0x0e20_7800, VECTORS SCALARS;
        Sqneg = "sqneg", 0x2e20_7800, VECTORS SCALARS;
        Cls = "cls", 0x0e20_4800, BHS;
        Clz = "clz", 0x2e20_4800, BHS;
        Rev16 = "rev16", 0x0e20_1800, BYTES;
        Rev32 = "rev32", 0x2e20_0800, BYTES V4H V8H;
        Rev64 = "rev64", 0x0e20_0800, BHS;
        CmeqZero = "cmeq-zero", 0x0e20_9800, VECTORS D;
        CmgtZero = "cmgt-zero", 0x0e20_8800, VECTORS D;
        CmgeZero = "cmge-zero", 0x2e20_8800, VECTORS D;
        CmltZero = "cmlt-zero", 0x0e20_a800, VECTORS D;
        CmleZero = "cmle-zero", 0x2e20_9800, VECTORS D;
        Saddlp = "saddlp", 0x0e20_2800, BHS;
        Uaddlp = "uaddlp", 0x2e20_2800, BHS;
        Shll = "shll", 0x2e21_3800, BHS;
    }
    Unary, Tied {
        Suqadd = "suqadd", 0x0e20_3800, VECTORS SCALARS;
        Usqadd = "usqadd", 0x2e20_3800, VECTORS SCALARS;
        Sadalp = "sadalp", 0x0e20_6800, BHS;
        Uadalp = "uadalp", 0x2e20_6800, BHS;
    }
    Unary, Narrowed {
        Xtn = "xtn", 0x0e21_2800, BHS;
        Sqxtn = "sqxtn", 0x0e21_4800, BHS B H S;
        Uqxtn = "uqxtn", 0x2e21_4800, BHS B H S;
        Sqxtun = "sqxtun", 0x2e21_2800, BHS B H S;
    }
    Sizeless(1), Written {
        Not = "not", 0x2e20_5800, BYTES;
        Cnt = "cnt", 0x0e20_5800, BYTES;
        Rbit = "rbit", 0x2e60_5800, BYTES;
        Urecpe = "urecpe", 0x0ea1_c800, V2S V4S;
        Ursqrte = "ursqrte", 0x2ea1_c800, V2S V4S;
    }
    FloatUnary, Written {
        Fabs = "fabs", 0x0ea0_f800, FLOATS;
        Fneg = "fneg", 0x2ea0_f800, FLOATS;
        Fsqrt = "fsqrt", 0x2ea1_f800, FLOATS;
        Frecpe = "frecpe", 0x0ea1_d800, FLOATS FLOAT_SCALARS;
        Frecpx = "frecpx", 0x5ea1_f800, FLOAT_SCALARS;
        Frsqrte = "frsqrte", 0x2ea1_d800, FLOATS FLOAT_SCALARS;
        Frintn = "frintn", 0x0e21_8800, FLOATS;
        Frintp = "frintp", 0x0ea1_8800, FLOATS;
        Frintm = "frintm", 0x0e21_9800, FLOATS;
        Frintz = "frintz", 0x0ea1_9800, FLOATS;
        Frinta = "frinta", 0x2e21_8800, FLOATS;
        Frintx = "frintx", 0x2e21_9800, FLOATS;
        Frinti = "frinti", 0x2ea1_9800, FLOATS;
        Frint32z = "frint32z", 0x0e21_e800, V2S V4S V2D;
        Frint32x = "frint32x", 0x2e21_e800, V2S V4S V2D;
        Frint64z = "frint64z", 0x0e21_f800, V2S V4S V2D;
        Frint64x = "frint64x", 0x2e21_f800, V2S V4S V2D;
        Fcvtns = "fcvtns", 0x0e21_a800, FLOATS FLOAT_SCALARS;
        Fcvtnu = "fcvtnu", 0x2e21_a800, FLOATS FLOAT_SCALARS;
        Fcvtps = "fcvtps", 0x0ea1_a800, FLOATS FLOAT_SCALARS;
        Fcvtpu = "fcvtpu", 0x2ea1_a800, FLOATS FLOAT_SCALARS;
        Fcvtms = "fcvtms", 0x0e21_b800, FLOATS FLOAT_SCALARS;
        Fcvtmu = "fcvtmu", 0x2e21_b800, FLOATS FLOAT_SCALARS;
        Fcvtzs = "fcvtzs", 0x0ea1_b800, FLOATS FLOAT_SCALARS;
        Fcvtzu = "fcvtzu", 0x2ea1_b800, FLOATS FLOAT_SCALARS;
        Fcvtas = "fcvtas", 0x0e21_c800, FLOATS FLOAT_SCALARS;
        Fcvtau = "fcvtau", 0x2e21_c800, FLOATS FLOAT_SCALARS;
        Scvtf = "scvtf", 0x0e21_d800, FLOATS FLOAT_SCALARS;
        Ucvtf = "ucvtf", 0x2e21_d800, FLOATS FLOAT_SCALARS;
        FcmeqZero = "fcmeq-zero", 0x0ea0_d800, FLOATS FLOAT_SCALARS;
        FcmgtZero = "fcmgt-zero", 0x0ea0_c800, FLOATS FLOAT_SCALARS;
        FcmgeZero = "fcmge-zero", 0x2ea0_c800, FLOATS FLOAT_SCALARS;
        FcmltZero = "fcmlt-zero", 0x0ea0_e800, FLOATS FLOAT_SCALARS;
        FcmleZero = "fcmle-zero", 0x2ea0_d800, FLOATS FLOAT_SCALARS;
    }
    FloatResize, Written {
        Fcvtl = "fcvtl", 0x0e21_7800, HS;
    }
    FloatResize, Narrowed {
        Fcvtn = "fcvtn", 0x0e21_6800, HS;
        Fcvtxn = "fcvtxn", 0x2e21_6800, V2S V4S S;
    }
    Sizeless(1), Narrowed {
        Bfcvtn = "bfcvtn", 0x0ea1_6800, V4H V8H;
    }

    // Across all lanes, or across a pair.
    Unary, Written {
        Addv = "addv", 0x0e31_b800, ACROSS;
        Smaxv = "smaxv", 0x0e30_a800, ACROSS;
        Umaxv = "umaxv", 0x2e30_a800, ACROSS;
        Sminv = "sminv", 0x0e31_a800, ACROSS;
        Uminv = "uminv", 0x2e31_a800, ACROSS;
        Saddlv = "saddlv", 0x0e30_3800, ACROSS;
        Uaddlv = "uaddlv", 0x2e30_3800, ACROSS;
        AddpPair = "addp-pair", 0x5e31_b800, D;
    }
    FloatAcross, Written {
        Fmaxv = "fmaxv", 0x2e30_f800, V4H V8H V4S;
        Fminv = "fminv", 0x2eb0_f800, V4H V8H V4S;
        Fmaxnmv = "fmaxnmv", 0x2e30_c800, V4H V8H V4S;
        Fminnmv = "fminnmv", 0x2eb0_c800, V4H V8H V4S;
        FaddpPair = "faddp-pair", 0x7e30_d800, FLOAT_SCALARS;
        FmaxpPair = "fmaxp-pair", 0x7e30_f800, FLOAT_SCALARS;
        FminpPair = "fminp-pair", 0x7eb0_f800, FLOAT_SCALARS;
        FmaxnmpPair = "fmaxnmp-pair", 0x7e30_c800, FLOAT_SCALARS;
        FminnmpPair = "fminnmp-pair", 0x7eb0_c800, FLOAT_SCALARS;
    }

    // Shifts by an immediate.
    ShiftLeft, Written {
        Shl = "shl", 0x0f00_5400, VECTORS D;
        SqshlImm = "sqshl-imm", 0x0f00_7400, VECTORS SCALARS;
        UqshlImm = "uqshl-imm", 0x2f00_7400, VECTORS SCALARS;
        Sqshlu = "sqshlu", 0x2f00_6400, VECTORS SCALARS;
        Sshll = "sshll", 0x0f00_a400, BHS;
        Ushll = "ushll", 0x2f00_a400, BHS;
    }
    ShiftLeft, Tied {
        Sli = "sli", 0x2f00_5400, VECTORS D;
    }
    ShiftRight, Written {
        Sshr = "sshr", 0x0f00_0400, VECTORS D;
        Ushr = "ushr", 0x2f00_0400, VECTORS D;
        Srshr = "srshr", 0x0f00_2400, VECTORS D;
        Urshr = "urshr", 0x2f00_2400, VECTORS D;
        ScvtfFixed = "scvtf-fixed", 0x0f00_e400, FLOATS FLOAT_SCALARS;
        UcvtfFixed = "ucvtf-fixed", 0x2f00_e400, FLOATS FLOAT_SCALARS;
        FcvtzsFixed = "fcvtzs-fixed", 0x0f00_fc00, FLOATS FLOAT_SCALARS;
        FcvtzuFixed = "fcvtzu-fixed", 0x2f00_fc00, FLOATS FLOAT_SCALARS;
    }
    ShiftRight, Tied {
        Ssra = "ssra", 0x0f00_1400, VECTORS D;
        Usra = "usra", 0x2f00_1400, VECTORS D;
        Srsra = "srsra", 0x0f00_3400, VECTORS D;
        Ursra = "ursra", 0x2f00_3400, VECTORS D;
        Sri = "sri", 0x2f00_4400, VECTORS D;
    }
    ShiftRight, Narrowed {
        Shrn = "shrn", 0x0f00_8400, BHS;
        Rshrn = "rshrn", 0x0f00_8c00, BHS;
        Sqshrn = "sqshrn", 0x0f00_9400, BHS B H S;
        Uqshrn = "uqshrn", 0x2f00_9400, BHS B H S;
        Sqrshrn = "sqrshrn", 0x0f00_9c00, BHS B H S;
        Uqrshrn = "uqrshrn", 0x2f00_9c00, BHS B H S;
        Sqshrun = "sqshrun", 0x2f00_8400, BHS B H S;
        Sqrshrun = "sqrshrun", 0x2f00_8c00, BHS B H S;
    }

    // By one lane of the last register.
    ByLane, Written {
        MulLane = "mul-lane", 0x0f00_8000, HS;
        SqdmulhLane = "sqdmulh-lane", 0x0f00_c000, HS H S;
        SqrdmulhLane = "sqrdmulh-lane", 0x0f00_d000, HS H S;
        SmullLane = "smull-lane", 0x0f00_a000, HS;
        UmullLane = "umull-lane", 0x2f00_a000, HS;
        SqdmullLane = "sqdmull-lane", 0x0f00_b000, HS H S;
    }
    ByLane, Tied {
        MlaLane = "mla-lane", 0x2f00_0000, HS;
        MlsLane = "mls-lane", 0x2f00_4000, HS;
        SqrdmlahLane = "sqrdmlah-lane", 0x2f00_d000, HS H S;
        SqrdmlshLane = "sqrdmlsh-lane", 0x2f00_f000, HS H S;
        SmlalLane = "smlal-lane", 0x0f00_2000, HS;
        UmlalLane = "umlal-lane", 0x2f00_2000, HS;
        SmlslLane = "smlsl-lane", 0x0f00_6000, HS;
        UmlslLane = "umlsl-lane", 0x2f00_6000, HS;
        SqdmlalLane = "sqdmlal-lane", 0x0f00_3000, HS H S;
        SqdmlslLane = "sqdmlsl-lane", 0x0f00_7000, HS H S;
    }
    FloatByLane, Written {
        FmulLane = "fmul-lane", 0x0f00_9000, FLOATS FLOAT_SCALARS;
        FmulxLane = "fmulx-lane", 0x2f00_9000, FLOATS FLOAT_SCALARS;
    }
    FloatByLane, Tied {
        FmlaLane = "fmla-lane", 0x0f00_1000, FLOATS FLOAT_SCALARS;
        FmlsLane = "fmls-lane", 0x0f00_5000, FLOATS FLOAT_SCALARS;
    }
    ByWord, Tied {
        SdotLane = "sdot-lane", 0x0f80_e000, BYTES;
        UdotLane = "udot-lane", 0x2f80_e000, BYTES;
        UsdotLane = "usdot-lane", 0x0f80_f000, BYTES;
        SudotLane = "sudot-lane", 0x0f00_f000, BYTES;
    }

    // Copies.
    Extract, Written {
        Ext = "ext", 0x2e00_0000, BYTES;
    }
    Sizeless(2), Written {
        Tbl = "tbl", 0x0e00_0000, BYTES;
    }
    Sizeless(2), Tied {
        Tbx = "tbx", 0x0e00_1000, BYTES;
    }
    FromLane, Written {
        DupLane = "dup-lane", 0x0e00_0400, VECTORS SCALARS;
    }
    FromGeneral, Written {
        DupGeneral = "dup-general", 0x0e00_0c00, VECTORS;
    }
    FromGeneral, Tied {
        InsGeneral = "ins-general", 0x4e00_1c00, V16B V8H V4S V2D;
    }
    BetweenLanes, Tied {
        InsLane = "ins-lane", 0x6e00_0400, V16B V8H V4S V2D;
    }
    ToGeneral, Written {
        UmovW = "umov-w", 0x0e00_3c00, B H S;
        UmovX = "umov-x", 0x4e00_3c00, D;
        SmovW = "smov-w", 0x0e00_2c00, B H;
        SmovX = "smov-x", 0x4e00_2c00, B H S;
    }

    // Cryptography.
    Fixed(1), Written {
        Aesmc = "aesmc", 0x4e28_6800, V16B;
        Aesimc = "aesimc", 0x4e28_7800, V16B;
        Sha1h = "sha1h", 0x5e28_0800, S;
    }
    Fixed(1), Tied {
        Aese = "aese", 0x4e28_4800, V16B;
        Aesd = "aesd", 0x4e28_5800, V16B;
        Sha1su1 = "sha1su1", 0x5e28_1800, V4S;
        Sha256su0 = "sha256su0", 0x5e28_2800, V4S;
        Sm4e = "sm4e", 0xcec0_8400, V4S;
        Sha512su0 = "sha512su0", 0xcec0_8000, V2D;
    }
    Fixed(2), Written {
        Rax1 = "rax1", 0xce60_8c00, V2D;
        Sm4ekey = "sm4ekey", 0xce60_c800, V4S;
    }
    Fixed(2), Tied {
        Sha1c = "sha1c", 0x5e00_0000, V4S;
        Sha1p = "sha1p", 0x5e00_1000, V4S;
        Sha1m = "sha1m", 0x5e00_2000, V4S;
        Sha256h = "sha256h", 0x5e00_4000, V4S;
        Sha256h2 = "sha256h2", 0x5e00_5000, V4S;
        Sha1su0 = "sha1su0", 0x5e00_3000, V4S;
        Sha256su1 = "sha256su1", 0x5e00_6000, V4S;
        Sm3partw1 = "sm3partw1", 0xce60_c000, V4S;
        Sm3partw2 = "sm3partw2", 0xce60_c400, V4S;
        Sha512h = "sha512h", 0xce60_8000, V2D;
        Sha512h2 = "sha512h2", 0xce60_8400, V2D;
        Sha512su1 = "sha512su1", 0xce60_8800, V2D;
    }
    Fixed(3), Written {
        Eor3 = "eor3", 0xce00_0000, V16B;
        Bcax = "bcax", 0xce20_0000, V16B;
        Sm3ss1 = "sm3ss1", 0xce40_0000, V4S;
    }
    Rotate, Written {
        Xar = "xar", 0xce80_0000, V2D;
    }
    Sm3Round, Tied {
        Sm3tt1a = "sm3tt1a", 0xce40_8000, V4S;
        Sm3tt1b = "sm3tt1b", 0xce40_8400, V4S;
        Sm3tt2a = "sm3tt2a", 0xce40_8800, V4S;
        Sm3tt2b = "sm3tt2b", 0xce40_8c00, V4S;
    }
}
