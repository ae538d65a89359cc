pkg_check_modules(LUA REQUIRED lua5.4 lua5.4-cjson lua5.4-bitop)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)

# Static archives, because the dialect takes over some of the calls between their object files.
foreach(archive lua5.4 lua5.4-cjson lua5.4-bitop)
    find_library(${archive}_ARCHIVE lib${archive}.a HINTS ${LUA_LIBRARY_DIRS} REQUIRED)
endforeach()

slotd_library(slotd_scripting STATIC)
target_include_directories(slotd_scripting SYSTEM PUBLIC ${LUA_INCLUDE_DIRS})
target_link_libraries(slotd_scripting PUBLIC slotd_net PkgConfig::CRYPTO ${lua5.4-cjson_ARCHIVE}
                                             ${lua5.4-bitop_ARCHIVE} ${lua5.4_ARCHIVE} m)
