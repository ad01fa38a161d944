# Builds for WASI with varloc, and with Debian's C and C++ libraries. `varloc setup` wrote this file.
#
#   cmake -B build --toolchain THIS-FILE

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(WASI TRUE)

get_filename_component(varloc_bin "${CMAKE_CURRENT_LIST_DIR}/../../bin" ABSOLUTE)
# Debian files the libraries under a name that clang deprecates. Deprecated calls still draw a warning.
set(varloc_flags --target=wasm32-wasi -Wno-deprecated -Wdeprecated-declarations)
set(CMAKE_C_COMPILER "${varloc_bin}/varloc-cc" ${varloc_flags})
set(CMAKE_ASM_COMPILER "${varloc_bin}/varloc-cc" ${varloc_flags})
# Its C++ library cannot throw.
set(CMAKE_CXX_COMPILER "${varloc_bin}/varloc-c++" ${varloc_flags} -fno-exceptions)

set(CMAKE_EXECUTABLE_SUFFIX_C .wasm)
set(CMAKE_EXECUTABLE_SUFFIX_CXX .wasm)
