add_executable(bench-load load.c)
target_link_libraries(bench-load PRIVATE slotd_net)
