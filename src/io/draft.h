/* The hidden folder in which an output grows, and which may outlive the process that began it. */
#pragma once

#include "core/status.h"

typedef enum tl_draft_role {
    TL_DRAFT_PRIVATE, /* under a name that nobody else knows */
    TL_DRAFT_START,   /* under a name that follows from the output's, in place of any earlier draft */
    TL_DRAFT_RESUME,  /* the same, but an earlier draft is kept */
    TL_DRAFT_JOIN,    /* into the draft that another process of the same job has open */
} tl_draft_role;

/* It starts zeroed. */
typedef struct tl_draft {
    const char *output; /* its name, which belongs to the caller */
    char *folder;       /* NULL unless the draft is open */
    int lock;
    tl_draft_role role;
    bool reopened; /* the output was already laid out, so it may hold frames */
    bool whole;    /* all that is left is to give the output its name */
} tl_draft;

/* Notes that a draft keeps of itself. */
#define TL_DRAFT_LAYOUT "layout"
#define TL_DRAFT_WHOLE "whole"
/* The output, if it is one file or one folder. */
#define TL_DRAFT_DATA "data"

/* The folder of the output's draft, unless that is private, for free(). On failure it leaves a sentence and
 * returns NULL. */
char *tl_draft_name(const char *output, tl_error *error);

/* Fails if another job has the draft open. Close `draft` even then. */
tl_status tl_draft_open(const char *output, tl_draft_role role, tl_draft *draft, tl_error *error);

/* For free(). On failure it leaves a sentence and returns NULL. */
char *tl_draft_path(const tl_draft *draft, const char *name, tl_error *error);

/* A note appears whole or not at all. */
tl_status tl_draft_save(const tl_draft *draft, const char *name, const void *data, int64_t bytes,
                        tl_error *error);
bool tl_draft_load(const tl_draft *draft, const char *name, void *data, int64_t bytes);
bool tl_draft_has(const tl_draft *draft, const char *name);

/* For a note that older drafts lack: `data` then stays as it is. One that cannot be read is a failure. */
tl_status tl_draft_load_if_any(const tl_draft *draft, const char *name, void *data, int64_t bytes,
                               tl_error *error);

/* Waits until every file in the draft is on the disk. */
tl_status tl_draft_sync(const tl_draft *draft, tl_error *error);

/* Only the process that started or resumed a draft removes it. */
void tl_draft_close(tl_draft *draft, bool keep);
