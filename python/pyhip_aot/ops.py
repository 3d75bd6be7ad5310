"""What load() gives. The wheel has a stub beside this, which lists the stock ops."""

from typing import TYPE_CHECKING, Any


class Ops:
    """A function for each op of the packages."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
