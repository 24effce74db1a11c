"""A network's defaults on a GPU, which a CPU's batch would leave almost idle.

With fewer updates a network learns less, so the batch widens only as far as the run lengthens.
"""

from bluffbox_common import backend

MOST = 16  # times a CPU's batch


def widened(batch: int, length: int, given_length: int | None, largest: int) -> tuple[int, int]:
    """Returns the batch size and the run's length, from their defaults on a CPU.

    The batch stays a power of two times that default, and at most `largest`.
    """
    room = min(MOST, largest // batch, MOST if given_length is None else given_length // length)
    factor = 1 if backend.on_cpu() or not room else 1 << room.bit_length() - 1
    return factor * batch, given_length or factor * length
