add_executable(bench-load load.c link.c operation.c)
target_link_libraries(bench-load PRIVATE slotd_net)
