"""Batches that are limited by their size as well as by their count."""

from collections.abc import Callable, Iterable, Iterator

# A network needs over a thousand bytes of working memory for each byte of text.
MOST_TEXT_BYTES = 1 << 17
# As base64, this stays well under what a server accepts.
MOST_FILE_BYTES = 24 << 20


def by_size[T](
    items: Iterable[T], size_of: Callable[[T], int], most_items: int, most_size: int
) -> Iterator[list[T]]:
    """Group items in order. An item that is over `most_size` is a batch of its own.

    Each item counts as the largest of its batch, since sentences are padded to one length.
    """
    batch: list[T] = []
    largest = 0
    for item in items:
        size = size_of(item)
        if batch and (
            len(batch) == most_items or (len(batch) + 1) * max(largest, size) > most_size
        ):
            yield batch
            batch, largest = [], 0
        batch.append(item)
        largest = max(largest, size)
    if batch:
        yield batch
