target_sources(tomolith_objects PRIVATE absent.c)
