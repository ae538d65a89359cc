# An object library, because nothing names the command families and an archive would leave them out.
slotd_library(slotd_server OBJECT)
target_link_libraries(slotd_server PUBLIC slotd_scripting slotd_slots slotd_net PkgConfig::XXHASH PkgConfig::PCRE2
                                          PkgConfig::LZF PkgConfig::ISAL PkgConfig::SYSTEMD)
add_dependencies(slotd_server dialect-self-test)

add_executable(slotd main.c)
target_link_libraries(slotd PRIVATE slotd_server)
if(NOT SLOTD_SANITIZE)
    target_link_libraries(slotd PRIVATE PkgConfig::JEMALLOC)
endif()
