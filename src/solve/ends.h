/* Where an object goes on past the end of a cone, the last slices are seen from only some directions, and a
 * solver keeps whatever its start had in the rest. So the start holds the object's cross-section there, as
 * the outermost rows saw it. */
#pragma once

#include "solve/solving.h"

/* Fills the volume of a blank problem, and its `ends`, if the object has such an end. */
void tl_continue_ends(tl_solving *job);
