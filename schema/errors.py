"""The errors of a conversion."""

from collections.abc import Iterable, Sequence
from typing import cast

_REPORT = ". This is a fault of the converter; please report it"


class ConverterError(Exception):
    """A conversion failed. The message names the file or node, the cause and the fix."""


class InvalidNode(ConverterError):
    """TensorFlow would reject this node too. `at_node` adds the node's name to the message."""


class Unsupported(ConverterError):
    """The node is valid, but builtins cannot express it. It may still become a Flex or custom operator."""


class UnknownRank(Unsupported):
    def __init__(self) -> None:
        super().__init__("the rank of a tensor is unknown; give the inputs a shape with --shape")


class UnknownSize(Unsupported):
    def __init__(self) -> None:
        super().__init__("a dimension must be known; give the inputs a fixed shape with --shape")


class TooLarge(Unsupported):
    """Raised before the memory is allocated."""

    def __init__(self, byte_count: int) -> None:
        super().__init__(f"computing it would take {byte_count / 2**30:.1f} GiB; give the inputs a smaller --shape")


class InternalError(ConverterError):
    """A bug of the converter, as opposed to a fault of the model or of the request."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem if problem.endswith(_REPORT) else problem + _REPORT)


def at_node(node: object, error: Exception) -> ConverterError:
    """Add the node's name to an error that has no location yet. An unforeseen error becomes an `InternalError`."""
    if type(error) in (ConverterError, InternalError):
        return cast(ConverterError, error)
    if isinstance(error, ConverterError):
        return ConverterError(f"{node}: {error}")
    return InternalError(f"{node}: internal error ({type(error).__name__}: {error})")


def name_nodes(names: Sequence[str], limit: int = 5) -> str:
    """Such as `nodes 'a', 'b' and 3 more`."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return f"node{'s' * (len(names) > 1)} {', '.join(map(repr, names[:limit]))}{more}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the known names that are near a mistyped one, or nothing."""
    import difflib

    names = list(known)
    near = [other for other in names if other.lower() == name.lower() or other.endswith("/" + name)][:3]
    near = near or difflib.get_close_matches(name, names)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
