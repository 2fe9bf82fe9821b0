from random import Random

from sandbox.clock import Instant

ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
# Two characters a look-up halves the cost of loading a large history.
PAIRS = [first + second for first in ALPHABET for second in ALPHABET]
SHIFTS = range(120, -1, -10)


def new_id(prefix: str, at: Instant, chance: Random) -> str:
    """A prefix and 26 characters: ten of time, then sixteen drawn from the seeded generator."""
    number = at << 80 | chance.getrandbits(80)
    return f"{prefix}_{''.join([PAIRS[number >> shift & 1023] for shift in SHIFTS])}"
