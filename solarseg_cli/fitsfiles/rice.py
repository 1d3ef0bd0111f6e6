"""A decoder for Rice-compressed integer tiles (FITS standard 4.0, section 10.4.1).

Decoding is the largest part of reading an AIA set. Unlike the libraries' decoders, this one takes a whole image in
one call without the GIL, and writes scaled float32 straight to where it is needed.
"""

from typing import Any

import numpy as np
from numba import boolean, int64, uint64
from numba.extending import intrinsic

from solarseg_cli.jit import kernel

SPARE_BYTES = 8  # the stream is read eight bytes at a time, so this many must follow it
FRESH_BITS = 57  # of a 64-bit window that starts within a byte, at least this many are the stream's


@intrinsic
def _leading_zeros(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], context.get_constant(boolean, False))

    return int64(uint64), generate


@kernel
def _window(stream: np.ndarray, bit: int) -> np.uint64:
    """The stream from ``bit`` on, at the top of a word. Past its end the result is wrong, but safe."""
    at = uint64(min(bit >> 3, len(stream) - SPARE_BYTES))
    word = uint64(0)
    for byte in range(8):
        word = word << uint64(8) | uint64(stream[at + uint64(byte)])
    return word << uint64(bit & 7)


@kernel
def _top(word: np.uint64, bits: int) -> int:
    """The highest ``bits`` bits; 0 for none, which a single shift by 64 would not give."""
    return int64(word >> uint64(1) >> uint64(63 - bits))


@kernel
def _decode_tile(stream: np.ndarray, bit: int, end: int, width: int, block: int, values: np.ndarray) -> bool:
    """Fill ``values`` with running sums of ``width``-bit differences. False if the stream ends too soon."""
    code_bits, verbatim = (4, 14) if width == 16 else (5, 25)
    value = _top(_window(stream, bit), width)
    bit += width
    for start in range(0, len(values), block):
        split = _top(_window(stream, bit), code_bits) - 1
        bit += code_bits
        pixels = range(uint64(start), uint64(min(start + block, len(values))))
        if split < 0:
            for i in pixels:
                values[i] = value
        elif split >= verbatim:
            for i in pixels:
                folded = _top(_window(stream, bit), width)
                bit += width
                value += (folded >> 1) ^ -(folded & 1)
                values[i] = value
        else:
            # Reloading the window at a steady beat, before it runs out, keeps the branches predictable.
            beat = uint64(7 if split < 3 else 3 if split < 8 else 1)
            word, room = uint64(0), 0
            for i in pixels:
                if i & beat == 0:
                    word, room = _window(stream, bit), FRESH_BITS
                zeros, skipped = _leading_zeros(word), 0
                while zeros + 1 + split > room:
                    passed = min(zeros, room)
                    bit, skipped = bit + passed, skipped + passed
                    if bit > end:
                        return False
                    word, room = _window(stream, bit), FRESH_BITS
                    zeros = _leading_zeros(word)
                length = zeros + 1 + split
                # The top bits are the zeros, a 1 worth 2^split, and the low part.
                folded = int64(word >> uint64(64 - length)) + ((skipped + zeros - 1) << split)
                word <<= uint64(length)
                bit, room = bit + length, room - length
                value += (folded >> 1) ^ -(folded & 1)
                values[i] = value
        if bit > end:
            return False
    return True


@kernel
def decode(
    stream: np.ndarray,
    tiles: np.ndarray,
    tile_pixels: int,
    width: int,
    block: int,
    scale: float,
    zero: float,
    blank: int,
    out: np.ndarray,
) -> bool:
    """Decode tiles, given as rows of (length, offset) in bytes, one after another into the flat ``out``."""
    values = np.empty(tile_pixels, np.int32)
    spare = np.int32(32 - width)
    for tile in range(len(tiles)):
        part = out[tile * tile_pixels : (tile + 1) * tile_pixels]
        length, offset = tiles[tile, 0], tiles[tile, 1]
        if not _decode_tile(stream, 8 * offset, 8 * (offset + length), width, block, values[: len(part)]):
            return False
        for i in range(len(part)):
            stored = np.int32(np.int32(values[i] << spare) >> spare)  # the sums wrap round, as signed integers
            part[i] = np.float32(np.nan) if stored == blank else np.float32(stored * scale + zero)
    return True
