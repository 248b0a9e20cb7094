pkg_check_modules(command_libraries IMPORTED_TARGET GLOBAL popt jansson)
if(NOT command_libraries_FOUND)
    message(${missing_library} "The command needs popt, Jansson and pkg-config")
    return()
endif()
add_subdirectory(../bench bench)

file(GLOB command_sources CONFIGURE_DEPENDS *.c support/*.c)
add_executable(tomolith_command ${command_sources})
target_include_directories(tomolith_command PRIVATE .)
target_link_libraries(tomolith_command PRIVATE tomolith_bench tomolith::static PkgConfig::command_libraries
    ${CMAKE_DL_LIBS})
set_target_properties(tomolith_command PROPERTIES
    OUTPUT_NAME tomolith
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS tomolith_command)

option(TOMOLITH_MPI "Let reconstruct run under mpirun, if MPI is found" ON)
if(TOMOLITH_MPI AND NOT SKBUILD)
    find_package(MPI 3 COMPONENTS C QUIET)
endif()
if(MPI_C_FOUND)
    message(STATUS "Several machines: MPI ${MPI_C_VERSION}")
    add_library(tomolith_mpi MODULE mpi/module.c)
    target_link_libraries(tomolith_mpi PRIVATE MPI::MPI_C)
    set_target_properties(tomolith_mpi PROPERTIES
        PREFIX ""
        OUTPUT_NAME tomolith-mpi
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
        INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS tomolith_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR}/tomolith)
    add_dependencies(tomolith_command tomolith_mpi)
    file(RELATIVE_PATH module_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/tomolith)
    set_source_files_properties(support/ranks.c PROPERTIES COMPILE_DEFINITIONS CLI_MODULE_FOLDER="${module_folder}")
endif()
