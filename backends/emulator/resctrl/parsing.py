"""Numbers and CPU sets as the kernel reads and prints them, which is not as Python does."""

import errno
import re
from collections.abc import Collection

from ..tree import os_error

SPACE = " \t\n\v\f\r"
_DIGITS = {8: "[0-7]+", 10: "[0-9]+", 16: "[0-9a-fA-F]+"}
_WORD_BITS = 32
_WORD = 2**_WORD_BITS


def parse_unsigned(text: str, base: int, bits: int) -> int:
    """Like `kstrtoul`. With base 0, a leading 0 means octal, and 0x means hex."""
    text = text.removeprefix("+")
    if not base:
        base = 16 if re.match("0[xX][0-9a-fA-F]", text) else 8 if text.startswith("0") else 10
    if base == 16:
        text = re.sub("^0[xX]", "", text)
    if not (digits := re.match(_DIGITS[base], text)):
        raise os_error(errno.EINVAL)
    value = int(digits[0], base)
    if value < 2**64 and text[digits.end() :] not in ("", "\n"):
        raise os_error(errno.EINVAL)
    if value >= 2**bits:
        raise os_error(errno.ERANGE)
    return value


def parse_int(text: str) -> int:
    """Like `kstrtoint` with base 0."""
    if text.startswith("-") and not text.startswith("-+"):
        return -parse_unsigned(text[1:], 0, 31)
    return parse_unsigned(text, 0, 31)


def parse_cpu_list(text: str, cpus: int) -> set[int]:
    """Such as `0-3,8`, `all`, `2-N`, or `0-15:2/4` for the first two of every four."""
    rest = text
    chosen: set[int] = set()

    def take(pattern: str) -> str:
        nonlocal rest
        found = re.match(pattern, rest)
        rest = rest[found.end() :] if found else rest
        return found[0] if found else ""

    def number(after: str = "") -> int:
        if take(after) != after or not (word := take("N|[0-9]+")):
            raise os_error(errno.EINVAL)
        if (value := cpus - 1 if word == "N" else int(word)) >= _WORD:
            raise os_error(errno.EOVERFLOW)
        return value

    def is_whole() -> bool:
        return rest[:1] in f",{SPACE}"

    while rest := rest.lstrip(f",{SPACE}"):
        if take("(?i)all"):
            first, last = 0, cpus - 1
        else:
            first = number()
            last = first if is_whole() else number("-")
        if is_whole():
            used = period = (last + 1) % _WORD
            rest = "" if rest.startswith("\n") else rest
        else:
            used, period = number(":"), number("/")
        if first > last or not period or used > period:
            raise os_error(errno.EINVAL)
        if last >= cpus:
            raise os_error(errno.ERANGE)
        chosen |= {cpu for cpu in range(first, last + 1) if (cpu - first) % period < used}
    return chosen


def parse_cpu_mask(text: str, cpus: int) -> set[int]:
    """Hex words of 32 bits, the highest first."""
    bits, words = 0, re.findall(f"[^,{SPACE}]+", text.partition("\n")[0])
    for index, word in enumerate(reversed(words)):
        if index * _WORD_BITS >= cpus or re.search(r"[0-9a-fA-F]{9}\Z", word):
            raise os_error(errno.EOVERFLOW)
        if not re.fullmatch(_DIGITS[16], word):
            raise os_error(errno.EINVAL)
        bits |= int(word, 16) << index * _WORD_BITS
    if bits >> cpus:
        raise os_error(errno.EOVERFLOW)
    return {cpu for cpu in range(cpus) if bits >> cpu & 1}


def format_cpu_mask(chosen: Collection[int], cpus: int) -> str:
    digits = f"{sum(1 << cpu for cpu in chosen):0{-(-cpus // 4)}x}"
    return re.sub(r"(?<=.)(?=(.{8})+$)", ",", digits)
