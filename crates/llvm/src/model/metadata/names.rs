//! The classes, fields and constants of debug information that lowering knows.

/// Declares an enum with LLVM's name for each variant.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $(= $value:expr)? => $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant $(= $value)?,)*
        }

        impl $name {
            #[allow(dead_code, reason = "only keys index a table")]
            pub const COUNT: usize = [$(Self::$variant),*].len();

            #[inline]
            pub fn from_name(name: &[u8]) -> Option<Self> {
                match name {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }

            #[allow(dead_code, reason = "no message names a flag")]
            pub fn name(self) -> &'static str {
                let name: &[u8] = match self {
                    $(Self::$variant => $text,)*
                };
                str::from_utf8(name).unwrap_or_default()
            }
        }
    };
}

named! {
    /// The class of a node. `Other` stands for all that their fields tell apart, or that are dropped.
    Class {
        BasicType => b"DIBasicType",
        CommonBlock => b"DICommonBlock",
        CompileUnit => b"DICompileUnit",
        CompositeType => b"DICompositeType",
        DerivedType => b"DIDerivedType",
        File => b"DIFile",
        FixedPointType => b"DIFixedPointType",
        GlobalVariable => b"DIGlobalVariable",
        ImportedEntity => b"DIImportedEntity",
        Label => b"DILabel",
        LexicalBlock => b"DILexicalBlock",
        LexicalBlockFile => b"DILexicalBlockFile",
        LocalVariable => b"DILocalVariable",
        Location => b"DILocation",
        Macro => b"DIMacro",
        MacroFile => b"DIMacroFile",
        Module => b"DIModule",
        Namespace => b"DINamespace",
        StringType => b"DIStringType",
        Subprogram => b"DISubprogram",
        SubrangeType => b"DISubrangeType",
        SubroutineType => b"DISubroutineType",
        TemplateTypeParameter => b"DITemplateTypeParameter",
        Other => b"DINode",
    }
}

named! {
    /// The name of a field. A decoder drops the fields that have none here.
    Key {
        Align => b"align",
        Allocated => b"allocated",
        Argument => b"arg",
        Associated => b"associated",
        BaseType => b"baseType",
        Bias => b"bias",
        BitStride => b"bitStride",
        Checksum => b"checksum",
        ChecksumKind => b"checksumkind",
        Column => b"column",
        Convention => b"cc",
        Count => b"count",
        DataLocation => b"dataLocation",
        DataSize => b"dataSize",
        Declaration => b"declaration",
        Defaulted => b"defaulted",
        Directory => b"directory",
        Discriminator => b"discriminator",
        Elements => b"elements",
        Encoding => b"encoding",
        Entity => b"entity",
        Enums => b"enums",
        ExportSymbols => b"exportSymbols",
        Expression => b"expr",
        ExtraData => b"extraData",
        File => b"file",
        Filename => b"filename",
        Flags => b"flags",
        Globals => b"globals",
        InlinedAt => b"inlinedAt",
        IsDefinition => b"isDefinition",
        IsLocal => b"isLocal",
        IsOptimised => b"isOptimized",
        Language => b"language",
        LanguageName => b"sourceLanguageName",
        Line => b"line",
        LinkageName => b"linkageName",
        LowerBound => b"lowerBound",
        Macros => b"macros",
        Name => b"name",
        Nodes => b"nodes",
        Offset => b"offset",
        Producer => b"producer",
        Rank => b"rank",
        RetainedNodes => b"retainedNodes",
        RetainedTypes => b"retainedTypes",
        Scope => b"scope",
        ScopeLine => b"scopeLine",
        Size => b"size",
        Stride => b"stride",
        SubprogramFlags => b"spFlags",
        Tag => b"tag",
        TemplateParameters => b"templateParams",
        Type => b"type",
        Types => b"types",
        Unit => b"unit",
        UpperBound => b"upperBound",
        Value => b"value",
        Variable => b"var",
        VirtualIndex => b"virtualIndex",
        VtableHolder => b"vtableHolder",
    }
}

