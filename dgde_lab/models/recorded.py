"""Modules that remember how they were built, so that a file can rebuild them without pickle."""

import inspect
from functools import wraps
from typing import Any

from torch import nn


class Recorded(nn.Module):
    """`settings` holds the constructor's arguments by name, defaults included."""

    settings: dict[str, Any]

    def __init__(self) -> None:
        super().__init__()
        self.settings = {}

    def __init_subclass__(cls) -> None:
        build = vars(cls).get("__init__")
        if build is None:
            return

        @wraps(build)
        def recording(self: Recorded, *arguments: Any, **options: Any) -> None:
            build(self, *arguments, **options)
            bound = inspect.signature(build).bind(self, *arguments, **options)
            bound.apply_defaults()
            self.settings = {}  # the outermost constructor ends last, and is the one that counts
            for name, value in list(bound.arguments.items())[1:]:
                is_many = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
                self.settings |= value if is_many else {name: value}

        cls.__init__ = recording  # type: ignore[method-assign]
