file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "replayer/(main|yield|node).c$")
add_library(replayer STATIC ${sources})
target_link_libraries(replayer PUBLIC format)
set_source_files_properties(contents.c engine/payload.c engine/arithmetic.c PROPERTIES COMPILE_OPTIONS -O3)

add_executable(mpireplay main.c)
target_link_libraries(mpireplay PRIVATE replayer)

install(TARGETS mpireplay RUNTIME DESTINATION bin)

foreach(name yield node)
  add_library(${name} SHARED ${name}.c)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mpireplay)
  install(TARGETS ${name} LIBRARY DESTINATION lib/mpireplay)
endforeach()
