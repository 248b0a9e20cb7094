/* {name} and {folder} in a flag's value, which stand for parts of an input's path. */
#pragma once

#include "support/folder.h"

bool has_placeholder(const char *text);

/* {name} is the input's name without its extension, and {folder} is the name of the folder that holds it. */
tl_status fill_placeholders(cli_run *run, const char *text, const char *input, cli_path *filled);
