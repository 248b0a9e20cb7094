/* All that the command asks of MPI. It lies in a module of its own, so that a plain run never loads MPI. */
#pragma once

#include <stdbool.h>

typedef struct cli_mpi_place {
    int rank, ranks;
    int local_rank, local_ranks; /* on this machine */
} cli_mpi_place;

typedef struct cli_mpi {
    const char *library; /* its name, for people */
    cli_mpi_place (*start)(void);
    /* Returns once every rank has called it, or with false once `go_on` is. */
    bool (*meet)(bool (*go_on)(void));
    /* With a status other than 0, it ends every rank. */
    void (*end)(int status);
} cli_mpi;

#define CLI_MPI_SYMBOL "tomolith_mpi_1"
