#pragma once

#include "core/options.h"

/* Of tl_solve_options, without its method and its arrays. */
extern const tl_option tl_solver_options[];
