file(GLOB portable_sources CONFIGURE_DEPENDS
    core/*.c geometry/*.c backend/*.c backend/reference/*.c project/*.c prepare/*.c reconstruct/*.c
    reconstruct/iterative/*.c sample/*.c stream/*.c)
target_sources(tomolith_objects PRIVATE ${portable_sources})

add_subdirectory(backend/cpu)
add_subdirectory(backend/cuda)
add_subdirectory(centre)
add_subdirectory(io)
add_subdirectory(phantom)
add_subdirectory(radiograph)
