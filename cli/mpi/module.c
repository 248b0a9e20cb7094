#include "module.h"

#include <mpi.h>
#include <time.h>

static void pause_for(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

/* MPI's own errors end the job, so none is checked. */
static cli_mpi_place start(void)
{
    cli_mpi_place place = {0};
    int provided = 0;
    MPI_Comm machine;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &place.ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, place.rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &place.local_rank);
    MPI_Comm_size(machine, &place.local_ranks);
    MPI_Comm_free(&machine);
    return place;
}

/* A plain barrier would spin on a core that the other ranks need. */
static bool meet(bool (*go_on)(void))
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int met = 0; go_on(); pause_for(1)) {
        MPI_Test(&request, &met, MPI_STATUS_IGNORE);
        if (met) return true;
    }
    return false;
}

static void end(int status)
{
    if (status == 0) {
        MPI_Finalize();
        return;
    }
    pause_for(200); /* a launcher drops what it has not yet passed on of the rank's message */
    MPI_Abort(MPI_COMM_WORLD, status);
}

#ifdef OPEN_MPI
#define LIBRARY "Open MPI"
#else
#define LIBRARY "MPICH"
#endif

__attribute__((visibility("default"))) const cli_mpi tomolith_mpi_1 = {LIBRARY, start, meet, end};
