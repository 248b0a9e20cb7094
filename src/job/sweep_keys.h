/* What a sweep can vary, and how each key takes a trial's value. */
#pragma once

#include "job/job.h"

typedef struct tl_sweep_key {
    char name[48];
    int64_t index;                      /* among the option's numbers; or -1 for all of them */
    const struct tl_scan_key *geometry; /* or NULL, for a job's option */
} tl_sweep_key;

tl_status tl_parse_sweep_key(const tl_job *job, const char *text, tl_sweep_key *key, tl_error *error);

/* Before a job is planned: gives it a value where that spares it a search, or lets other options pass. */
tl_status tl_preset_sweep_key(tl_job *job, const tl_sweep_key *key, double value, tl_error *error);

/* For an option, of a job that is not yet planned. */
tl_status tl_vary_option(tl_job *job, const tl_sweep_key *key, double value, tl_error *error);

/* For a key of the geometry. `dataset` is the scan's, or NULL. */
tl_status tl_vary_scan(const tl_scan *scan, const tl_dataset *dataset, const tl_sweep_key *key, double value,
                       tl_scan **varied, tl_error *error);
