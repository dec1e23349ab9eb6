"""The kinds of input, one in each module, and how files are read into them."""

from cnnkit.inputs.audio import AudioInput
from cnnkit.inputs.base import Input
from cnnkit.inputs.frames import FramePairInput
from cnnkit.inputs.image import ImageInput
from cnnkit.inputs.text import TextInput

KINDS: dict[str, type[Input]] = {
    kind.kind: kind for kind in (ImageInput, AudioInput, TextInput, FramePairInput)
}
