"""Findings, on what a GPU showed of each slow program (`python -m benchmarks.findings --save`)."""

import ast
import textwrap
from functools import cache

import pytest

import brrrlab
from brrrlab.engine.diagnosis import diagnose
from brrrlab.measurement import findings, physics
from brrrlab.measurement.advice import advise
from brrrlab.measurement.ledger import NEGLIGIBLE
from brrrlab.measurement.report import Report
from labs.format import folders
from labs.protocol.workload import ALL_MODES
from tests import made_traces, saved_evidence, slow_cases

CASES = slow_cases.cases()
SAVED = sorted(path.name.removesuffix(".json.gz") for path in saved_evidence.FOLDER.iterdir())
# The quick tests take the small samples. A real model takes a second or two, and the benchmark's are many.
SMALL = {path.stem for path in slow_cases.FOLDERS[0].glob("*.py") if not path.stem.startswith("model_")}
NAMES = []
for name in SAVED:
    NAMES.append(pytest.param(name, marks=[] if name.removesuffix(".fixed") in SMALL else [pytest.mark.slow]))


def evidence_of(name):
    return saved_evidence.load(saved_evidence.FOLDER / f"{name}.json.gz")


@cache
def report_of(name):
    return diagnose(evidence_of(name))


def kinds_of(name):
    return [finding.kind for finding in report_of(name).findings]


@pytest.mark.parametrize("name", NAMES)
def test_a_slow_program_gets_its_line_and_cause_and_the_fixed_one_loses_it(name):
    assert CASES[name].is_right(report_of(name)), kinds_of(name)


@pytest.mark.parametrize(
    ("name", "host_share", "is_limited"),
    [
        ("tf32_off", 0.9, True),
        ("tf32_off", 0.05, False),
        ("mask_index_overlap", 0.99, False),  # The host's time is a wait for the GPU.
        ("ema_per_parameter", 0.99, False),  # The host's time is what is at stake.
    ],
)
def test_a_finding_says_if_launching_would_limit_what_its_fix_saves(name, host_share, is_limited):
    evidence = evidence_of(name)
    evidence.host_s = host_share * evidence.wall_s
    report = Report.model_validate_json(diagnose(evidence).model_dump_json())
    limited = [found for found in report.findings if "can save only" in found.to_dict()["evidence"]]
    assert [found.spare_s for found in limited] == [pytest.approx(0.1 * report.wall_s)] * is_limited


def test_the_python_of_flex_attention_is_not_taken_for_launches():
    evidence = evidence_of("genome_window_attention")
    for span in evidence.trace.device:  # As on a far shorter sequence.
        span.duration_s /= 100
    first = diagnose(evidence).findings[0]
    assert first.kind == "attention" and "The device also idled" in first.evidence


def test_every_kind_has_a_program(tmp_path):
    first_choices = {kind for name in SAVED for kind in CASES[name].kinds[:1]}
    # Some causes take several ranks, which no program on one card has. Their traces must show them.
    for number, computing in enumerate([190, 790]):
        made_traces.rank(number, computing).save(tmp_path / f"{number}.json")
    first_choices |= {brrrlab.read_trace(path).findings[0].kind for path in (tmp_path, tmp_path / "0.json")}
    assert first_choices == {kind.model_fields["kind"].default for kind in findings.KINDS}


@pytest.mark.parametrize("name", NAMES)
def test_no_second_is_blamed_twice_and_no_figure_is_impossible(name):
    report = report_of(name)
    times_s = [finding.time_s for finding in report.findings]
    assert times_s == sorted(times_s, reverse=True) and sum(times_s) <= 1.001 * report.wall_s
    assert all(time_s >= 0.999 * NEGLIGIBLE * report.wall_s for time_s in times_s)
    assert sum(report.phases.values()) == pytest.approx(report.wall_s, rel=1e-3)
    assert sum(line.time_s for line in report.lines) <= 1.001 * report.wall_s
    # Zeros draw less power, so this one matmul really does beat its ceiling, and its report must say so.
    beyond_the_ceiling = {"compute_share"} if name == "scaling_by_a_diagonal" else set()
    assert {"compute_share", "mfu"} & set(physics.doubts(report)) == beyond_the_ceiling


