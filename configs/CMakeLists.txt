# What `cmake --install` puts in place, and the Debian package that `cpack` makes of it.
include(GNUInstallDirs)

install(TARGETS slotd)
install(PROGRAMS ../scripts/cluster TYPE BIN RENAME slotd-cluster)
install(FILES ../docs/slotd.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ../README.md ../CHANGELOG.md TYPE DOC)
install(DIRECTORY ../docs ../configs TYPE DOC FILES_MATCHING PATTERN *.md PATTERN *.svg PATTERN *.conf PATTERN *.service)

# Only the package has these: they name its paths and its user, and a plain install must not replace a configuration.
install(FILES debian/slotd.conf DESTINATION /etc/slotd COMPONENT service EXCLUDE_FROM_ALL)
install(FILES debian/slotd.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The slotd project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Redis-compatible server that runs transactions on every core")
set(CPACK_PACKAGE_DESCRIPTION "slotd routes each command by its hash slot to a shard, and logs every write by default.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, redis-tools")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(file conffiles postinst prerm)
    list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${file})
endforeach()
include(CPack)
