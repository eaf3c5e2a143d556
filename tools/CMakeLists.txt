file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(mpitrace ${sources})
target_link_libraries(mpitrace PRIVATE replayer)
install(TARGETS mpitrace RUNTIME DESTINATION bin)
