# The same small jobs run with each call to the system failing in turn, and on several threads at once.
get_target_property(formats tomolith_objects INTERFACE_COMPILE_DEFINITIONS)
foreach(format TIFF ZARR HDF5 INI XML PNG NRRD METAIMAGE NIFTI)
    if(NOT TL_HAVE_${format} IN_LIST formats)
        add_test(NAME test_robustness COMMAND echo "skipped: these tests need ${format} files")
        set_tests_properties(test_robustness PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
        return()
    endif()
endforeach()

add_library(test_jobs OBJECT jobs.c computing_jobs.c file_jobs.c)
target_link_libraries(test_jobs PRIVATE test_support)

add_executable(test_threads test_threads.c inputs.c snapshot.c $<TARGET_OBJECTS:test_jobs>)
target_link_libraries(test_threads PRIVATE test_support)
add_test(NAME test_threads COMMAND test_threads)

set(failing_calls
    malloc calloc realloc reallocarray posix_memalign strdup vasprintf __vasprintf_chk open_memstream free _Znwm
    mmap munmap pthread_create pthread_join deflateInit2_ inflateInit2_ XML_ParserCreate json_loads
    open fopen opendir read pread write close fallocate fdatasync syncfs mkdir rename renameat2 H5Fopen)
set(fault_sources faults.c failing_files.c failing_memory.c inputs.c snapshot.c trials.c)
if(TOMOLITH_CUDA AND CMAKE_CUDA_COMPILER)
    list(APPEND failing_calls
        cudaMalloc cudaFree cudaMallocHost cudaFreeHost cudaMalloc3DArray cudaFreeArray
        cudaStreamCreate cudaStreamCreateWithFlags cudaStreamDestroy cudaEventCreateWithFlags cudaEventDestroy
        cudaCreateTextureObject cudaDestroyTextureObject cudaCreateSurfaceObject cudaDestroySurfaceObject)
    list(APPEND fault_sources failing_gpu.c)
endif()
list(TRANSFORM failing_calls PREPEND --wrap=)

add_library(test_faults_support OBJECT ${fault_sources})
target_link_libraries(test_faults_support PRIVATE test_support)
target_include_directories(test_faults_support SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

# Joining these objects first wraps only their calls, and not the tests' own or the static CUDA runtime's.
function(add_fault_test name)
    set(objects $<TARGET_OBJECTS:tomolith_objects> $<TARGET_OBJECTS:test_jobs> ${ARGN})
    add_custom_command(OUTPUT ${name}_wrapped.o
        COMMAND ${CMAKE_LINKER} -r -o ${name}_wrapped.o ${failing_calls} ${objects}
        DEPENDS tomolith_objects test_jobs ${objects}
        COMMAND_EXPAND_LISTS)
    add_executable(${name} ${name}.c ${name}_wrapped.o $<TARGET_OBJECTS:test_faults_support>)
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
endfunction()

add_fault_test(test_faults)
if(TARGET tomolith_command)
    add_fault_test(test_command_faults $<TARGET_OBJECTS:tomolith_command>)
    add_dependencies(test_command_faults tomolith_command)
    target_link_libraries(test_command_faults PRIVATE tomolith_bench PkgConfig::command_libraries ${CMAKE_DL_LIBS})
    target_link_options(test_command_faults PRIVATE LINKER:--wrap=main)
endif()
