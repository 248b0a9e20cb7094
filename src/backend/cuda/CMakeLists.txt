if(NOT (TOMOLITH_CUDA AND CMAKE_CUDA_COMPILER))
    return()
endif()

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS *.c *.cu)
target_sources(tomolith_objects PRIVATE ${cuda_sources})
set_property(SOURCE ../context.c TARGET_DIRECTORY tomolith_objects PROPERTY COMPILE_DEFINITIONS TL_HAVE_CUDA)
target_include_directories(tomolith_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

set(cuda_flags -Xcompiler=-Wall,-Wextra,-fno-exceptions,-fno-threadsafe-statics -Xfatbin=-compress-all)
if(TOMOLITH_WERROR)
    list(APPEND cuda_flags -Werror=all-warnings -Xcompiler=-Werror)
endif()
target_compile_options(tomolith_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")

get_target_property(static_runtime CUDA::cudart_static IMPORTED_LOCATION)
target_link_libraries(tomolith_objects PUBLIC ${static_runtime} dl rt)
set_property(GLOBAL APPEND PROPERTY TOMOLITH_LINK_ITEMS ${static_runtime} dl rt)
