//! The fixtures give their expected output.

use anyhow::Result;
use testkit::golden::{self, Options};

#[test]
fn expected_files_are_up_to_date() -> Result<()> {
    golden::run(&Options { check: true, ..Options::default() })
}
