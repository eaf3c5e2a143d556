# The path of a call is compiled as one file, so that intercept.c gets a copy of it for each frequent function.
set(path
    recorder/arguments.c recorder/entry.c recorder/intercept.c recorder/lifetimes.c recorder/objects.c recorder/operations.c
    recorder/payloads.c recorder/precedents.c recorder/sites.c format/calls/call.c format/calls/codec.c format/calls/exchange.c
    format/calls/table.c format/calls/vantage.c format/cut/carryover.c format/cut/holdings.c format/cut/makings.c
    format/cut/parts.c format/datatype/contents.c format/datatype/datatype.c format/datatype/predefined.c
    format/journal/writer.c format/support/map.c)
list(TRANSFORM path PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB rest CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM rest ${path})

add_library(record_rest OBJECT ${rest})
target_include_directories(record_rest SYSTEM PRIVATE ${UNWIND_INCLUDE_DIRS})
# C++ exceptions and thread cancellation pass through the entry points.
target_compile_options(record_rest PUBLIC -fexceptions -ftls-model=initial-exec)
target_link_libraries(record_rest PUBLIC format)

add_library(record SHARED ${path})
set_target_properties(record PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Fields are not to be paired into vectors: a wide load of what was just stored in pieces stalls.
target_compile_options(record PRIVATE -O3 -fno-tree-slp-vectorize)
target_link_libraries(record PRIVATE record_rest)
target_link_options(record PRIVATE -Wl,--no-undefined -Wl,-z,nodelete)
# A library that is linked in must not stand in for the application's own copy.
target_link_options(record PRIVATE -Wl,--exclude-libs,ALL)
install(TARGETS record LIBRARY DESTINATION lib)
# LD_PRELOAD=librecord.so works by name alone only once the loader's cache knows the file.
install(CODE [[
  if("$ENV{DESTDIR}" STREQUAL "" AND CMAKE_INSTALL_PREFIX MATCHES "^/usr(/local)?/?$")
    execute_process(COMMAND /sbin/ldconfig)
  endif()
]])
