pkg_check_modules(command_libraries IMPORTED_TARGET GLOBAL popt jansson)
if(NOT command_libraries_FOUND)
    message(${missing_library} "The command needs popt, Jansson and pkg-config")
    return()
endif()
add_subdirectory(../bench bench)

file(GLOB command_sources CONFIGURE_DEPENDS *.c support/*.c)
add_executable(tomolith_command ${command_sources})
target_include_directories(tomolith_command PRIVATE .)
target_link_libraries(tomolith_command PRIVATE tomolith_bench tomolith::static PkgConfig::command_libraries)
set_target_properties(tomolith_command PROPERTIES
    OUTPUT_NAME tomolith
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS tomolith_command)
