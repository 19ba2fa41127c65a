# The component `development`: the headers and package files for building a plugin elsewhere.
# The package files find the rest relative to themselves, so an installed tree can be moved.

include(CMakePackageConfigHelpers)

set(package_build_dir ${PROJECT_BINARY_DIR}/package)
set(package_cmake_dir ${CMAKE_INSTALL_DATADIR}/cmake/Tessera)
set(package_pkgconfig_dir ${CMAKE_INSTALL_DATADIR}/pkgconfig)

configure_package_config_file(cmake/TesseraConfig.cmake.in ${package_build_dir}/TesseraConfig.cmake
                              INSTALL_DESTINATION ${package_cmake_dir}
                              PATH_VARS TESSERA_PLUGIN_DIR)
write_basic_package_version_file(${package_build_dir}/TesseraConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
           OUTPUT_VARIABLE prefix_from_pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE headers_from_prefix)
configure_file(cmake/tessera.pc.in ${package_build_dir}/tessera.pc @ONLY)

install(DIRECTORY core/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT development)
install(TARGETS tessera_plugin EXPORT TesseraTargets)
install(EXPORT TesseraTargets NAMESPACE Tessera:: DESTINATION ${package_cmake_dir}
        COMPONENT development)
install(FILES ${package_build_dir}/TesseraConfig.cmake
              ${package_build_dir}/TesseraConfigVersion.cmake
        DESTINATION ${package_cmake_dir} COMPONENT development)
install(FILES ${package_build_dir}/tessera.pc DESTINATION ${package_pkgconfig_dir}
        COMPONENT development)
