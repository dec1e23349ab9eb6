"""Process settings that must be made before TensorFlow starts."""

import os
import sys

# TensorFlow reads this once, on import, and leaves it off on many processors where it wins.
if "tensorflow" not in sys.modules:
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
