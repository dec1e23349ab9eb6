"""Process settings, made when cnnkit is imported. The user's own choices win."""

import ctypes
import logging
import os
import platform
import sys

from cnnkit import private

if not sys.modules.get("tensorflow"):
    # TensorFlow reads this on import, and leaves oneDNN off on many processors where it wins.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
elif not private.uses_onednn():
    # Too late for that. But much of oneDNN's gain is its allocator, which is chosen on first use.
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
