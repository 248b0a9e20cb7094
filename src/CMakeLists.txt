target_sources(tomolith_objects PRIVATE
    core/array.c core/memory.c core/pool.c core/status.c
    geometry/grid.c geometry/orbit.c geometry/rays.c geometry/scan.c geometry/view_map.c
    backend/buffer.c backend/context.c backend/host_memory.c
    backend/reference/backproject.c backend/reference/filter.c backend/reference/project.c
    backend/reference/ray_weights.c backend/reference/reference.c
    project/apply.c project/backprojector.c project/projector.c
    prepare/frames.c
    reconstruct/fbp.c reconstruct/reconstruct.c reconstruct/response.c reconstruct/weights.c)

add_subdirectory(backend/cpu)
add_subdirectory(backend/cuda)
add_subdirectory(io)
add_subdirectory(phantom)
add_subdirectory(radiograph)
