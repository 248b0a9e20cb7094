/* The free memory, from mock trees of both versions of cgroups. */
#include "backend/budget.h"
#include "support/scratch.h"

#include <stdio.h>
#include <sys/stat.h>

enum { MACHINE = 8000 * 1024 };

static void put(const char *path, const char *text)
{
    char folder[200];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    write_text(path, text);
}

static void boot(const char *groups)
{
    put("proc/meminfo", "MemTotal:   16000 kB\nMemFree:   100 kB\nMemAvailable:   8000 kB\n");
    put("proc/self/cgroup", groups);
}

static void the_tightest_ancestor_holds_and_cached_files_are_free(void **state)
{
    (void)state;
    boot("0::/slurm/job/step\n");
    put("sys/fs/cgroup/slurm/job/step/memory.max", "max\n");
    assert_int_equal(tl_free_on_host("."), MACHINE);
    put("sys/fs/cgroup/slurm/job/memory.max", "500000\n");
    put("sys/fs/cgroup/slurm/job/memory.current", "400000\n");
    put("sys/fs/cgroup/slurm/job/memory.stat",
        "anon 90000\nfile 310000\nshmem 60000\ninactive_file 200000\nactive_file 50000\n");
    assert_int_equal(tl_free_on_host("."), 350000);
    put("sys/fs/cgroup/slurm/memory.max", "900000\n");
    put("sys/fs/cgroup/slurm/memory.current", "800000\n");
    assert_int_equal(tl_free_on_host("."), 100000);
    put("sys/fs/cgroup/slurm/memory.current", "900001\n");
    assert_int_equal(tl_free_on_host("."), 0);
}

static void a_container_finds_its_group_at_the_mount(void **state)
{
    (void)state;
    put("sys/fs/cgroup/memory.max", "300000\n");
    put("sys/fs/cgroup/memory.current", "1000\n");
    for (int own_namespace = 0; own_namespace < 2; own_namespace++) {
        boot(own_namespace ? "0::/\n" : "0::/docker/0123abcd\n");
        assert_int_equal(tl_free_on_host("."), 299000);
    }
    put("sys/fs/cgroup/memory.max", "99000000\n");
    assert_int_equal(tl_free_on_host("."), MACHINE);
}

static void the_first_version_has_other_names(void **state)
{
    (void)state;
    boot("5:cpu,cpuacct:/other\n4:memory:/batch/job\n1:name=systemd:/\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n");
    assert_int_equal(tl_free_on_host("."), MACHINE);
    put("sys/fs/cgroup/memory/batch/job/memory.limit_in_bytes", "700000\n");
    put("sys/fs/cgroup/memory/batch/job/memory.usage_in_bytes", "600000\n");
    put("sys/fs/cgroup/memory/batch/job/memory.stat",
        "inactive_file 1\nactive_file 2\ntotal_inactive_file 30000\ntotal_active_file 4000\n");
    assert_int_equal(tl_free_on_host("."), 134000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_tightest_ancestor_holds_and_cached_files_are_free),
        SCRATCH_TEST(a_container_finds_its_group_at_the_mount),
        SCRATCH_TEST(the_first_version_has_other_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
