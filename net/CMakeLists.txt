slotd_library(slotd_net STATIC)
target_link_libraries(slotd_net PUBLIC PkgConfig::URING PkgConfig::OPENSSL Threads::Threads m)
