//! `#dbg_assign`: a variable is in its home only while that holds its value.

/// The records of `code`, after the allocation of `%x`, which is the home of the 64-bit `!7`.
/// `assign VALUE ID [OFFSET]` stands for a mark on 32 bits of it, and `store` for its store.
fn records(code: &str) -> Vec<String> {
    let expand = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["assign", value, id, ref offset @ ..] => {
            let offset: u32 = offset.first().map_or(0, |offset| offset.parse().unwrap());
            let (fragment, bytes) = (format!("DW_OP_LLVM_fragment, {offset}, 32"), offset / 8);
            let address = format!("ptr %x, !DIExpression(DW_OP_plus_uconst, {bytes})");
            format!("#dbg_assign(i32 {value}, !7, !DIExpression({fragment}), {id}, {address}, !9)")
        }
        ["store", value, id] => format!("store i32 {value}, ptr %x, !DIAssignID {id}"),
        _ => line.to_owned(),
    };
    crate::records::records(&format!(
        "%x = alloca i64, !DIAssignID !10
         #dbg_assign(i1 poison, !7, !DIExpression(), !10, ptr %x, !DIExpression(), !9)\n{}",
        code.split(';').map(expand).collect::<Vec<_>>().join("\n")
    ))
}

const AT_HOME: &str = "0.0: at slot+0";

#[test]
fn a_variable_whose_stores_all_happen_is_declared() {
    let code = "store %a !11; assign %a !11; br label %b1; b1:; store 2 !12; assign 2 !12";
    assert_eq!(records(code), ["0.0: always at slot+0"]);
}

#[test]
fn a_deleted_store_leaves_the_value_and_the_rest_in_memory() {
    let code = "call void @other(); assign %a !11; store 2 !12; assign 2 !12";
    assert_eq!(records(code), [AT_HOME, "0.1: 0+32 = a", "0.1: 32+32 at slot+4", "0.2: at slot+0"]);
}

#[test]
fn a_sunk_store_returns_the_variable_to_memory() {
    let code = "call void @other(); assign %a !11; call void @other(); store %a !11";
    assert_eq!(records(code)[1..], ["0.1: 0+32 = a", "0.1: 32+32 at slot+4", "0.3: at slot+0"]);
}

#[test]
fn a_hoisted_store_is_not_shown_early() {
    let code = "store %a !11; assign %a !11; store %b !12; call void @other(); assign %b !12";
    assert_eq!(records(code), [AT_HOME, "0.2: 0+32 = a", "0.2: 32+32 at slot+4", "0.3: at slot+0"]);
}

#[test]
fn a_store_answers_for_only_one_copy_of_its_mark() {
    let code = "store %a !11; assign %a !11; call void @other(); assign %b !11";
    assert_eq!(records(code)[1], "0.2: 0+32 = b");
}

#[test]
fn memory_is_stale_after_a_join_if_one_path_lost_its_store() {
    let code = "br i1 %t, label %l, label %j; l:; assign %a !11; br label %j; j:";
    let expected =
        ["1.0: 0+32 = a", "1.0: 32+32 at slot+4", "2.0: 0+32 lost", "2.0: 32+32 at slot+4"];
    assert_eq!(records(code)[1..], expected);
}

#[test]
fn a_store_that_two_paths_share_serves_both_marks() {
    let code = "br i1 %t, label %l, label %r; l:; assign %a !11; br label %j;
                r:; assign %b !11; br label %j; j:; store %a !11";
    assert_eq!(records(code)[5..], ["3.1: at slot+0"]);
}

#[test]
fn a_loop_that_lost_its_stores_is_not_in_memory_at_its_head() {
    let code = "br label %h; h:; call void @other(); assign %a !11; br i1 %t, label %h, label %e; e:; store %a !11";
    let expected = ["1.0: 0+32 lost", "1.0: 32+32 at slot+4", "1.1: 0+32 = a", "2.1: at slot+0"];
    assert_eq!(records(code)[1..], expected);
}

#[test]
fn a_callee_decides_what_memory_holds() {
    let after = |call| records(&format!("call void @other(); assign %a !11; {call}"))[3..].to_vec();
    assert_eq!(after("call void @other(); call void @use(ptr %x)"), ["0.2: at slot+0"]);
    assert_eq!(
        after("call void @other(); call void @fill(ptr %x)"),
        ["0.2: 0+32 lost", "0.3: at slot+0"]
    );
    assert_eq!(after("call void @other(); call void @ignore(ptr %x)"), ["0.2: 0+32 lost"]);
    assert_eq!(after("store i32 0, ptr %x"), ["0.2: at slot+0"]);
}

#[test]
fn a_value_ends_when_something_may_write_through_an_escaped_address() {
    let code = "store ptr %x, ptr %p; assign %a !11; %y = add i32 %a, 1; call void @other()";
    assert_eq!(records(code)[1..], ["0.1: 0+32 = a", "0.1: 32+32 at slot+4", "0.2: 0+32 lost"]);
}

#[test]
fn a_store_whose_mark_may_be_lost_ends_the_old_value() {
    let code = "store %a !11; assign %a !11; br i1 %t, label %l, label %r;
                l:; store %b !12; assign %b !12; br label %j; r:; store %b !12; br label %j; j:";
    let records = records(code);
    assert!(records.iter().any(|record| record.ends_with(".1: 0+32 lost")), "{records:?}");
    assert!(!records.iter().any(|record| record.ends_with("= a")), "{records:?}");
}

#[test]
fn a_mark_that_its_store_contradicts_is_not_believed() {
    let code = "call void @other(); assign %a !11; call void @other(); store %b !11";
    assert_eq!(records(code)[1..], ["0.1: 0+32 lost", "0.1: 32+32 at slot+4", "0.3: at slot+0"]);
}
