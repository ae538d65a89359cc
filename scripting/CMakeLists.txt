pkg_check_modules(LUA REQUIRED lua5.4 lua5.4-cjson lua5.4-bitop)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)

slotd_library(slotd_scripting STATIC)
target_include_directories(slotd_scripting SYSTEM PUBLIC ${LUA_INCLUDE_DIRS})

# Links a copy of a package's static archive in which calls to some functions go elsewhere, given as old=new.
function(link_lua_package name)
    find_library(${name}_ARCHIVE lib${name}.a HINTS ${LUA_LIBRARY_DIRS} REQUIRED)
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/lib${name}.a)
    list(TRANSFORM ARGN PREPEND --redefine-sym=)
    add_custom_command(OUTPUT ${copy} COMMAND ${CMAKE_OBJCOPY} ${ARGN} ${${name}_ARCHIVE} ${copy}
                       DEPENDS ${${name}_ARCHIVE} VERBATIM)
    target_sources(slotd_scripting PRIVATE ${copy})
    target_link_libraries(slotd_scripting PUBLIC ${copy})
endfunction()

link_lua_package(lua5.4-cjson lua_tolstring=cjson_read_string lua_checkstack=cjson_descend)
link_lua_package(lua5.4-bitop)
link_lua_package(lua5.4 fmod=dialect_modulo strcoll=strcmp)
target_link_libraries(slotd_scripting PUBLIC slotd_net PkgConfig::CRYPTO m)

# The functions that dialect/internals.c and libraries/cjson.c take over.
set(wrapped
    lua_pushinteger lua_tointegerx luaL_tolstring luaO_str2num luaO_tostring luaO_pushvfstring luaG_opinterror
    luaT_trybinTM luaT_trybinassocTM luaT_tryconcatTM luaT_gettm luaC_checkfinalizer luaD_shrinkstack luaH_getn
    luaH_get luaV_flttointeger luaS_hash lua_getallocf
    strbuf_init strbuf_new strbuf_resize strbuf_append_string strbuf_free fpconv_g_fmt fpconv_strtod)
list(APPEND wrapped lua_resume luaE_freethread) # For ticks.c.
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(slotd_scripting INTERFACE ${wrapped})

add_executable(dialect-self-test dialect/self_test/main.c)
target_link_libraries(dialect-self-test PRIVATE slotd_scripting)
add_custom_command(TARGET dialect-self-test POST_BUILD COMMAND dialect-self-test)
