# A project of its own, since libFuzzer needs clang. ./run builds it. Each fuzz_NAME.c is a fuzzer.
cmake_minimum_required(VERSION 3.18)
project(fuzzers C)
get_filename_component(top ../.. ABSOLUTE)

set(MPIREPLAY_SANITIZE ON CACHE BOOL "")
# Tracing comparisons would take a third of the time, and inputs have few magic numbers.
add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp -gline-tables-only)
add_compile_definitions(SURVEY_EFFORT=65536)
add_subdirectory(${top} product EXCLUDE_FROM_ALL)

include_directories(${top})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers -ffunction-sections
                    -fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined -Wl,--gc-sections)

file(GLOB exporter CONFIGURE_DEPENDS ${top}/tools/export/*.c)
list(FILTER exporter EXCLUDE REGEX "/export.c$")
add_library(exporter STATIC ${exporter})
target_link_libraries(exporter PUBLIC replayer)

# What the fuzzers share is not what they are to explore.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC ${support})
target_compile_options(support PRIVATE -O1 -fno-sanitize=fuzzer-no-link)
target_link_libraries(support PUBLIC exporter)

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE support)
  target_link_options(${name} PRIVATE -Wl,--undefined=LLVMFuzzerInitialize)
endforeach()
