"""Makes docs/python.md from the docstrings. To write it: python -m tests.docs.reference"""

import inspect
import re
from importlib import import_module

import qad_core
from tests.docs import pages

PAGE = pages.ROOT / "docs/python.md"
INTRODUCTION = """# Python reference

The names that `qad_core` exports, and then the others that this manual imports. The page is made
from their docstrings by `python -m tests.docs.reference`.
"""


def public_names():
    found = {("qad_core", name) for name in qad_core.__all__}
    for page in pages.PAGES.keys() - {PAGE.name}:
        for module, names in re.findall(
            r"^from (qad_\S+) import ([\w, ]+)$", pages.text(page), re.M
        ):
            found |= {(module, name) for name in names.split(", ")}
    return sorted(found, key=lambda pair: (pair[0], pair[1].lower()))


def own_docstring(value):
    text = inspect.cleandoc(
        vars(value).get("__doc__") or "" if inspect.isclass(value) else value.__doc__ or ""
    )
    return "" if text.startswith(f"{value.__name__}(") else text  # as a dataclass makes up


def signature(value):
    """Names, and the defaults that are plain values."""
    parameters = []
    for parameter in inspect.signature(value).parameters.values():
        default = parameter.default
        plain = default is parameter.empty or isinstance(default, str | int | float | None)
        shown = parameter.replace(annotation=parameter.empty, default=default if plain else ...)
        parameters += [shown] * (parameter.name not in ("self", "cls"))
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def as_markdown(docstring):
    """Doctests and NumPy's lists of parameters keep their layout."""
    layout = re.search(r"^(>>>|\w+\n-{4,}$)", docstring, re.M)
    if not layout:
        return docstring
    return f"{docstring[: layout.start()]}```text\n{docstring[layout.start() :]}\n```"


def method_line(name, method):
    summary = " ".join(own_docstring(method).split("\n\n")[0].split())
    return f"- `{name}{signature(method)}`" + f": {summary}" * bool(summary)


def entry(module, name):
    value = getattr(import_module(module), name)
    if not callable(value):
        return [f"### `{name}`", "A table of names, to which you can [add your own](extending.md)."]
    error = inspect.isclass(value) and issubclass(value, Exception)
    call = "" if error else f"```text\n{name}{signature(value)}\n```"
    methods = [
        method_line(key, method)
        for key in (vars(value) if inspect.isclass(value) else ())
        if not key.startswith(("_", "set_"))
        and inspect.isroutine(method := getattr(value, key))
        and callable(method)
    ]
    return [f"### `{name}`", call, as_markdown(own_docstring(value)), "\n".join(methods)]


def reference():
    parts, last = [INTRODUCTION.strip()], None
    for module, name in public_names():
        parts += [f"## `{module}`"] * (module != last) + entry(module, name)
        last = module
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
