pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

# The tests' own code is not worth the time that optimizing it takes.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
add_compile_options(-O0)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c simulation/*.c)
file(GLOB simulator_sources simulation/*.c)
set_source_files_properties(${simulator_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE slotd_server PkgConfig::CRITERION)
add_test(NAME unit COMMAND unit-tests)

file(GLOB wire_sources CONFIGURE_DEPENDS support/*.c wire/*.c)
add_executable(wire-tests ${wire_sources})
target_link_libraries(wire-tests PRIVATE slotd_slots slotd_scripting PkgConfig::CRITERION)
target_compile_definitions(wire-tests PRIVATE DEFAULT_SERVER="${PROJECT_BINARY_DIR}/slotd"
                                              CASES_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/cases")
add_dependencies(wire-tests slotd)
foreach(backend auto epoll)
    add_test(NAME wire-${backend} COMMAND wire-tests)
    set_tests_properties(wire-${backend} PROPERTIES ENVIRONMENT SLOTD_IO_BACKEND=${backend})
endforeach()

# Preloaded into servers, ahead of any sanitizer's runtime, so it is built without one.
add_library(faults MODULE faults/faults.c)
set_target_properties(faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(faults PRIVATE -fno-sanitize=all)
target_link_options(faults PRIVATE -fno-sanitize=all)
