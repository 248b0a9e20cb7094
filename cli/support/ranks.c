#include "support/ranks.h"

#include "support/progress.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#ifndef CLI_MODULE_FOLDER
#define CLI_MODULE_FOLDER "."
#endif

/* As Open MPI, MPICH and Slurm state it. A plain srun starts tasks that know nothing of each other. */
static long launched_ranks(void)
{
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    if (!count) count = getenv("PMI_SIZE");
    if (!count && getenv("PMIX_RANK")) count = getenv("SLURM_STEP_NUM_TASKS");
    return count ? strtol(count, NULL, 10) : 1;
}

/* It lies beside the command in a build, and among the libraries once installed. */
static tl_status load_module(cli_run *run, const cli_mpi **mpi)
{
    char command[PATH_MAX] = "", path[2 * PATH_MAX];
    const char *folders[] = {".", CLI_MODULE_FOLDER};
    const char *home = readlink("/proc/self/exe", command, sizeof command - 1) > 0 ? dirname(command) : "/";
    setenv("UCX_LOG_FILE", "stderr", 0); /* or MPI's transport would put its warnings among the JSON */
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        snprintf(path, sizeof path, "%s/%s/tomolith-mpi.so", home, folders[i]);
        if (access(path, F_OK) != 0) continue;
        void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL); /* MPI's own plugins look for its symbols */
        *mpi = module ? dlsym(module, CLI_MPI_SYMBOL) : NULL;
        return *mpi ? TL_OK : cli_fail(run, TL_ERROR_DEVICE, "MPI cannot be loaded: %s", dlerror());
    }
    return cli_refuse(run, "this is one of several ranks, but tomolith was built without MPI");
}

static tl_status share_machine(cli_run *run)
{
    const cli_mpi_place *place = &run->place;
    if (place->local_ranks == 1) return TL_OK;
    bool any_gpu =
        !run->device || strcasecmp(run->device, "auto") == 0 || strcasecmp(run->device, "cuda") == 0;
    if (any_gpu && tl_gpu_count() > 1) {
        snprintf(run->rank_device, sizeof run->rank_device, "cuda:%d", place->local_rank % tl_gpu_count());
        run->device = run->rank_device;
    }
    tl_context_options options = tl_context_defaults();
    options.device = "cpu";
    tl_context *host = NULL;
    TRY(tl_context_create(&options, &host, &run->error));
    tl_device_info info = tl_device_info_defaults();
    tl_context_describe(host, &info);
    if (!run->memory) run->memory = tl_context_host_budget(host) / place->local_ranks;
    /* Otherwise the launcher has already given each rank its own cores. */
    if (!run->threads && info.threads == sysconf(_SC_NPROCESSORS_ONLN))
        run->threads = (info.threads + place->local_ranks - 1) / place->local_ranks;
    tl_context_free(host);
    return TL_OK;
}

tl_status cli_join_ranks(cli_run *run)
{
    long launched = launched_ranks();
    if (launched <= 1) return TL_OK;
    const cli_mpi *mpi = NULL;
    TRY(load_module(run, &mpi));
    cli_mpi_place place = mpi->start();
    if (place.ranks != launched)
        return cli_refuse(
            run, "%ld ranks were started, but by a launcher that %s does not know: use its own mpirun",
            launched, mpi->library);
    run->mpi = mpi;
    run->place = place;
    if (place.rank > 0) run->quiet = true;
    return share_machine(run);
}

bool cli_meet_ranks(const cli_run *run) { return run->mpi->meet(cli_may_go_on); }

void cli_leave_ranks(const cli_run *run, int exit_status)
{
    if (run->mpi) run->mpi->end(exit_status);
}
