# .deb and .rpm packages, by CPack: scripts/package makes them.

set(CPACK_PACKAGE_NAME tessera)
set(CPACK_PACKAGE_VENDOR "The Tessera project")
set(CPACK_PACKAGE_CONTACT "The Tessera project")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL node collector development)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENT_NODE_DESCRIPTION "The daemon and the samplers, for compute nodes.")
set(CPACK_COMPONENT_COLLECTOR_DESCRIPTION "The stores, and tessera query, jobs, job, report, serve, top, copy, backup, restore and import-ldmsd.")
set(CPACK_COMPONENT_DEVELOPMENT_DESCRIPTION "Headers for plugins, and for jobs that read counters.")
set(after_install ${PROJECT_SOURCE_DIR}/scripts/systemd/postinst)
# Debian knows a script by its file's name.
function(tessera_removal_script component units)
  set(${component}_removal ${PROJECT_BINARY_DIR}/package/${component}/prerm PARENT_SCOPE)
  configure_file(scripts/systemd/prerm.in package/${component}/prerm @ONLY)
endfunction()
tessera_removal_script(node tesserad.service)
tessera_removal_script(collector "tessera-collector.service tessera-serve.service")

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_NODE_PACKAGE_NAME tessera-node)
set(CPACK_DEBIAN_NODE_PACKAGE_SUGGESTS "libmunge2, tessera-collector")
set(CPACK_DEBIAN_NODE_PACKAGE_CONTROL_EXTRA ${after_install} ${node_removal})
set(CPACK_DEBIAN_COLLECTOR_PACKAGE_NAME tessera-collector)
set(CPACK_DEBIAN_COLLECTOR_PACKAGE_DEPENDS "tessera-node (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_COLLECTOR_PACKAGE_CONTROL_EXTRA ${after_install} ${collector_removal})
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME tessera-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION devel)

set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE BSD-3-Clause)
set(CPACK_RPM_PACKAGE_AUTOPROV OFF)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
set(CPACK_RPM_NODE_PACKAGE_NAME tessera-node)
set(CPACK_RPM_NODE_POST_INSTALL_SCRIPT_FILE ${after_install})
set(CPACK_RPM_COLLECTOR_PACKAGE_NAME tessera-collector)
set(CPACK_RPM_COLLECTOR_PACKAGE_REQUIRES "tessera-node = ${PROJECT_VERSION}")
set(CPACK_RPM_COLLECTOR_POST_INSTALL_SCRIPT_FILE ${after_install})
set(CPACK_RPM_NODE_PRE_UNINSTALL_SCRIPT_FILE ${node_removal})
set(CPACK_RPM_COLLECTOR_PRE_UNINSTALL_SCRIPT_FILE ${collector_removal})
set(CPACK_RPM_DEVELOPMENT_PACKAGE_NAME tessera-devel)
# Other packages own these.
foreach(folder lib/systemd lib/systemd/system lib/sysusers.d libexec share/bash-completion
        share/bash-completion/completions share/cmake share/pkgconfig share/man share/man/man1
        share/man/man3 share/man/man5 share/man/man7 share/man/man8)
  list(APPEND CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/${folder})
endforeach()

# `cmake --install` works without the web pages, but CPack must refuse to package such a build.
if(TESSERA_DAEMON AND NOT TESSERA_HAS_WEB)
  file(WRITE ${PROJECT_BINARY_DIR}/refuse_package.cmake
       "message(FATAL_ERROR \"The packages hold the web pages, and this build has none.\")")
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_BINARY_DIR}/refuse_package.cmake)
endif()

include(CPack)
