target_sources(tomolith_objects PRIVATE
    bands.c centre.c clean.c estimate.c lines.c pairing.c refine.c seam.c search.c source.c sweep.c)
