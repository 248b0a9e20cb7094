target_sources(tomolith_objects PRIVATE poses.c registration.c values.c)
