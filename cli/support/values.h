/* Turns the text after a flag into its value. */
#pragma once

#include "support/flags.h"

tl_status cli_store_value(cli_run *run, const cli_flag *flag, const char *text);

/* `subject` is what takes the choice, such as "--filter". `choices` ends with NULL. */
tl_status cli_choose(cli_run *run, const char *subject, const char *text, const char *const *choices,
                     int *choice);
