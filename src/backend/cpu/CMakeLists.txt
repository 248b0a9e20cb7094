file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS *.c)
list(FILTER cpu_sources EXCLUDE REGEX "/simd/[^/]*$")
target_sources(tomolith_objects PRIVATE ${cpu_sources})

# Each variant compiles the kernels that simd/table.h lists for one instruction set. Only cpu.c decides which may run.
function(add_cpu_variant source)
    target_sources(tomolith_objects PRIVATE ${source})
    set_source_files_properties(${source} TARGET_DIRECTORY tomolith_objects
        PROPERTIES COMPILE_OPTIONS "-ffp-contract=fast;-fno-trapping-math;${ARGN}")
endfunction()

add_cpu_variant(simd/baseline.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    add_cpu_variant(simd/avx2.c -mavx2 -mfma)
    add_cpu_variant(simd/avx512.c -mavx512f -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
endif()
