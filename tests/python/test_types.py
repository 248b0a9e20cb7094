"""The type hints are true of the library, and a mistyped keyword names the right one."""

import pickle
import re
from typing import get_args

import numpy as np
import pytest

import tomolith as tl
from tomolith import _job, choices
from tomolith._library import c
from tomolith._reconstruct import DataKeywords, Keywords

SCAN = tl.Scan.parallel(degrees=[0, 90], columns=4)
ZEROS = np.zeros(SCAN.shape, np.float32)

ENUMERATIONS = {
    "Beam": c.tl_beam.words,
    "Boundary": [*c.tl_boundary.words, "zero"],
    "Coordinates": c.tl_coordinates.words,
    "Interpolation": c.tl_interpolation.words,
    "Metric": c.tl_metric.words,
    "PhantomName": c.tl_phantom_name.words,
    "RegistrationModel": c.tl_register_options.choices["model"].words,
}
JOB_OPTIONS = ["Backprojection", "Filter", "Method", "Model", "Padding", "Precision", "Values"]


def words(name):
    return set(get_args(getattr(choices, name)))


def words_in_refusal(call):
    with pytest.raises(ValueError, match="xyz") as refusal:
        call("xyz")
    return set(re.split(", | or ", re.search(r"one of (.*?)(?:, not |$)", str(refusal.value))[1]))


def test_every_choice_is_held_to_a_table():
    named = {name for name, value in vars(choices).items() if name[0] != "_" and get_args(value)}
    assert named == {*ENUMERATIONS, *JOB_OPTIONS, "Layout", "Quantity", "RayInterpolation"}


@pytest.mark.parametrize("name", ENUMERATIONS)
def test_the_words_of_an_enumeration(name):
    assert {word.replace("-", "_") for word in words(name)} == set(ENUMERATIONS[name])


@pytest.mark.parametrize("name", JOB_OPTIONS)
def test_the_words_of_a_jobs_option(name):
    assert Keywords.__annotations__[name.lower()] == getattr(choices, name)
    assert words(name) == words_in_refusal(lambda word: _job.create({name.lower(): word}))


def test_the_quantities_of_a_calibration():
    assert words("Quantity") == words_in_refusal(lambda word: _job.create({"find": word}))


def test_rays_take_every_interpolation_but_the_cubic():
    assert words("Interpolation") - words("RayInterpolation") == {"cubic"}
    for word in words("RayInterpolation"):
        assert tl.Projector(SCAN, model="sampled", interpolation=word).T(ZEROS + 1).any()
    with pytest.raises(ValueError, match="cubic"):
        tl.Projector(SCAN, model="sampled", interpolation="cubic")


def test_the_layouts_are_those_of_the_gpus_table(request):
    source = (request.config.rootpath / "src/backend/cuda/sample/sampler.c").read_text()
    assert words("Layout") == set(
        re.findall(r'"(\w+)"', re.search(r"TL_LAYOUT_NAMES\[\] = \{(.*?)\}", source, re.S)[1])
    )


def test_the_keywords_are_the_jobs_options():
    options = {name for name, group in _job.GROUPS.items() if group != "output"}
    assert set(Keywords.__annotations__) == options - {"scan"} | {"callback", "denoiser", "resume"}
    of_data = {name for name, group in _job.GROUPS.items() if group in ("scan", "corrections")}
    assert set(DataKeywords.__annotations__) == of_data - {"scan"}


@pytest.mark.parametrize(
    ("function", "arguments", "given", "meant"),
    [
        (tl.reconstruct, (ZEROS, SCAN), "filtre", "filter"),
        (tl.reconstruct, (ZEROS, SCAN), "iters", "iterations"),
        (tl.reconstruct, (ZEROS, SCAN), "progess", "progress"),
        (tl.reconstruct_to_file, ("scan.toml", "volume.npy"), "overwite", "overwrite"),
        (tl.calibrate, (ZEROS, SCAN), "fnid", "find"),
        (tl.prepare, (ZEROS, SCAN), "ring", "rings"),
        (tl.Dataset, ("scan.toml",), "flip_row", "flip_rows"),
        (tl.Scan.parallel, (), "colums", "columns"),
        (tl.Grid, (4,), "center", "centre"),
        (tl.Projector, (SCAN,), "modle", "model"),
        (tl.sample, (ZEROS, ZEROS[..., :3]), "bondary", "boundary"),
        (tl.read, ("volume.raw",), "rawtype", "raw_type"),
    ],
)
def test_a_mistyped_keyword_names_the_nearest(function, arguments, given, meant):
    with pytest.raises(TypeError, match=rf"^there is no keyword {given}: did you mean {meant}\?$"):
        function(*arguments, **{given: 1})


def test_a_keyword_like_no_other_gets_no_guess():
    with pytest.raises(TypeError, match=r"^there is no keyword qqq$"):
        tl.reconstruct(ZEROS, SCAN, qqq=1)


def test_functions_still_go_to_other_processes():
    assert pickle.loads(pickle.dumps(tl.reconstruct)) is tl.reconstruct
