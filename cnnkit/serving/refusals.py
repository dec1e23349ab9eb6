"""The embedded server's limits, and its errors, which have gRPC's codes as TF Serving's do."""

from collections.abc import Sequence

from grpc import StatusCode

MOST_REQUEST_BYTES = 64 << 20
MOST_INSTANCES = 10_000


class RequestError(Exception):
    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


def over_the_limit(limit: str = f"{MOST_REQUEST_BYTES >> 20} MB") -> RequestError:
    return RequestError(f"The request is over the limit of {limit}", StatusCode.RESOURCE_EXHAUSTED)


def require_few_instances(shape: Sequence[int]) -> None:
    if shape and shape[0] > MOST_INSTANCES:
        raise over_the_limit(f"{MOST_INSTANCES} instances")
