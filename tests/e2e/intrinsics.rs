//! The intrinsics in clang's headers give what they give in clang's own build.

use anyhow::Result;
use testkit::intrinsics::{self, Header, Options};

#[test]
fn all_of_arm_acle() -> Result<()> {
    intrinsics::run(&Options::all(Header::Acle))
}
