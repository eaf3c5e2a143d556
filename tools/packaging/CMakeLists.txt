# The manual comes from running the commands, which a build for another machine cannot do.
if(NOT CMAKE_CROSSCOMPILING)
  set(manual ${PROJECT_BINARY_DIR}/share/man)
  set(settings ${PROJECT_SOURCE_DIR}/docs/recording.md)
  add_custom_command(OUTPUT ${manual}/man7/librecord.7.gz VERBATIM
                     DEPENDS mpireplay mpitrace make-manual help-to-man.awk ${settings}
                     COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-manual ${PROJECT_BINARY_DIR}/bin ${settings} ${manual})
  add_custom_target(manual ALL DEPENDS ${manual}/man7/librecord.7.gz)
  install(DIRECTORY ${manual} DESTINATION share)
endif()

foreach(command mpireplay mpitrace)
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${command})
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/mpireplay RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION share/doc/mpireplay)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/mpireplay)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The mpireplay authors")
set(CPACK_PACKAGE_DESCRIPTION "Records the MPI calls of a job that crashes, hangs or computes a wrong answer,
says whose fault it is, and replays them without the application on any MPI
library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The recorder loads it at run time, which dpkg-shlibdeps cannot see.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libunwind8)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "mpich | openmpi-bin")
# A named component has a manifest of its own. The usual one belongs to root after sudo cmake --install.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} Unspecified /)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
