"""LiteRT files. Their notes are JSON files in a zip at the end, where its own tools put labels."""

import io
import json
import os
import zipfile
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cnnkit.optional import tf
from cnnkit.portable.format import Format, Notes, Run

_QUANTISED_OPS = ("CONV_2D", "FULLY_CONNECTED", "MAX_POOL_2D", "PAD")


class LiteRT(Format):
    suffix, runtime, extra = ".tflite", "LiteRT", "litert"
    libraries = ("ai_edge_litert", "ai_edge_quantizer")

    def convert(self, model: keras.Model, input_spec: tf.TensorSpec, path: Path) -> None:
        # Keras would also allow TensorFlow's own ops, which a phone's runtime does not have.
        own_ops = {"supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS]}
        model.export(str(path), "litert", False, [input_spec], target_spec=own_ops)

    def _interpreter(self, path: Path) -> Any:
        module = self.library("ai_edge_litert.interpreter")
        return module.Interpreter(model_content=path.read_bytes(), num_threads=os.cpu_count())

    def quantise(self, path: Path, batches: Sequence[np.ndarray], layers: str) -> None:
        ((signature, names),) = self._interpreter(path).get_signature_list().items()
        quantizer = self.library("ai_edge_quantizer.quantizer").Quantizer(path.read_bytes())
        # An op is named after all that were fused into it.
        scopes = dict.fromkeys(_QUANTISED_OPS, layers) | {"ADD": f"(?=.*/Relu){layers}"}
        for op, scope in scopes.items():
            quantizer.add_static_config(scope, op, activation_num_bits=8, weight_num_bits=8)
        feeds = [{names["inputs"][0]: batch} for batch in batches]
        # It draws a bar even into a log, and warns of a setting that it has chosen itself.
        with redirect_stderr(io.StringIO()):
            ranges = quantizer.calibrate({signature: feeds}, num_threads=os.cpu_count())
            result = quantizer.quantize(ranges, enable_progress_report=False)
        path.write_bytes(result.quantized_model)

    def add_notes(self, path: Path, notes: Notes) -> None:
        with zipfile.ZipFile(path, "a") as archive:
            for key, value in notes.items():
                archive.writestr(zipfile.ZipInfo(f"{key}.json"), json.dumps(value))

    def open(self, path: Path) -> tuple[Run, Notes]:
        interpreter = self._interpreter(path)
        ((signature, names),) = interpreter.get_signature_list().items()
        runner, notes = interpreter.get_signature_runner(signature), {}
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                own = (name for name in archive.namelist() if name.endswith(".json"))
                notes = {name.removesuffix(".json"): json.loads(archive.read(name)) for name in own}
        return lambda batch: runner(**{names["inputs"][0]: batch}), notes
