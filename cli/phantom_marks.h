/* Real scans have the same file names as a simulated one, so its files say who wrote them. */
#pragma once

#include "support/folder.h"

/* For each image. */
extern const char PHANTOM_RECIPE[];

/* Puts a comment before the file's first line. */
tl_status mark_scan_file(cli_run *run, const char *path);

cli_file_test is_phantom_file;
