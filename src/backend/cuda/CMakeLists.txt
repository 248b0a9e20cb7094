if(NOT (TOMOLITH_CUDA AND CMAKE_CUDA_COMPILER))
    target_sources(tomolith_objects PRIVATE absent.c)
    return()
endif()

target_sources(tomolith_objects PRIVATE
    backprojector.c device.c filter.c projector.c transfer.c
    direct_kernel.cu filter_kernel.cu shadow_kernel.cu tensor_kernel.cu upright_back.cu upright_forward.cu)
target_sources(tomolith_objects PRIVATE ray_operators.c ray_back_kernel.cu ray_forward_kernel.cu)
target_include_directories(tomolith_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

# The tensor-core pair for parallel beams.
target_sources(tomolith_objects PRIVATE slices_pair.c largest_kernel.cu strip_kernel.cu)

set(cuda_flags -Xcompiler=-Wall,-Wextra,-fno-exceptions,-fno-threadsafe-statics -Xfatbin=-compress-all)
if(TOMOLITH_WERROR)
    list(APPEND cuda_flags -Werror=all-warnings -Xcompiler=-Werror)
endif()
target_compile_options(tomolith_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")

get_target_property(static_runtime CUDA::cudart_static IMPORTED_LOCATION)
target_link_libraries(tomolith_objects PUBLIC ${static_runtime} dl rt)
set_property(GLOBAL APPEND PROPERTY TOMOLITH_LINK_ITEMS ${static_runtime} dl rt)
