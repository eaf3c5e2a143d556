file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(mpitrace ${sources})
target_link_libraries(mpitrace PRIVATE replayer)
install(TARGETS mpitrace RUNTIME DESTINATION bin)

# The report's page is put together from its sources, and html.c has the assembler take it in.
file(GLOB page_sources CONFIGURE_DEPENDS report/page/*)
set(page ${CMAKE_CURRENT_BINARY_DIR}/report-page.html)
add_custom_command(OUTPUT ${page} DEPENDS ${page_sources} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/report/page/assemble.cmake)
target_sources(mpitrace PRIVATE ${page})
set_source_files_properties(report/html.c PROPERTIES OBJECT_DEPENDS ${page} COMPILE_OPTIONS -fno-lto
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
