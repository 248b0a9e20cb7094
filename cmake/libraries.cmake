# The shared and the static library, and the files by which other projects find them.
include(CMakePackageConfigHelpers)

# Folders name what they link in these two properties, for users of the installed static library.
get_property(pkg_modules GLOBAL PROPERTY TOMOLITH_PKG_MODULES)
get_property(link_items GLOBAL PROPERTY TOMOLITH_LINK_ITEMS)
list(APPEND link_items stdc++ m pthread)
list(JOIN pkg_modules " " pkg_modules)

foreach(kind shared static)
    string(TOUPPER ${kind} type)
    add_library(tomolith_${kind} ${type})
    target_link_libraries(tomolith_${kind} PRIVATE $<BUILD_INTERFACE:tomolith_objects>)
    target_include_directories(tomolith_${kind} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    set_target_properties(tomolith_${kind} PROPERTIES OUTPUT_NAME tomolith LINKER_LANGUAGE CXX)
endforeach()
add_library(tomolith::tomolith ALIAS tomolith_shared)
add_library(tomolith::static ALIAS tomolith_static)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(tomolith_shared PRIVATE LINKER:--version-script=${exports})
set_target_properties(tomolith_static PROPERTIES EXPORT_NAME static)
set_target_properties(tomolith_shared PROPERTIES
    EXPORT_NAME tomolith
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} # a release keeps sources working, not binaries
    LINK_DEPENDS ${exports})

install(TARGETS tomolith_shared tomolith_static EXPORT tomolith INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tomolith TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tomolith)
install(EXPORT tomolith NAMESPACE tomolith:: FILE tomolith-targets.cmake DESTINATION ${package_folder})
configure_file(cmake/tomolith-config.cmake.in tomolith-config.cmake @ONLY)
write_basic_package_version_file(tomolith-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tomolith-config.cmake ${PROJECT_BINARY_DIR}/tomolith-config-version.cmake
        DESTINATION ${package_folder})

# Paths in the pkg-config file are relative to itself, so that the installed tree can move.
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM link_items PREPEND -l REGEX "^[^/-]" OUTPUT_VARIABLE pc_libraries)
list(JOIN pc_libraries " " pc_libraries)
configure_file(cmake/tomolith.pc.in tomolith.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tomolith.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
