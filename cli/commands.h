/* Each command is one file: it parses its flags, calls the library and reports. */
#pragma once

#include "support/run.h"

tl_status run_reconstruct(cli_run *run);
tl_status run_project(cli_run *run);
tl_status run_backproject(cli_run *run);
tl_status run_drr(cli_run *run);
tl_status run_resample(cli_run *run);
tl_status run_stitch(cli_run *run);
tl_status run_register(cli_run *run);
tl_status run_sample(cli_run *run);
tl_status run_lerp(cli_run *run);
tl_status run_blend(cli_run *run);
tl_status run_phantom(cli_run *run);
tl_status run_convert(cli_run *run);
tl_status run_centre(cli_run *run);
tl_status run_sweep(cli_run *run);
tl_status run_calibrate(cli_run *run);
tl_status run_gui(cli_run *run);
tl_status run_view(cli_run *run);
tl_status run_info(cli_run *run);
tl_status run_probe(cli_run *run);
tl_status run_bench(cli_run *run);
tl_status run_devices(cli_run *run);
