/* Makes the library's calls to the system fail, and counts what it holds. The linker sends those calls to
 * the __wrap_ functions of failing_*.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum fault_kind {
    FAULT_NONE,
    FAULT_MEMORY, /* on the host or a GPU, and threads */
    FAULT_READING,
    FAULT_WRITING,
    FAULT_RENAMING
} fault_kind;

typedef struct fault {
    fault_kind kind;
    int64_t after; /* this many calls of its kind go well */
    bool lasting;  /* all later ones fail too */
} fault;

void arm_fault(fault next);

/* Returns the name of the first function that failed since then, or NULL if the fault was not reached. */
const char *disarm_fault(void);

bool is_armed(fault_kind kind);

/* Prints the stack of that call, for addr2line. */
void print_fault_site(void);

/* Memory, mappings, threads, descriptors, and objects of HDF5 and CUDA. */
int64_t count_resources(void);

/* For the wrappers. It sets errno where the call is to fail. */
bool call_fails(fault_kind kind, const char *function);
#define FAILS(kind) call_fails(FAULT_##kind, __func__)

/* Both pass over NULL, and the second what the first never saw. */
void *note_held(void *resource);
void note_released(const void *resource);
