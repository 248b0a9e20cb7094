file(GLOB portable_sources CONFIGURE_DEPENDS core/*.c geometry/*.c backend/*.c)
file(GLOB_RECURSE layered_sources CONFIGURE_DEPENDS backend/reference/*.c ops/*.c stream/*.c solve/*.c estimate/*.c)
target_sources(tomolith_objects PRIVATE ${portable_sources} ${layered_sources})

add_subdirectory(backend/cpu)
add_subdirectory(backend/cuda)
add_subdirectory(io)
add_subdirectory(job)
