"""How the site's reference treats docstrings."""

import logging
import re

import griffe

EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class FenceExamples(griffe.Extension):
    """Shows a docstring's examples as code, though they have no fence."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = EXAMPLE.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)


class TrustInheritedArguments(griffe.Extension):
    """The estimators' signatures are in scikit-learn, which is not read, so none can be checked."""

    def on_class_members(self, *, cls: griffe.Class, **_: object) -> None:
        if cls.docstring and cls.bases and "__init__" not in cls.members:
            options = cls.docstring.parser_options | {"warn_unknown_params": False}
            cls.docstring.parser_options = options


class FailTheBuild(logging.Handler):
    """`--strict` overlooks warnings about docstrings, such as of an argument that is gone."""

    def emit(self, record: logging.LogRecord) -> None:
        raise ValueError(record.getMessage())


logging.getLogger("mkdocs.plugins").addHandler(FailTheBuild(logging.WARNING))
