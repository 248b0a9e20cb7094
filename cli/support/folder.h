/* An output folder of plain files, which appears under its name only when it is whole. */
#pragma once

#include "support/run.h"

#include <limits.h>

typedef struct cli_path {
    char text[PATH_MAX + NAME_MAX + 1];
} cli_path;

/* Finds whether this command wrote a file. */
typedef tl_status cli_file_test(cli_run *run, const char *folder, const char *name, bool *is_own);

typedef struct cli_folder {
    cli_file_test *test;
    char name[PATH_MAX];
    char draft[PATH_MAX]; /* where files go until the end; "" when there is none */
} cli_folder;

/* Begins the run's output. An empty folder may be there. With --force so may one that is full, but only
 * of files that this command wrote. */
tl_status cli_begin_folder(cli_run *run, cli_file_test *test, cli_folder *folder);

cli_path cli_folder_file(const cli_folder *folder, const char *name);

tl_status cli_finish_folder(cli_run *run, cli_folder *folder);

/* Removes an unfinished folder. */
void cli_discard_folder(cli_folder *folder);
