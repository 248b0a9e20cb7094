target_sources(tomolith_objects PRIVATE cpu.c)