@pytest.mark.parametrize("name", NAMES)
def test_a_finding_is_stored_as_parameters_and_gets_its_words_when_shown(name):
    report = report_of(name)
    stored = report.model_dump_json()
    assert Report.model_validate_json(stored).findings == report.findings
    for finding in report.findings:
        assert finding.evidence not in stored and finding.line > 0
        assert finding.lab in folders.built_in() and finding.attempt in (None, *ALL_MODES)
        ast.parse(textwrap.dedent(finding.fix))


@pytest.mark.parametrize(
    "name",
    [
        "download_takes_the_blame",
        "odd_vocabulary.fixed",
        "gelu_by_hand.fixed",
        "convolutions_in_float32.fixed",
    ],
)
def test_code_near_its_ceiling_is_told_so(name):
    assert kinds_of(name) == [] and "near its ceiling" in advise(report_of(name), on_gpu=True).meaning


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("constant_tensor_sync", "torch.tensor(..., device=...) waits"),
        ("mask_index_overlap", "indexing with a boolean mask waits"),
        ("item_each_step", ".item()"),
        ("recompile_each_step", "`self.position == 0`"),
        ("branch_breaks_the_graph", "a branch depends on a tensor's value"),
        ("odd_vocabulary", "50,257 elements of bfloat16"),
        ("sdpa_three_dims", "have 3 dimensions"),
        ("einsum_row_dots", "2,097,152 pairs of 1×3 and 3×1"),
        ("offload_pageable", "carried 101 MB"),  # 12 × 8 MiB, and not twice that.
        ("lookup_by_indexing", "`index_put` in the backward pass"),
        ("orthonormal_frames", "one call of `linalg_qr`"),
        ("recommender_step", "2,048 of 6,000,000 rows"),
        ("gaussian_policy_scores", "inside Normal.__init__"),
        ("preconditioner_scales", "printing or formatting a tensor waits"),
        ("attention_weights_returned", "nn.MultiheadAttention stores"),
        ("speech_decoder_steps", "16 times on the same"),
        ("low_rank_merged_each_call", "16,384×16,384 product"),
        ("queries_one_by_one", "the same 410 MB"),
        ("sentence_classifier_step", "95% of the batch is padding"),
        ("flow_matching_solver", "The same tensor is cast"),
        ("few_shot_epoch", "starts and stops its workers in every call"),
        ("genome_window_attention", "flex_attention is not compiled"),
        ("humanoid_observations", "indexing with a Python list waits"),
        ("folding_trunk_monitor", "3,456 small operators ran on 1,152 separate tensors"),
        ("terrain_scan_history", "only to move its contents along"),
        ("prompt_conditioning", "Nothing uses what `linear` works out"),
        ("microscope_frame_upload", "converts to float32 on the CPU"),
        ("microscope_frame_upload", "carried 33.6 MB"),  # What crosses the link is already four bytes each.
    ],
)
def test_the_evidence_is_of_this_run(name, said):
    assert any(said in f"{finding.title} {finding.evidence}" for finding in report_of(name).findings[:2])


