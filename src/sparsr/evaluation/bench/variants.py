"""A method with some of its parameters set, written `METHOD[:NAME=VALUE]...`."""

import re
from dataclasses import dataclass

from sparsr._core.errors import SparsrError
from sparsr.api import Options, check
from sparsr.evaluation.bench.references import ORIGINAL, REFERENCES
from sparsr.methods import METHOD_NAMES

_OPTIONS = ("model", "quality")


@dataclass(frozen=True)
class Variant:
    """One row of a table. A reference row has no `options`.

    >>> variant = Variant.parse("bicubic:quality=fast")
    >>> variant.options.method, variant.options.quality
    ('bicubic', 'fast')
    """

    name: str
    options: Options | None = None

    @classmethod
    def parse(cls, text: str) -> "Variant":
        """`model` and `quality` are as in `sparsr.upscale`; other names are the method's."""
        if text in (*REFERENCES, ORIGINAL):
            return cls(text)
        method, *pairs = re.split(r":(?=[\w-]+=)", text)
        if method not in METHOD_NAMES:
            raise SparsrError(
                f"{text!r} is not METHOD[:NAME=VALUE]... with one of {', '.join(METHOD_NAMES)}; "
                f"nor one of {', '.join(REFERENCES)}, {ORIGINAL}"
            )
        split = (pair.split("=", 1) for pair in pairs)
        parameters = {name.replace("-", "_"): value for name, value in split}
        chosen: dict = {name: parameters.pop(name) for name in _OPTIONS if name in parameters}
        options = Options(method=method, parameters=parameters, **chosen)
        check(options)
        return cls(text, options)
