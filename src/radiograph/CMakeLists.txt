target_sources(tomolith_objects PRIVATE poses.c values.c)
