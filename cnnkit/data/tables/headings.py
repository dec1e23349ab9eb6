"""The headings that tables usually have."""

import re

from cnnkit.data.names import words

# In order of preference, with everything but letters taken out.
PATH = (
    "path", "filepath", "imagepath", "filename", "file", "imagefile", "imagename", "image", "img",
    "photo", "picture", "audio", "fname", "imageid",
)  # fmt: skip
TEXT = (
    "text", "sentence", "review", "reviewtext", "comment", "message", "tweet", "phrase", "content",
    "body", "question", "utterance", "description", "abstract", "article", "answer",
)  # fmt: skip
TITLE = ("title", "headline", "subject", "summary")
LABEL = ("label", "labels", "classname", "class", "category", "target", "sentiment")
SPLIT = ("split", "set", "subset")

# A heading that ends in one of these is likely a label's, as `airline_sentiment` is.
_LABEL_WORDS = {
    *LABEL, "classes", "categories", "classification", "emotion", "species", "breed", "diagnosis",
    "dx", "genre", "intent", "topic", "tag", "tags", "polarity", "y",
}  # fmt: skip
# A heading with one of these describes a file or a row, and not what it shows.
_RECORD_WORDS = {
    "id", "idx", "index", "unnamed", "row", "uuid", "guid", "hash", "md", "sha", "checksum", "url",
    "link", "width", "height", "bytes", "duration", "fold", "kfold", "date", "time", "timestamp",
    "created", "author", "photographer", "credit", "copyright", "license", "licence", "user",
    "username", "confidence", "source", "format", "note", "notes",
}  # fmt: skip
_USUAL = {*PATH, *TEXT, *TITLE, *LABEL, *SPLIT, *_LABEL_WORDS, "id", "pixels"} - {"y"}


def letters(heading: str) -> str:
    return re.sub(r"[^a-z]", "", heading.lower())


def is_same(heading: str, given: str) -> bool:
    return heading.casefold().split() == given.casefold().split()


def is_usual(cell: str) -> bool:
    return len(cell) < 30 and not re.search(r"\d", cell) and letters(cell) in _USUAL


def suggests_label(heading: str) -> bool:
    own = words(heading)
    if own[-1:] in (["id"], ["index"], ["idx"], ["name"], ["text"], ["number"]):
        own = own[:-1]
    return bool(own) and own[-1] in _LABEL_WORDS


def suggests_text(heading: str) -> bool:
    return not suggests_label(heading) and (
        letters(heading) in TEXT + TITLE or words(heading)[-1:] in [[w] for w in TEXT + TITLE]
    )


def is_about_the_record(heading: str) -> bool:
    return not suggests_label(heading) and not _RECORD_WORDS.isdisjoint(words(heading))


def is_a_count(heading: str) -> bool:
    return not {"count", "total", "images", "samples", "examples"}.isdisjoint(words(heading))
