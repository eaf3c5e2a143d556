file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "replayer/(main|yield).c$")
add_library(replayer STATIC ${sources})
target_link_libraries(replayer PUBLIC format)
set_source_files_properties(contents.c engine/payload.c engine/arithmetic.c PROPERTIES COMPILE_OPTIONS -O3)

add_executable(mpireplay main.c)
target_link_libraries(mpireplay PRIVATE replayer)

add_library(yield SHARED yield.c)
target_link_libraries(yield PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(yield PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mpireplay)

install(TARGETS mpireplay RUNTIME DESTINATION bin)
install(TARGETS yield LIBRARY DESTINATION lib/mpireplay)
