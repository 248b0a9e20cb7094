pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC tomolith_objects PkgConfig::CMOCKA)
if(TOMOLITH_CUDA AND CMAKE_CUDA_COMPILER)
    target_compile_definitions(test_support PRIVATE TL_HAVE_CUDA)
    target_include_directories(test_support SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

# Each test_NAME.c is one cmocka program.
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# The code that moves arrays to a GPU and back, on a CPU with memory of its own.
foreach(name test_tilings test_prepare test_project_progress test_solvers test_stitch)
    add_test(NAME ${name}_apart COMMAND ${name} cpu-apart)
endforeach()
foreach(share 0 1) # the third test would allocate 8 GiB
    add_test(NAME test_slabs_apart_${share} COMMAND test_slabs cpu-apart)
    set_tests_properties(test_slabs_apart_${share} PROPERTIES ENVIRONMENT TEST_SHARE=${share}/3)
endforeach()

add_subdirectory(robustness)

add_executable(example_reconstruct ../examples/reconstruct.c)
target_link_libraries(example_reconstruct PRIVATE tomolith::tomolith)
add_test(NAME example_reconstruct COMMAND example_reconstruct)

# A sanitized library links only into a sanitized program.
if(NOT TOMOLITH_SANITIZE)
    add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/run ${PROJECT_BINARY_DIR})
endif()
add_subdirectory(fuzz)
