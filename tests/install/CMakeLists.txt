# A user's project, in C alone, which finds an installed tomolith.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)
find_package(tomolith 0.1 REQUIRED)

add_executable(cmake_shared ../../examples/reconstruct.c)
target_link_libraries(cmake_shared PRIVATE tomolith::tomolith)

add_executable(cmake_static ../../examples/reconstruct.c)
target_link_libraries(cmake_static PRIVATE tomolith::static)
target_link_options(cmake_static PRIVATE ${EVERY_FUNCTION})
