option(TOMOLITH_FUZZ "Build the fuzzer, which needs clang" OFF)

find_package(Python3 COMPONENTS Interpreter QUIET)
set(formats TIFF PNG LIBJPEG HDF5 ZARR NIFTI NRRD METAIMAGE INI XML)
get_target_property(definitions tomolith_objects COMPILE_DEFINITIONS)
foreach(format ${formats})
    if(NOT TL_HAVE_${format} IN_LIST definitions OR NOT Python3_FOUND)
        message(STATUS "Fuzz targets: off, as they need every format and Python")
        return()
    endif()
endforeach()

# clang-tidy 14 reports false faults in a file that has two compile commands.
add_library(command_parsers OBJECT ../../cli/support/run.c ../../cli/support/text.c ../../cli/support/values.c)
target_include_directories(command_parsers PRIVATE ../../cli ../../include ../../src)
target_link_libraries(command_parsers PRIVATE PkgConfig::tomolith_jansson)
target_compile_options(command_parsers PRIVATE "$<$<BOOL:${TOMOLITH_FUZZ}>:-O1;-fsanitize=fuzzer-no-link;-ffunction-sections>")
set_target_properties(command_parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

function(add_harness name library)
    add_executable(${name} arguments.c arrays.c harness.c hdf5.c names.c scans.c state.c $<TARGET_OBJECTS:command_parsers> ${ARGN})
    target_include_directories(${name} PRIVATE ../../cli)
    target_link_libraries(${name} PRIVATE ${library})
endfunction()

add_harness(fuzz_replay tomolith_objects replay.c)
add_test(NAME fuzz_seeds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/replay $<TARGET_FILE:fuzz_replay>)

if(NOT TOMOLITH_FUZZ)
    return()
endif()

# Only the parsers are built. The linker drops the few functions beside them that would call the kernels.
get_target_property(parser_sources tomolith_objects SOURCES)
set(parser_names "journal|checkpoint|tuning_cache|job/job|options|option_tables|option_text|json/(describe|values)")
string(APPEND parser_names "|job/connected|estimate/metal|job/stitch") # a job frees these
list(FILTER parser_sources INCLUDE REGEX "/src/(core|geometry|io)/|/(${parser_names})\\.c$")
list(FILTER parser_sources EXCLUDE REGEX "/preview/")
add_library(parsers STATIC ${parser_sources})
foreach(property COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_LIBRARIES)
    get_target_property(value tomolith_objects ${property})
    set_target_properties(parsers PROPERTIES ${property} "${value}" INTERFACE_${property} "${value}")
endforeach()
target_compile_options(parsers PUBLIC -O1 -fsanitize=fuzzer-no-link -ffunction-sections)

add_harness(fuzz parsers)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer LINKER:--gc-sections,-z,start-stop-gc)
