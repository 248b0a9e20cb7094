/* Fails each allocation, read and write of the library in turn: test_faults [DEVICE [PATTERN OF JOBS]] */
#include "robustness/trials.h"
#include "support/scratch.h"

int main(int argc, char **argv)
{
    const char *only = argc > 1 ? argv[1] : NULL, *pattern = argc > 2 ? argv[2] : "*";
    const bool on_gpu = only && strncmp(only, "cuda", 4) == 0;
    begin_trials();
    int failures = try_all_faults(COMPUTING_JOBS, only ? only : "cpu", pattern);
    if (!on_gpu) failures += try_all_faults(FILE_JOBS, only ? only : "cpu", pattern);
    if (!only) failures += try_all_faults(COMPUTING_JOBS, "cuda", pattern);
    return leave_scratch(NULL) || failures;
}
