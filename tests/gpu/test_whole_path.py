import pytest

from tests.client import Learner
from tests.site import Site


def test_a_request_reaches_cuda_and_streams_back_the_roofline_shape(tmp_path):
    with Site(tmp_path, device="cuda") as site:
        assert any("redis" in p.name() for p in site.processes())
        learner = Learner(site, site.owner_link)
        learner.predict_chain()
        run = learner.run_chain()
        messages = list(learner.stream(run))
        assert messages[-1]["state"] == "done", messages[-1]
        stored = learner.get(run["csv"])
        assert "That bend is the" in learner.get("/labs/intensity/")
    print(stored)

    points = [message for message in messages if message["kind"] == "point"]
    assert len(points) == len(stored.splitlines()) - 1 == 20
    fused = {point["params"]["repeats"]: point["figures"] for point in points if point["variant"] == "fused"}
    assert fused[16]["time"]["value"] < 1.1 * fused[1]["time"]["value"]
    assert fused[512]["time"]["value"] > 1.25 * fused[1]["time"]["value"]

    ceilings = next(message["ceilings"] for message in messages if message["kind"] == "started")
    peaks = {ceiling["name"]: ceiling["value"] for ceiling in ceilings if ceiling["source"] == "datasheet"}
    if not peaks:
        pytest.skip("this card's datasheet is not known")
    assert fused[1]["bandwidth"]["value"] >= 0.75 * peaks["memory"]
    assert fused[512]["flop_rate"]["value"] >= 0.40 * peaks["fp32"]
