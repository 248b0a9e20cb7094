cmake_minimum_required(VERSION 3.22)

file(STRINGS include/tomolith/base.h version_line REGEX "define TL_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(tomolith VERSION ${version} DESCRIPTION "X-ray CT reconstruction on GPUs and CPUs" LANGUAGES C CXX)

option(TOMOLITH_CUDA "Build the GPU kernels if nvcc is found" ON)
option(TOMOLITH_COMMAND "Build the tomolith command" ON)
option(TOMOLITH_TESTS "Build the tests" OFF)
option(TOMOLITH_WERROR "Treat warnings as errors" OFF)
set(TOMOLITH_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(host_flags -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla -fno-math-errno)
if(TOMOLITH_WERROR)
    list(APPEND host_flags -Werror)
endif()
if(TOMOLITH_SANITIZE)
    list(APPEND host_flags -fsanitize=${TOMOLITH_SANITIZE} -fno-sanitize-recover=all -g1)
    add_link_options(-fsanitize=${TOMOLITH_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_flags}>")
add_compile_definitions(_GNU_SOURCE)

# Under pip, a missing library costs only its feature, which then says what to install.
if(SKBUILD)
    set(missing_library WARNING)
else()
    set(missing_library FATAL_ERROR)
endif()

include(GNUInstallDirs)
find_package(PkgConfig)
include(src/backend/cuda/language.cmake) # before any target, since targets copy its settings

# Both libraries are made of these objects. Each folder adds its sources and the libraries that it needs.
add_library(tomolith_objects OBJECT)
target_include_directories(tomolith_objects PUBLIC include src)
target_link_libraries(tomolith_objects PUBLIC m pthread)

add_subdirectory(src)
include(cmake/libraries.cmake)

if(TOMOLITH_COMMAND)
    add_subdirectory(cli)
endif()
if(SKBUILD)
    add_subdirectory(python)
endif()
if(TOMOLITH_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
