cmake_minimum_required(VERSION 3.25)
project(slotd VERSION 0.1.0 LANGUAGES C)

set(SLOTD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(SLOTD_WERROR "Treat warnings as errors" OFF)
option(SLOTD_FUZZ "Instrument the code for the fuzzer, which needs clang" OFF)
option(BUILD_TESTING "Build the Criterion tests" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1") # Line numbers are all that a profile or a backtrace needs.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # Functions marked inline are the hot ones, and gcc's budget for a whole program runs out before it gets to them.
    # Merging neighbouring loads into one makes it wait for the narrower stores before it.
    string(APPEND CMAKE_C_FLAGS_RELEASE " --param=max-inline-insns-single=200 --param=inline-unit-growth=100"
                                        " -fno-tree-slp-vectorize -falign-functions=64 -fno-plt")
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)

add_compile_definitions(_GNU_SOURCE SLOTD_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
                    -Wno-format-nonliteral $<$<BOOL:${SLOTD_WERROR}>:-Werror>)
if(SLOTD_SANITIZE)
    add_compile_options(-fsanitize=${SLOTD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${SLOTD_SANITIZE})
endif()
if(SLOTD_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link -Wno-string-concatenation)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET liburing>=2.3)
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3.0)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.34)
pkg_check_modules(LZF REQUIRED IMPORTED_TARGET liblzf)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET jemalloc)

# Each folder is one library of all the C files under it. Includes point one way: server -> scripting, slots -> net.
function(slotd_library name kind)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(${name} ${kind} ${sources})
endfunction()

add_subdirectory(net)
add_subdirectory(slots)
add_subdirectory(scripting)
add_subdirectory(server)
add_subdirectory(scripts/benchmark)
add_subdirectory(configs)
add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL) # In every configuration, so that clang-tidy knows its files.
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
