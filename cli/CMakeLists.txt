add_subdirectory(../bench bench)
pkg_check_modules(command_libraries REQUIRED IMPORTED_TARGET popt jansson)

file(GLOB command_sources CONFIGURE_DEPENDS *.c support/*.c)
add_executable(tomolith_command ${command_sources})
target_include_directories(tomolith_command PRIVATE .)
target_link_libraries(tomolith_command PRIVATE tomolith_bench tomolith::static PkgConfig::command_libraries)
set_target_properties(tomolith_command PROPERTIES
    OUTPUT_NAME tomolith
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS tomolith_command)
