# What pip installs. One shared library holds the C API and the command, so the kernels are there once.
add_library(tomolith_python SHARED)
target_link_libraries(tomolith_python PRIVATE tomolith_objects)
target_link_options(tomolith_python PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(tomolith_python PROPERTIES OUTPUT_NAME tomolith LINKER_LANGUAGE CXX)
install(TARGETS tomolith_python DESTINATION tomolith/lib COMPONENT python)
install(FILES _tomolith_command.py DESTINATION . COMPONENT python)
add_custom_target(tomolith_package DEPENDS tomolith_python)

if(NOT TARGET tomolith_command)
    return()
endif()
get_target_property(command_sources tomolith_command SOURCES)
get_target_property(command_libraries tomolith_command LINK_LIBRARIES)
target_sources(tomolith_python PRIVATE ${command_sources})
target_link_libraries(tomolith_python PRIVATE ${command_libraries})
target_include_directories(tomolith_python PRIVATE ../cli)
set_source_files_properties(../cli/main.c PROPERTIES
    COMPILE_DEFINITIONS main=tl_command_main
    COMPILE_OPTIONS -fvisibility=default)

add_executable(tomolith_launcher launcher.c)
target_link_libraries(tomolith_launcher PRIVATE tomolith_python)
set_target_properties(tomolith_launcher PROPERTIES OUTPUT_NAME tomolith INSTALL_RPATH $ORIGIN)
install(TARGETS tomolith_launcher DESTINATION tomolith/lib COMPONENT python)
add_dependencies(tomolith_package tomolith_launcher)