named! {
    /// A bit of `flags`, or from 32 on a bit of `spFlags`. A public member has both of the first two.
    Flag {
        Private = 0 => b"DIFlagPrivate",
        Protected = 1 => b"DIFlagProtected",
        Declaration = 2 => b"DIFlagFwdDecl",
        VirtualBase = 5 => b"DIFlagVirtual",
        Artificial = 6 => b"DIFlagArtificial",
        Explicit = 7 => b"DIFlagExplicit",
        Prototyped = 8 => b"DIFlagPrototyped",
        ObjectPointer = 10 => b"DIFlagObjectPointer",
        Vector = 11 => b"DIFlagVector",
        StaticMember = 12 => b"DIFlagStaticMember",
        LvalueReference = 13 => b"DIFlagLValueReference",
        RvalueReference = 14 => b"DIFlagRValueReference",
        ExportSymbols = 15 => b"DIFlagExportSymbols",
        BitField = 19 => b"DIFlagBitField",
        NoReturn = 20 => b"DIFlagNoReturn",
        PassByValue = 22 => b"DIFlagTypePassByValue",
        PassByReference = 23 => b"DIFlagTypePassByReference",
        EnumClass = 24 => b"DIFlagEnumClass",
        BigEndian = 27 => b"DIFlagBigEndian",
        Virtual = 32 => b"DISPFlagVirtual",
        PureVirtual = 33 => b"DISPFlagPureVirtual",
        LocalToUnit = 34 => b"DISPFlagLocalToUnit",
        Definition = 35 => b"DISPFlagDefinition",
        Main = 40 => b"DISPFlagMainSubprogram",
        Deleted = 41 => b"DISPFlagDeleted",
    }
}

impl Flag {
    /// The field that holds this flag.
    #[inline]
    pub fn key(self) -> Key {
        if (self as u8) < 32 { Key::Flags } else { Key::SubprogramFlags }
    }

    /// Its bit in that field.
    #[inline]
    pub fn mask(self) -> u64 {
        1 << (self as u8 % 32)
    }
}

/// The operators that LLVM adds to DWARF's.
pub mod operator {
    use gimli::DwOp;

    pub const FRAGMENT: u64 = 0x1000;
    pub const CONVERT: u64 = 0x1001;
    pub const TAG_OFFSET: u64 = 0x1002;
    pub const ENTRY_VALUE: u64 = 0x1003;
    pub const ARGUMENT: u64 = 0x1005;
    pub const EXTRACT_SIGNED: u64 = 0x1006;
    pub const EXTRACT_UNSIGNED: u64 = 0x1007;

    /// How many arguments follow an operator, of either kind.
    pub fn arity(operator: u64) -> usize {
        let based = gimli::DW_OP_breg0..=gimli::DW_OP_breg31;
        match (operator, operator.try_into().map(DwOp)) {
            (FRAGMENT | CONVERT | EXTRACT_SIGNED | EXTRACT_UNSIGNED, _)
            | (_, Ok(gimli::DW_OP_bregx)) => 2,
            (TAG_OFFSET | ENTRY_VALUE | ARGUMENT, _)
            | (_, Ok(gimli::DW_OP_constu | gimli::DW_OP_consts | gimli::DW_OP_plus_uconst))
            | (_, Ok(gimli::DW_OP_deref_size | gimli::DW_OP_regx)) => 1,
            (_, standard) => standard.is_ok_and(|standard| based.contains(&standard)).into(),
        }
    }
}

/// LLVM's calling conventions that differ from C's only in the registers that a call preserves.
pub mod convention {
    pub const AAPCS: u64 = 0xc3;
    pub const PRESERVE_MOST: u64 = 0xc9;
    pub const PRESERVE_ALL: u64 = 0xca;
}

/// DWARF 6's names for languages, which LLVM 22 may give in place of DWARF 5's.
pub mod language {
    pub const CXX: u64 = 0x04;
    pub const RUST: u64 = 0x19;
}
