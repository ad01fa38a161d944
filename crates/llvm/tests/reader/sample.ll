; A little of everything that the reader takes, for tests to damage.
source_filename = "sample.c"
target triple = "aarch64-unknown-linux-gnu"

%struct.point = type { i32, i32 }
%struct.shape = type { [2 x %struct.point], ptr, <{ i8, i16 }> }

$shared = comdat any

@origin = global %struct.point { i32 1, i32 -2 }, align 4, !dbg !20
@name = private unnamed_addr constant [4 x i8] c"a\22b\00"
@square = global %struct.shape { [2 x %struct.point] zeroinitializer, ptr getelementptr inbounds (i8, ptr @name, i64 1), <{ i8, i16 }> <{ i8 1, i16 2 }> }
@steps = constant [2 x ptr] [ptr blockaddress(@shared, %left), ptr blockaddress(@shared, %right)]
@counter = thread_local global i64 0
@other = alias i32, ptr @origin
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @start, ptr null }]

define i32 @sum(i32 noundef %n, ptr %out) #0 !dbg !4 {
entry:
  %p = alloca %struct.point, align 4, !DIAssignID !16
    #dbg_assign(i1 poison, !10, !DIExpression(), !16, ptr %p, !DIExpression(), !14)
    #dbg_value(i32 %n, !9, !DIExpression(), !14)
    #dbg_assign(i32 7, !10, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !17, ptr %p, !DIExpression(), !14)
  br label %loop, !dbg !14

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
    #dbg_value(!DIArgList(i32 %i, i32 %n), !9, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !15)
  %wide = sext i32 %i to i64
  %at = getelementptr inbounds %struct.point, ptr %out, i64 %wide, i32 1
  store volatile i32 %i, ptr %at, align 4, !dbg !15
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done, !llvm.loop !22

done:
    #dbg_label(!23, !14)
  store i32 %next, ptr %p, align 4, !DIAssignID !18
    #dbg_assign(i32 %next, !10, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !18, ptr %p, !DIExpression(), !14)
  %shown = tail call i32 (ptr, ...) @printf(ptr @name, ptr %p, double 1.5e+00) #0, !dbg !14
  switch i32 %shown, label %out.of.line [
    i32 0, label %last
    i32 -1, label %last
  ]

out.of.line:
  %old = atomicrmw nand ptr @origin, i32 %n seq_cst, align 4
  br label %last

last:
  %result = phi i32 [ %old, %out.of.line ], [ 3, %done ], [ 3, %done ]
  ret i32 %result
}

define linkonce_odr { <2 x float>, i1 } @shared(<4 x i16> %0, [2 x double] %1, ptr %2) comdat {
  %4 = shufflevector <4 x i16> %0, <4 x i16> splat (i16 5), <2 x i32> <i32 1, i32 6>
  %5 = uitofp <2 x i16> %4 to <2 x float>
  %6 = extractvalue [2 x double] %1, 1
  %7 = call i128 @llvm.fptosi.sat.i128.f64(double %6)
  %8 = call { i128, i1 } @llvm.sadd.with.overflow.i128(i128 %7, i128 170141183460469231731687303715884105727)
  %9 = extractvalue { i128, i1 } %8, 1
  %10 = insertvalue { <2 x float>, i1 } poison, <2 x float> %5, 0
  %11 = insertvalue { <2 x float>, i1 } %10, i1 %9, 1
  indirectbr ptr %2, [label %left, label %right]

left:
  ret { <2 x float>, i1 } %11

right:
  %12 = call i64 asm sideeffect "", "=r,0,~{memory}"(i64 ptrtoint (ptr @counter to i64))
  call void @llvm.memset.p0.i64(ptr align 8 %2, i8 0, i64 %12, i1 false)
  unreachable
}

define internal void @start() {
  ret void
}

declare i32 @printf(ptr, ...)
declare i128 @llvm.fptosi.sat.i128.f64(double)
declare { i128, i1 } @llvm.sadd.with.overflow.i128(i128, i128)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1 immarg)

attributes #0 = { nounwind memory(argmem: readwrite) "frame-pointer"="non-leaf" }

!llvm.dbg.cu = !{!0}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, producer: "a test", isOptimized: true, globals: !{!20})
!1 = !DIFile(filename: "sample.c", directory: ".", checksumkind: CSK_MD5, checksum: "000102030405060708090a0b0c0d0e0f")
!2 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!3 = !DISubroutineType(types: !{!2, !2, null})
!4 = distinct !DISubprogram(name: "sum", scope: !1, file: !1, line: 3, type: !3, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !{!10, !9})
!5 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "point", file: !1, size: 64, elements: !{!6, !7})
!6 = !DIDerivedType(tag: DW_TAG_member, name: "x", scope: !5, baseType: !2, size: 32)
!7 = !DIDerivedType(tag: DW_TAG_member, name: "y", scope: !5, baseType: !8, size: 5, offset: 32, flags: DIFlagBitField, extraData: i64 32)
!8 = !DIDerivedType(tag: DW_TAG_typedef, name: "small", baseType: !2)
!9 = !DILocalVariable(name: "n", arg: 1, scope: !4, file: !1, line: 3, type: !2)
!10 = !DILocalVariable(name: "p", scope: !4, file: !1, line: 4, type: !5)
!13 = distinct !DILexicalBlock(scope: !4, file: !1, line: 5, column: 3)
!14 = !DILocation(line: 4, column: 9, scope: !4)
!15 = !DILocation(line: 6, scope: !13, inlinedAt: !14)
!16 = distinct !DIAssignID()
!17 = distinct !DIAssignID()
!18 = distinct !DIAssignID()
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "origin", scope: !0, file: !1, line: 1, type: !5, isLocal: false, isDefinition: true)
!22 = distinct !{!22, !24}
!23 = !DILabel(scope: !4, name: "done", file: !1, line: 8)
!24 = !{!"llvm.loop.mustprogress"}
