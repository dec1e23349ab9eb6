"""Process settings, made when cnnkit is imported. The user's own choices win."""

import ctypes
import logging
import os
import platform
import sys

import numpy as np

from cnnkit import private


def has_avx512() -> bool:
    vectors = np.show_config("dicts")["SIMD Extensions"]
    names = (*vectors.get("baseline", ()), *vectors.get("found", ()))
    return not {"X86_V4", "AVX512_SKX"}.isdisjoint(names)


_is_too_late = bool(sys.modules.get("tensorflow"))
if not _is_too_late and platform.machine().lower() in ("x86_64", "amd64"):
    # TensorFlow reads this on import. With AVX-512, oneDNN wins. Without it, oneDNN has no kernel
    # for TensorFlow's layout of weights, and a convolution takes a hundred times as long.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(has_avx512())))
if os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0" or (_is_too_late and not private.uses_onednn()):
    # Much of oneDNN's gain is its allocator, which is chosen on first use.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")

# By default glibc hands large freed blocks back to the system, so each step pays again for the
# pages of every activation.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_chosen = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
if platform.libc_ver()[0] == "glibc" and not _chosen:
    _libc = ctypes.CDLL(None)
    _libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
    _libc.mallopt(_TRIM_THRESHOLD, 256 << 20)


def _is_not_a_false_alarm(record: logging.LogRecord) -> bool:
    # TensorFlow counts traces by the function's source, so one trace for each of a few models or
    # stages looks to it like one function traced again and again.
    message = record.getMessage()
    ours = ("for_inference", "one_step_on_data", "multi_step_on_iterator")
    return not ("triggered tf.function retracing" in message and any(n in message for n in ours))


logging.getLogger("tensorflow").addFilter(_is_not_a_false_alarm)
