file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(fuzzer ${sources})
target_link_libraries(fuzzer PRIVATE slotd_server)

# Only the server's own branches steer the search. Fixed addresses make a seeded run repeat itself.
target_compile_options(fuzzer PRIVATE -fno-sanitize=fuzzer-no-link)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer -no-pie)

# The functions that the stand-ins and targets/log.c take over.
set(wrapped
    clock_gettime arc4random_buf arc4random_uniform random_u64 socket getaddrinfo thread_start janitor_dispose
    open fsync eventfd_write sem_wait log_fatal file_map file_unmap truncate)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(fuzzer PRIVATE ${wrapped})
