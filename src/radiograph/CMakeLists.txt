target_sources(tomolith_objects PRIVATE directions.c poses.c registration.c values.c)
