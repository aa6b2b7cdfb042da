"""A bit for each byte of a text, 64 to a word: eight times less to go through than a mask."""

import numpy as np

from bordercase.base.arrays import Array, Ints

ONE, LAST = np.uint64(1), np.uint64(63)
# Bytes compared at a time, so that the mask stays in the processor's cache.
STRIP_BYTES = 1 << 18


def bits_of(text: bytes, byte: int) -> Array:
    """Where `byte` stands. There is a bit for the end of the text too."""
    data, words = np.frombuffer(text, np.uint8), np.zeros(len(text) // 64 + 1, "<u8")
    for start in range(0, len(data), STRIP_BYTES):
        packed = np.packbits(data[start : start + STRIP_BYTES] == byte, bitorder="little")
        words.view(np.uint8)[start // 8 :][: len(packed)] = packed
    return words


def count_where(text: bytes, compare: np.ufunc, byte: int) -> int:
    """The bytes that compare so with `byte`. Those beyond ASCII count as negative."""
    data = np.frombuffer(text, np.int8)
    strips = (data[start : start + STRIP_BYTES] for start in range(0, len(data), STRIP_BYTES))
    return sum(int(np.count_nonzero(compare(strip, byte))) for strip in strips)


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
    words = np.flatnonzero(bits != 0)
    left, places = bits[words], [words[:0]]
    while len(words):  # each round takes the lowest bit of every word that has one
        rest = left & (left - ONE)
        places.append(64 * words + np.bitwise_count((left ^ rest) - ONE))
        more = rest != 0
        words, left = words[more], rest[more]
    return np.sort(np.concatenate(places), kind="stable")


def count_before(bits: Array, places: Ints) -> Ints:
    in_word = np.bitwise_count(bits)
    words, below = places >> 6, (ONE << (places & 63).astype(np.uint64)) - ONE
    earlier = np.cumsum(in_word, dtype=np.intp) - in_word
    return np.asarray(earlier[words] + np.bitwise_count(bits[words] & below))
