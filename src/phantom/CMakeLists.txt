target_sources(tomolith_objects PRIVATE ellipsoid.c expose.c named.c project.c rows.c volume.c)
