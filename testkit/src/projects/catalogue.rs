//! The projects: where each comes from, what builds it, and what shows that it uses the machine.

use std::fmt;

use clap::ValueEnum;

use super::BuildSystem;
use super::cargo::Cargo;
use super::lua::Lua;
use super::native::{Autotools, CMake, Make};
use super::threads::Threads;
use crate::{Package, Target};

/// A project, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Project {
    /// A program of our own, whose four threads share a wasm memory.
    Threads,
    /// Hashes, with NEON.
    Xxhash,
    /// An allocator, with atomics, thread-locals and inline assembly.
    Mimalloc,
    /// The interpreter, whose errors and coroutines need `longjmp`.
    Lua,
    /// Searches, with NEON or SIMD128.
    Memchr,
    /// A hash, with NEON in C or SIMD128 in Rust.
    Blake3,
    /// Deflate, with NEON and the CRC instructions.
    ZlibNg,
    /// Cryptography, with the AES and SHA instructions.
    Libsodium,
    /// Cryptography in Rust, C and assembly.
    Ring,
    /// Hash tables, with NEON.
    Hashbrown,
    /// Parallel iterators, with atomics and unwinding.
    Rayon,
    /// Images, with NEON and `longjmp`.
    Libpng,
}

impl Project {
    pub(super) fn targets(self) -> &'static [Target] {
        match self {
            Self::Threads | Self::Lua => &[Target::Wasm32],
            Self::Memchr | Self::Blake3 => &Target::ALL,
            _ => &[Target::Aarch64],
        }
    }

    /// The package that has its sources, and their folder or archive in that.
    pub(super) fn origin(self) -> Option<(Package, &'static str)> {
        use Package::{Crate, Debian, Python};
        Some(match self {
            Self::Threads => return None,
            Self::Xxhash => (Debian("xxhash", "0.8.1"), ""),
            Self::Mimalloc => (Debian("mimalloc", "2.0.9+ds"), ""),
            Self::Lua => (Python("lupa", "2.8"), "third-party/lua54"),
            Self::Memchr => (Crate("memchr", "2.8.4"), ""),
            Self::Blake3 => (Crate("blake3", "1.8.9"), ""),
            Self::ZlibNg => (Python("zlib-ng", "1.1.0"), "src/zlib_ng/zlib-ng"),
            Self::Libsodium => (Crate("libsodium-sys-stable", "1.24.3"), "LATEST.tar.gz"),
            // Later releases are published without their test vectors.
            Self::Ring => (Crate("ring", "0.16.20"), ""),
            Self::Hashbrown => (Crate("hashbrown", "0.17.2"), ""),
            Self::Rayon => (Crate("rayon", "1.12.0"), ""),
            Self::Libpng => (Debian("libpng1.6", "1.6.39"), ""),
        })
    }

    pub(super) fn build_system(self) -> &'static dyn BuildSystem {
        match self {
            Self::Threads => &Threads,
            Self::Xxhash => &Make { tests: &["check", "test-xxhsum-c"] },
            Self::Mimalloc | Self::ZlibNg | Self::Libpng => &CMake,
            Self::Lua => &Lua,
            Self::Libsodium => &Autotools,
            Self::Memchr | Self::Blake3 | Self::Ring | Self::Hashbrown | Self::Rayon => &Cargo,
        }
    }

    /// Files that the debug info names only if the project has chosen its vector code or assembly.
    pub(super) fn special_sources(self, target: Target) -> &'static [&'static str] {
        match (self, target) {
            (Self::Threads | Self::Mimalloc | Self::Lua | Self::Rayon, _) => &[],
            (Self::Xxhash, _) => &["arm_vector_types.h"],
            (Self::Memchr, Target::Aarch64) => &["aarch64/neon/memchr.rs"],
            (Self::Memchr, Target::Wasm32) => &["wasm32/simd128/memchr.rs"],
            (Self::Blake3, Target::Aarch64) => &["blake3_neon.c"],
            (Self::Blake3, Target::Wasm32) => &["wasm32_simd.rs"],
            (Self::ZlibNg, _) => &["adler32_neon.c", "crc32_armv8.c"],
            (Self::Libsodium, _) => &["aead_aes256gcm_armcrypto.c", "arm_vector_types.h"],
            (Self::Ring, _) => &["aesv8-armx-linux64.S", "curve25519.c"],
            (Self::Hashbrown, _) => &["group/neon.rs"],
            (Self::Libpng, _) => &["filter_neon_intrinsics.c", "arm_vector_types.h"],
        }
    }
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
