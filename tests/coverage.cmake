# The call table, against docs/coverage.md and against what each library exports.
add_test(NAME coverage/page COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/coverage/page --check)
foreach(library debian-mpich debian-openmpi mpich-3.4.3 mpich-5.0.2 openmpi-3.1.3 openmpi-5.0.11 mvapich-4.1
                impi-2021.17)
  end_to_end(coverage ${library})
endforeach()
