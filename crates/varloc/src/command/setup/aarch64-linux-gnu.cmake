# Builds for Linux on AArch64 with varloc. `varloc setup` wrote this file.
#
#   cmake -B build --toolchain THIS-FILE

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

get_filename_component(varloc_bin "${CMAKE_CURRENT_LIST_DIR}/../../bin" ABSOLUTE)
set(CMAKE_C_COMPILER "${varloc_bin}/varloc-cc")
set(CMAKE_ASM_COMPILER "${varloc_bin}/varloc-cc")
set(CMAKE_CXX_COMPILER "${varloc_bin}/varloc-c++")
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_ASM_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)

# On another kind of machine, Debian has the target's C library here.
if(NOT CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND CMAKE_SYSTEM_PREFIX_PATH /usr/aarch64-linux-gnu)
endif()
