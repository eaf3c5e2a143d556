file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(record SHARED ${sources})
target_include_directories(record SYSTEM PRIVATE ${UNWIND_INCLUDE_DIRS})
# C++ exceptions and thread cancellation pass through the entry points.
target_compile_options(record PRIVATE -fexceptions -ftls-model=initial-exec)
target_link_libraries(record PRIVATE format)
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
