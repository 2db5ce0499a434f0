"""FarmHash's Fingerprint64 in plain Python, for where the cityhash package is not installed."""

from __future__ import annotations

import struct

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED = 81
_BLOCK = struct.Struct("<8Q")


def fingerprint64(content: bytes | bytearray | memoryview) -> int:
    with memoryview(content) as data:
        return _hash_blocks(data) if len(data) > _BLOCK.size else _hash_short(bytes(data))


def _rotate(number: int, bits: int) -> int:
    number &= _MASK
    return (number >> bits | number << 64 - bits) & _MASK


def _shift_mix(number: int) -> int:
    number &= _MASK
    return number ^ number >> 47


def _hash_pair(first: int, second: int, factor: int) -> int:
    return _shift_mix((second ^ _shift_mix((first ^ second) * factor)) * factor) * factor & _MASK


def _hash_short(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size

    def word(start: int, width: int = 8) -> int:
        return int.from_bytes(data[start:][:width], "little")

    if size == 0:
        return _K2
    if size < 4:
        return _shift_mix((data[0] + (data[size // 2] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2 & _MASK
    if size < 8:
        return _hash_pair(size + (word(0, 4) << 3), word(-4), factor)
    if size <= 16:
        a, b = word(0) + _K2, word(-8)
        return _hash_pair(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    a, b, c = word(0) * (_K1 if size <= 32 else _K2), word(8), word(-8) * factor
    y = _rotate(a + b, 43) + _rotate(c, 30) + word(-16) * _K2
    z = _hash_pair(y, a + _rotate(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    e, f, g, h = word(16) * factor, word(24), (y + word(-32)) * factor, (z + word(-24)) * factor
    return _hash_pair(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


def _hash_blocks(data: memoryview) -> int:
    y = (_SEED * _K1 + 113) & _MASK
    x, z = _SEED * _K2 + int.from_bytes(data[:8], "little"), _shift_mix(y * _K2 + 113) * _K2 & _MASK
    whole, rest = divmod(len(data) - 1, _BLOCK.size)
    x, y, z, v0, v1, w0, w1 = _mix(data[: whole * _BLOCK.size], (x, y, z, 0, 0, 0, 0), _K1, 1)
    factor = _K1 + ((z & 0xFF) << 1)
    w0 += rest
    v0 += w0
    x, y, z, v0, v1, w0, w1 = _mix(data[-_BLOCK.size :], (x, y, z, v0, v1, w0 + v0, w1), factor, 9)
    return _hash_pair(_hash_pair(v0, w0, factor) + _shift_mix(y) * _K0 + z, _hash_pair(v1, w1, factor) + x, factor)


def _mix(blocks: memoryview, state: tuple[int, ...], factor: int, weight: int) -> tuple[int, ...]:
    """All the time goes here, so nothing is called, and numbers are cut to 64 bits only before they rotate.

    A number times `twice` is two copies of it side by side, whose shift to the right is a rotation.
    """
    x, y, z, v0, v1, w0, w1 = state
    mask, twice = _MASK, 2**64 + 1
    for s0, s1, s2, s3, s4, s5, s6, s7 in _BLOCK.iter_unpack(blocks):
        mixed = (((x + y + v0 + s1) & mask) * twice >> 37) * factor ^ w1 * weight
        y = ((((y + v1 + s6) & mask) * twice >> 42) * factor + v0 * weight + s5) & mask
        x = (((z + w0) & mask) * twice >> 33) * factor & mask
        z = mixed & mask
        first = v1 * factor + s0
        total = (first + s1 + s2) & mask
        v0 = total + s3
        v1 = (((z + w0 + first + s3) & mask) * twice >> 21) + (total * twice >> 44) + first & mask
        first = x + w1 + s4
        total = (first + s5 + s6) & mask
        w0 = total + s7
        w1 = (((y + s2 + first + s7) & mask) * twice >> 21) + (total * twice >> 44) + first & mask
    return x, y, z, v0, v1, w0, w1
