"""Reads protocol buffers by field number, so that no schema or TensorFlow is needed."""

from collections.abc import Iterator

_VARINT, _DELIMITED = 0, 2
# The sizes of the other wire types.
_FIXED_BYTES = {1: 8, 5: 4}


class Message:
    """Raises `ValueError` for damaged data. An inner message is parsed when asked for."""

    def __init__(self, content: bytes | memoryview = b"") -> None:
        self._numbers: dict[int, list[int]] = {}
        self._chunks: dict[int, list[memoryview]] = {}
        data, at = memoryview(content), 0
        while at < len(data):
            tag, at = _varint(data, at)
            field, wire_type = divmod(tag, 8)
            if wire_type == _VARINT:
                number, at = _varint(data, at)
                self._numbers.setdefault(field, []).append(number)
                continue
            if wire_type == _DELIMITED:
                size, at = _varint(data, at)
            elif wire_type in _FIXED_BYTES:
                size = _FIXED_BYTES[wire_type]
            else:
                raise ValueError("it is not a protocol buffer")
            if not 0 <= size <= len(data) - at:
                raise ValueError("a field ends after the data")
            self._chunks.setdefault(field, []).append(data[at : at + size])
            at += size

    def number(self, field: int) -> int:
        return self._numbers.get(field, [0])[-1]

    def numbers(self, field: int) -> list[int]:
        packed = (x for chunk in self.chunks(field) for x in _varints(chunk))
        return [*self._numbers.get(field, ()), *packed]

    def chunks(self, field: int) -> list[memoryview]:
        return self._chunks.get(field, [])

    def text(self, field: int) -> str:
        return b"".join(self.chunks(field)[-1:]).decode()

    def message(self, field: int) -> "Message":
        return Message(*self.chunks(field)[-1:])

    def messages(self, field: int) -> list["Message"]:
        return [Message(chunk) for chunk in self.chunks(field)]

    def mapping(self, field: int) -> dict[str, "Message"]:
        """Return a map from text to messages."""
        return {entry.text(1): entry.message(2) for entry in self.messages(field)}


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    """Return a signed 64-bit number, and where it ends."""
    number = 0
    for count, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number - (number >> 63 << 64), start + count + 1
    raise ValueError("a number ends after the data")


def _varints(data: memoryview) -> Iterator[int]:
    at = 0
    while at < len(data):
        number, at = _varint(data, at)
        yield number
