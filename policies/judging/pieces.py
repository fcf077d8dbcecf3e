"""A long text in overlapping pieces, for a reader that takes only so much at once."""


def pieces_of(text: str, size: int) -> list[str]:
    """Each has at most `size` bytes of UTF-8, which follow tokens more closely than characters do.

    A passage of up to a quarter of that size lies whole in some piece.
    """
    data = text.encode("utf-8", "replace")
    overlap = size // 4
    starts = range(0, max(1, len(data) - overlap), size - overlap)
    return [data[start : start + size].decode("utf-8", "ignore") for start in starts]
