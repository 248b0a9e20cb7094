# The benchmarks time single kernels, so unlike the rest of the command they see the library's insides.
add_library(tomolith_bench STATIC arrays.c measure.c pair.c pair_checks.c workloads.c)
target_include_directories(tomolith_bench PUBLIC . PRIVATE ../src)
target_link_libraries(tomolith_bench PUBLIC tomolith::static)
