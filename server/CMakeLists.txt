slotd_library(slotd_server STATIC)
target_link_libraries(slotd_server PUBLIC slotd_scripting slotd_slots slotd_net PkgConfig::XXHASH PkgConfig::PCRE2
                                          PkgConfig::LZF PkgConfig::ISAL)
add_dependencies(slotd_server dialect-self-test)
