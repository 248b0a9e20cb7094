# The benchmarks time single kernels, so unlike the rest of the command they see the library's insides.
add_library(tomolith_bench STATIC arrays.c counts.c map.c map_scans.c measure.c pair.c pair_checks.c probe.c
    probe_cpu.c sampling.c sampling_checks.c timing.c workloads.c)
target_include_directories(tomolith_bench PUBLIC . PRIVATE ../src)
target_link_libraries(tomolith_bench PUBLIC tomolith::static)
set_source_files_properties(probe_cpu.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

if(TOMOLITH_CUDA AND CMAKE_CUDA_COMPILER)
    target_sources(tomolith_bench PRIVATE probe_link.cu probe_units.cu)
    target_compile_definitions(tomolith_bench PRIVATE BENCH_CUDA)
    target_compile_options(tomolith_bench PRIVATE $<TARGET_PROPERTY:tomolith_objects,COMPILE_OPTIONS>)
endif()
