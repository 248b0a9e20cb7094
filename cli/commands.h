/* Each command is one file: it parses its flags, calls the library and reports. */
#pragma once

#include "support/run.h"

tl_status run_devices(cli_run *run);
