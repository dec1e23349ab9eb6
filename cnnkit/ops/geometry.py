"""Where a window falls on a map."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Geometry:
    strides: tuple[int, int] = (1, 1)
    padding: str = "valid"
    dilation: tuple[int, int] = (1, 1)

    def along(self, axis: int, size: int, taps: int) -> tuple[int, int]:
        """Return the output's size, and the zeros that stand before the input."""
        stride, span = self.strides[axis], (taps - 1) * self.dilation[axis] + 1
        if self.padding == "valid":
            return (size - span) // stride + 1, 0
        count = -(-size // stride)
        return count, max((count - 1) * stride + span - size, 0) // 2
