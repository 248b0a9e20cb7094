target_sources(tomolith_objects PRIVATE backprojector.c combine.c correct.c cpu.c filter.c matched_filter.c pillar_projector.c projector.c
    rebin.c repair.c sampler.c spectrum.c traced_projector.c)

# Each variant compiles the bodies in kernels/ for one instruction set. Only cpu.c decides which may run.
function(add_cpu_variant source)
    target_sources(tomolith_objects PRIVATE ${source})
    set_source_files_properties(${source} TARGET_DIRECTORY tomolith_objects
        PROPERTIES COMPILE_OPTIONS "-ffp-contract=fast;-fno-trapping-math;${ARGN}")
endfunction()

add_cpu_variant(baseline.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    add_cpu_variant(avx2.c -mavx2 -mfma)
    add_cpu_variant(avx512.c -mavx512f -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
endif()
