"""Writing a model as the next version in a TF Serving repository."""

import math
import os
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import keras
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from cnnkit import files
from cnnkit.errors import CnnkitError
from cnnkit.inputs.base import Signature
from cnnkit.layers import AuxiliaryHead
from cnnkit.models.model import Model
from cnnkit.models.provenance import layers_of
from cnnkit.optional import tf
from cnnkit.serving import admission, checks, merging, repository
from cnnkit.serving.session import WARMUP_FILE, first_line
from cnnkit.serving.signatures import signatures

_ABANDONED_AFTER_SECONDS = 24 * 3600
_MOST_CONSTANT_VALUES = 3_000_000


def _write_warmup(folder: Path, endpoints: Mapping[str, Signature]) -> None:
    """The server replays these before a version goes live, and rejects one that fails them."""
    (folder / WARMUP_FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as writer:
        for name, signature in endpoints.items():
            log = PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = name
            for key, sample in signature.named_samples().items():
                request.inputs[key].CopyFrom(tf.make_tensor_proto(sample))
            writer.write(log.SerializeToString())


def _constants(model: keras.Model) -> list[tuple[Any, tf.Tensor]]:
    """Return the weights to write into the graph too.

    The server then rearranges them for their algorithm once, on loading, and not for each request.
    """
    chosen, room = [], _MOST_CONSTANT_VALUES
    for weight in sorted(model.weights, key=lambda weight: math.prod(weight.shape)):
        if (room := room - math.prod(weight.shape)) >= 0 and weight.dtype == "float32":
            chosen.append((weight, tf.constant(weight.numpy())))
    return chosen


def _traced(model: keras.Model, constants: Any, signature: Signature) -> Callable[..., Any]:
    def answer(*inputs: tf.Tensor) -> Any:
        with keras.StatelessScope(constants):
            return signature.function(*inputs)

    function = tf.function(answer, signature.inputs, autograph=False)
    checks.require_servable(model, function.get_concrete_function())
    return function


def _untraced(signature: Signature) -> Callable[..., Any]:
    """Run the model op by op, as a check on its graph. Two signatures need it only once."""
    answers = cache(lambda: signature.function(*map(tf.constant, signature.samples)))
    return lambda *_: answers()


def _served_parts(layer: keras.Layer) -> list[keras.Layer]:
    """Return the largest parts that hold no auxiliary head."""
    if not any(isinstance(inner, AuxiliaryHead) for inner in layers_of(layer)):
        return [layer]
    return [part for inner in getattr(layer, "layers", ()) for part in _served_parts(inner)]


def _archive(model: keras.Model, endpoints: Mapping[str, Signature]) -> Any:
    archive = keras.export.ExportArchive()
    for layer in (part for own in model.layers for part in _served_parts(own)):
        archive.track(layer)
    for name, signature in endpoints.items():
        function = tf.function(signature.function, signature.inputs, autograph=False)
        archive.add_endpoint(name, function)
    return archive


def export(model: Model, folder: str | os.PathLike[str], ten_crop: bool) -> Path:
    """Add the next version under `folder`, and enter the model in `models.config` beside it."""
    target = Path(folder).expanduser().resolve()
    if ":" in target.name or target.name.startswith("."):
        raise CnnkitError(f"{folder}: a served model's name cannot hold ':' or start with '.'.")
    if target.is_file() or (target / "saved_model.pb").exists():
        raise CnnkitError(
            f"{folder} is not a folder of versions. Give a folder such as saved_models/NAME."
        )
    if (target / repository.CONFIG_FILE).exists():
        raise CnnkitError(f"{folder} is a whole repository. Give {Path(folder, 'NAME')}.")
    repository.require_only_versions(target)
    endpoints = signatures(model, ten_crop, partial(_traced, model, _constants(model)))
    archive = _archive(model, endpoints)
    target.mkdir(parents=True, exist_ok=True)
    for left_by_a_kill in target.glob(f".*{files.PARTIAL_SUFFIX}"):
        if time.time() - left_by_a_kill.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
            files.remove(left_by_a_kill)
    # The server skips names that are not numbers.
    staged = target / f".{uuid.uuid4().hex}{files.PARTIAL_SUFFIX}"
    try:
        try:
            archive.write_out(str(staged), verbose=False)
            _write_warmup(staged, endpoints)
            # To merge rows of two lengths, TF Serving would pad a sentence with its first word.
            if None not in model.spec.input.shape:
                shutil.copyfile(merging.OWN_PARAMETERS, staged / merging.PARAMETERS_FILE)
        except tf.errors.OpError as error:
            raise CnnkitError(f"{folder} cannot be written: {first_line(error)}") from error
        checks.require_same_answers(staged, signatures(model, ten_crop, _untraced))
        for path in staged.rglob("*"):
            if path.is_file():
                files.flush_to_disk(path)
        version = repository.publish(staged, target)
    finally:
        if staged.exists():
            files.remove(staged)
    admission.check_again(target.parent)
    return version
