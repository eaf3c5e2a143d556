cmake_minimum_required(VERSION 3.18)
project(mpireplay C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(MPIREPLAY_WERROR "Treat warnings as errors" OFF)
option(MPIREPLAY_TESTS "Build the tests" OFF)
option(MPIREPLAY_SANITIZE "Build with ASan and UBSan, for the unit tests" OFF)

# The build tree has the shape of an installed one, so that the commands find their libraries in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wformat=2 -Wno-format-nonliteral
                    -Wno-missing-field-initializers -ffunction-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(MPIREPLAY_WERROR)
  add_compile_options(-Werror)
endif()
if(MPIREPLAY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(OTF2 REQUIRED IMPORTED_TARGET otf2>=3.0)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(UNWIND REQUIRED libunwind)

add_subdirectory(format)
add_subdirectory(recorder)
add_subdirectory(tools)
