"""Counts the arithmetic and the memory traffic of a call, operator by operator.

A multiply-add is two FLOPs. Bytes are a model: each operator reads its inputs once and writes its
outputs once. Whatever has no formula is listed as uncounted, never taken for zero.
"""

from brrrlab.engine.counting.counter import count, count_or_skim, kernels_launched
from brrrlab.measurement.operators import Count, Op

__all__ = ["Count", "Op", "count", "count_or_skim", "kernels_launched"]
