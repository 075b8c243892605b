"""Answers worked out separately and typed as a learner would. They catch a key that is in the wrong unit."""

import pytest

from labs.format import folders
from labs.format.expressions.scope import Scope
from labs.format.parsing import loader
from labs.format.steps import asking, question

WORKED = [
    ("fusion", "trips", {"steps": 5, "millions": 20}, "640"),
    ("fusion", "fused-floor", {"rows": 8192, "width": 4096, "gb_s": 2000}, "100.7"),
    ("fusion", "whole-layer", {"width": 4096, "tflops": 800, "gb_s": 3000}, "2.15"),
    ("fusion", "up-to-the-ridge", {"tflops": 60, "gb_s": 2000, "each": 4}, "60 steps"),
    ("overhead", "break-even", {"us": 10, "gb_s": 3000}, "3.75 million"),
    ("overhead", "read-the-test", {"wall": 20, "busy": 4}, "5"),
    ("overhead", "faster-card", {"layers": 30, "us": 10, "busy": 9, "factor": 6}, "1.5"),
    ("overhead", "fuse-small", {"steps": 10, "us": 10, "call": 50, "thousands": 100}, "2"),
    ("recompute", "fixed-cost", {"billions": 3}, "48"),
    ("recompute", "chain-traffic", {"steps": 6}, "3"),
    ("recompute", "largest-batch", {"billions": 1.5, "layers": 48, "width": 1600, "free": 64}, "195000"),
    ("recompute", "save-or-redo", {"tflops": 600, "gb_s": 2000}, "600"),
    ("profiling", "sms-at-work", {}, "2"),
    ("profiling", "self-time", {"block": 70, "attention": 25, "mlp": 28, "matmuls": 15}, "17"),
    ("profiling", "third-cycle", {"skip": 10, "wait": 5, "active": 3, "cycle": 3}, "37"),
    ("profiling", "batches-until-full", {"free": 20, "layers": 24, "tokens": 4096}, "99"),
    ("training", "amdahl", {"share": 50, "factor": 4}, "1.6"),
    ("training", "work-out-mfu", {"billions": 7, "chips": 8, "dense": 312, "rate": 24000}, "40.4"),
    ("training", "mfu-gain", {"before": 20, "after": 38, "days": 19}, "10"),
    ("training", "mfu-gain", {"before": 20, "after": 38, "days": 19}, "240 hours"),
    ("training", "plan-a-run", {"billions": 13, "trillions": 2, "days": 21, "score": 45}, "194"),
    ("training", "checkpointed-mfu", {"before": 30, "hardware": 60}, "1.5"),
    ("data", "how-many-workers", {"step": 30, "wait": 150, "decode": 93}, "9"),
    ("data", "how-deep", {"crew_size": 4, "step": 30, "stall": 1250}, "11"),
    ("data", "shard-gain", {"ms": 30, "kb": 120, "mb_s": 60, "each": 200}, "14.9"),
    ("data", "upload-saving", {"count": 256, "side": 256, "slow": 8, "fast": 24}, "23.1"),
    ("data", "honest-mfu", {"a": 40, "b": 100, "c": 160, "longest": 500, "score": 40}, "16"),
    ("data", "whole-machine", {"cores": 40, "rate": 2500, "ms": 8, "mb_s": 1100}, "20"),
    ("triton", "last-program", {"n": 2011, "block": 512}, "475"),
    ("triton", "view-offset", {"width": 100, "skip": 3, "r": 41, "c": 5}, "1541"),
    ("triton", "fused-saving", {"rows": 8192, "width": 4096, "gb_s": 2000}, "0.671"),
    ("cuda", "count-sectors", {"kind": "float32", "size": 4, "step": 3}, "12 sectors"),
    ("cuda", "uneven-loops", {"few": 2, "longest": 200, "shortest": 40}, "25"),
    ("cuda", "registers-to-bandwidth", {"each": 104, "loads": 2, "ns": 500}, "1081"),
    ("cuda", "count-rounds", {"power": 4, "odd": 7}, "4"),
    ("cuda", "reads-for-each", {"tall": 4, "broad": 8}, "0.375"),
    ("project", "expected-gain", {"baseline": 150, "now": 50, "stake": 40}, "5"),
    ("project", "what-is-left", {"millions": 100, "batch": 8, "tflops": 400, "ms": 60}, "4.88"),
    ("project", "pays-for-itself", {"wait": 90, "before": 60, "after": 42}, "5000"),
    ("parallel", "exposed", {"millions": 1600, "gb_s": 20, "backward": 120, "count": 4}, "270"),
    ("parallel", "zero-memory", {"stage": 1, "whole": 8, "billions": 7, "ranks": 8}, "63"),
    ("parallel", "zero-memory", {"stage": 2, "whole": 4, "billions": 10, "ranks": 16}, "47.5"),
    ("parallel", "most-gpus", {"tflops": 400, "gb_s": 50, "millions": 4}, "500"),
    ("parallel", "layout-mfu", {"gpus": 512, "depth": 8, "sequences": 128, "busy": 50}, "34.8"),
    ("mysteries", "after-the-cure", {"share": 80, "factor": 10}, "71.4"),
    ("mysteries", "three-cures", {"idle": 8, "matmuls": 24, "others": 12}, "8.8"),
    ("mysteries", "end-of-the-level", {"tflops": 600, "gb_s": 2000}, "300"),
    ("serving", "slots-in-use", {"slots": 8, "usual": 100, "longest": 500}, "30"),
    ("serving", "safe-rate", {"slots": 64, "ms": 40, "length": 200, "percent": 70}, "5.6"),
    ("serving", "token-budget", {"billions": 10, "tflops": 500, "ms": 30, "decoding": 70}, "680"),
    ("serving", "requests-that-fit", {"own": 130, "gb": 16, "system": 8000}, "833"),
    ("serving", "speed-up", {"percent": 70, "k": 3, "cost": 10}, "1.95"),
    ("serving", "attention-intensity", {"heads": 64, "kv": 8, "bits": 8, "batch": 32}, "16"),
    ("serving", "expert-step", {"chosen": 2, "total": 16, "gb": 60, "batch": 5}, "9.74"),
]


@pytest.mark.parametrize(("slug", "step_id", "given", "typed"), WORKED)
def test_an_answer_worked_separately_is_marked_right(slug, step_id, given, typed):
    lab = loader.load(folders.built_in()[slug])
    step = next(step for step in lab.steps if step.id == step_id)
    value = asking.read(lab, step, [typed])
    assert question.mark(step, value, Scope(lab, {}, given)).correct
