"""Ranks are forks, which could use neither autograd nor an optimiser if their runner had opened CUDA."""

import pytest

from labs.format import folders
from labs.format.parsing import loader
from labs.format.steps import challenge
from labs.protocol import ExperimentJob
from tests.jobs import grade, outcome


@pytest.mark.parametrize("trusted", [True, False])
def test_ranks_train_beside_a_gpu(gpu, trusted):
    lab = loader.load(folders.built_in()["parallel"])
    job = ExperimentJob(slug=lab.slug, files=lab.files, experiment="sharding", params={"ranks": [2]})
    result = outcome(gpu, job, trusted=trusted)
    assert result.state == "done" and len(result.points) == 3, result.message


def test_a_challenge_with_ranks_is_graded_beside_a_gpu(gpu):
    lab = loader.load(folders.built_in()["parallel"])
    solution = challenge.files(lab, challenge.find(lab, "split_mlp")).solution
    graded = grade(gpu, lab.slug, "split_mlp", solution, lab.files)
    assert graded.status == "passed", graded.message
