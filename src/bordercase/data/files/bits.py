"""A bit for each byte of a text, 64 to a word: eight times less to go through than a mask."""

import numpy as np

from bordercase.data.arrays import Array, Ints

ONE, LAST = np.uint64(1), np.uint64(63)


def bits_of(text: bytes, byte: int) -> Array:
    """Where `byte` stands. There is a bit for the end of the text too."""
    packed = np.packbits(np.frombuffer(text, np.uint8) == byte, bitorder="little")
    words = np.zeros(len(text) // 64 + 1, "<u8")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def odd_so_far(bits: Array) -> Array:
    """Where an odd number of bits is set up to and including this one."""
    odd = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << np.uint64(shift)
    odd[1:] ^= np.bitwise_xor.accumulate(odd[:-1] >> LAST) * ~np.uint64(0)
    return odd


def following(bits: Array) -> Array:
    """The places just after the set ones."""
    moved = bits << ONE
    moved[1:] |= bits[:-1] >> LAST
    return moved


def places_of(bits: Array) -> Ints:
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(bool))


def count_before(bits: Array, places: Ints) -> Ints:
    in_word = np.bitwise_count(bits)
    words, below = places >> 6, (ONE << (places & 63).astype(np.uint64)) - ONE
    earlier = np.cumsum(in_word, dtype=np.intp) - in_word
    return np.asarray(earlier[words] + np.bitwise_count(bits[words] & below))