@pytest.mark.parametrize(
    ("name", "false_kind"),
    [
        ("adam_one_by_one", "cpu_work"),  # Adam counts its steps on the CPU.
        ("ema_per_parameter.fixed", "python_work"),
        ("constant_tensor_sync", "parameter_loop"),
        ("recompile_each_step.fixed", "attention"),  # Its scores are one row.
        ("odd_vocabulary", "tensor_cores_unused"),
        ("dataloader_per_sample", "small_launches"),
        ("offload_pageable", "synchronisation"),
        ("edge_type_gradients", "fusable_chain"),  # Its slow kernel is not waiting for its bytes.
        ("edge_type_gradients.fixed", "dense_embedding"),  # It has 8 rows.
        ("gpt2_feed_forward.fixed", "small_launches"),  # Seven large kernels.
        ("nucleus_candidates", "fusable_chain"),  # No compiler fuses a sort.
        ("unsharp_mask", "no_mixed_precision"),  # Its depthwise kernel uses no tensor cores in any type.
        ("tabular_training_guard.fixed", "python_work"),  # That Python is PyTorch's own.
        ("routed_feed_forward", "small_launches"),  # Its 16 launches cannot have taken a millisecond.
        ("router_capacity_slots", "small_launches"),
        ("four_bit_layers", "needless_copy"),  # Unpacking needs its cast.
        ("video_rotary_embedding", "needless_copy"),
        ("item_each_step", "repeated_work"),  # Every turn is the same, on purpose.
        ("model_gpt2_train_amp", "unused_gradients"),
        ("humanoid_observations.fixed", "parameter_loop"),  # No foreach operator gathers.
    ],
)
def test_a_likeness_is_no_finding(name, false_kind):
    assert false_kind not in kinds_of(name)


@pytest.mark.parametrize(
    ("name", "kind", "said"),
    [
        ("packed_image_encoder", "synchronisation", ".tolist()"),
        ("item_each_step", "synchronisation", "loss.detach()"),
        ("cell_type_predictions", "python_work", "gc.collect()"),
        ("nesterov_moments_step", "unfused_optimizer", "_foreach_"),
        ("adam_one_by_one", "unfused_optimizer", "fused=True"),
        ("long_document_replies", "growing_cat", "read a view"),
        ("cat_in_loop", "growing_cat", "torch.cat(pieces)"),
        ("magnitude_pruning", "slow_operator", "x.sort()"),
        ("int8_projection", "slow_operator", "weight.T.contiguous().T"),
        ("video_patch_embedding", "slow_operator", "F.linear"),
        ("body_parts_backbone", "attention", "repeat_interleave"),
    ],
)
def test_the_fix_fits_the_code(name, kind, said):
    assert said in next(finding.fix for finding in report_of(name).findings if finding.kind == kind)


def test_launch_blocking_counts_only_if_the_launches_did_block():
    evidence = evidence_of("gelu_by_hand")
    evidence.count.switches = ["launch_blocking"]
    evidence.wall_s *= 1.5
    evidence.trace.duration_s *= 2
    assert "debug_mode" not in [finding.kind for finding in diagnose(evidence).findings]


def test_a_kernel_far_from_its_roof_does_not_read_as_flat_out():
    advice = advise(report_of("odd_vocabulary"), on_gpu=True)
    assert advice.headline == "Waiting for compute, and far from the ceiling"
    assert "bf16" not in " ".join(advice.cures)


@pytest.mark.slow
def test_a_real_models_time_goes_to_its_modules_and_phases():
    report = report_of("model_gpt2_train_amp")
    assert [finding.module for finding in report.findings[:2]] == ["transformer.h.0.mlp.act", "lm_head"]
    head = next(module for module in report.modules if module.name == "lm_head")
    assert head.flops == pytest.approx(3 * 2 * 8192 * 768 * 50257, rel=1e-3)  # Forward, and two gradients.
    assert report.phases["backward"] > report.phases["forward"] > report.phases["optimizer"] > 0
    assert report.uncounted == []


@pytest.mark.slow
def test_a_mixture_of_experts_has_its_matmuls_counted():
    [grouped] = [op for op in report_of("model_mixtral_forward").operators if op.name == "aten::_grouped_mm"]
    tokens, experts_each, layers = 16 * 1024, 2, 4
    assert (grouped.regime, grouped.flops) == (
        "compute",
        layers * tokens * experts_each * 3 * 2 * 1024 * 3584,
    )
