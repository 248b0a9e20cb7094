"""probe, and the ceilings that bench holds its kernels against."""

import pytest
from support import report


def findings(*flags):
    return {row["name"]: row for row in report("probe", *flags)["results"]}


def test_a_cpu_has_three_ceilings():
    found = findings("--device", "cpu", "--threads", 1)
    assert list(found) == ["memory", "first-cache", "arithmetic"]
    # No core does 1000 G of anything in a second, unless the compiler has dropped the loop.
    assert all(0 < row["value"] < 1000 for row in found.values())


@pytest.mark.gpu
@pytest.mark.alone
def test_a_gpu_stays_under_its_texture_limit_and_has_weights_of_8_bits():
    if not report("devices")["auto"]["name"].startswith("cuda"):
        pytest.skip("no GPU")
    found = findings("--device", "cuda")
    assert found["texture-weight-error"]["value"] == pytest.approx(1 / 512, rel=0.02)
    assert found["shared-memory"]["value"] > found["memory"]["value"] > found["pinned-to-device"]["value"]
    assert 0.3 < found["bilinear-float"]["value"] / found["bilinear-float"]["limit"] < 1.3


@pytest.mark.parametrize(("model", "ceiling"), [("joseph", "arithmetic"), ("sampled", "cache")])
def test_bench_names_each_kernels_ceiling(model, ceiling):
    for row in report("bench", "tiny", "--model", model, "--device", "cpu")["results"]:
        assert row["ceiling"] == ceiling
        assert row["share"] > 0


@pytest.mark.parametrize(("workload", "samples"), [("rotate-32", 32**3), ("points-32", 32**3 // 2)])
def test_bench_times_and_checks_the_sampler(device, workload, samples):
    rows = report("bench", workload, "--sweep", "--device", device)["results"]
    assert {"linear", "cubic", "nearest"} <= {row["task"] for row in rows}
    for row in rows:
        low, high = (1e-4, 2e-2) if row["task"] == "linear-texture" else (0, 1e-5)
        assert low <= row["error"] < high
        assert row["samples_per_second"] == pytest.approx(samples / row["seconds"])
        assert row["ceiling"] == "memory"
