//! The vendors, systems and environments of target triples.

use super::Decision::{Followed, Hint, Refused};
use super::Table;

/// The parts of a triple after its architecture, without their version numbers.
pub static TRIPLE_PARTS: Table = Table::new(
    "system or environment",
    &[
        // These may emulate thread-local variables.
        (Followed, "android liteos ohos"),
        // Its run-time library differs from that of other wasm systems.
        (Followed, "emscripten"),
        // These use ELF and AAPCS64, or WebAssembly's tool conventions, as they are.
        (
            Hint,
            "dragonfly eabi elf freebsd fuchsia gnu haiku hermit hurd illumos kfreebsd \
             linux llvm managarm mlibc musl netbsd none nto nuttx redox rtems serenity solaris \
             threads unknown vxworks wasi wasip wasm",
        ),
        // Other formats of object.
        (
            Refused(""),
            "aix apple bridgeos coff coreclr cygnus darwin driverkit goff ios itanium macabi macho \
             macos macosx msvc simulator tvos uefi watchos win windows xcoff xros zos",
        ),
        // Other ABIs. OpenBSD has its own stack protector.
        (
            Refused(""),
            "code eabihf gnu_ilp gnuabi gnuabin gnueabi gnueabihf gnueabihft gnueabit gnuf gnusf gnut \
             gnux muslabi muslabin musleabi musleabihf muslf muslsf muslwali muslx openbsd pauthtest",
        ),
        // Graphics processors and other accelerators.
        (
            Refused(""),
            "amplification anyhit callable closesthit compute domain geometry hull intersection \
             library mesh miss mtia opencl pixel raygeneration rootsignature vertex",
        ),
    ],
);
