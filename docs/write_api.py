"""Writes `api.md` from the package's docstrings. Run it as `make api`."""

import inspect
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras_gnl as gnl

PAGE = Path(__file__).with_name("api.md")
HEADER = """\
# API reference

Every public name, after `import keras_gnl as gnl`. A name links to its source,
whose docstring explains the arguments; `help(gnl.Forecaster.fit)` prints it.
Members that come from Keras are left out, and those of layers. The members that
all models share are under `NetworkModel`. `make api` writes this page.
"""
RESULTS = (
    "keras_gnl.inference.distribution:Distribution",
    "keras_gnl.inference.stream:Stream",
    "keras_gnl.comparison:Comparison",
    "keras_gnl.likelihoods.laws:Law",
    "keras_gnl.models.reference:ReferenceModel",
)
"""Classes that users meet, though no module lists them."""


def public(module: Any) -> dict[str, Any]:
    """Returns a module's `__all__`, or else its own classes and functions."""
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__}
    return {
        name: thing
        for name, thing in vars(module).items()
        if getattr(thing, "__module__", "") == module.__name__
        and not name.startswith("_")
    }


def is_ours(thing: Any) -> bool:
    return getattr(thing, "__module__", "").startswith("keras_gnl")


def summary(thing: Any) -> str:
    """Returns the first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def arguments(thing: Any) -> str:
    """Returns the signature without annotations; none if it is inherited."""
    if inspect.isclass(thing) and not issubclass(thing, tuple):
        thing = thing.__init__
    if not is_ours(thing):
        return ""
    kept = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(kept)).replace("'", '"')


def members(kind: type, listed: list[Any]) -> Iterator[str]:
    """Yields the documented members that no other entry shows."""
    if kind in (*gnl.models.MODELS.values(), *public(gnl.layers).values()):
        return
    bases = [b for b in kind.__mro__[1:] if b in listed or not is_ours(b)]
    for name in dir(kind):
        if name.startswith("_") or any(hasattr(b, name) for b in bases):
            continue
        member = inspect.getattr_static(kind, name)
        if isinstance(member, property) and member.__doc__:
            yield f"  - `{name}`: {summary(member)}"
        elif inspect.isroutine(member) and getattr(kind, name).__doc__:
            method = getattr(kind, name)
            yield f"  - `{name}{arguments(method)}`: {summary(method)}"


def entry(name: str, thing: Any, listed: list[Any]) -> Iterator[str]:
    """Yields the lines of one class, function or constant."""
    if not callable(thing):
        value = f" = {thing!r}" if isinstance(thing, float) else ""
        yield f"- `{name}{value}`"
        return
    source = thing.__module__.replace(".", "/")
    source += "/__init__" * (PAGE.parents[1] / source).is_dir()
    signature = (text := arguments(thing)) and f" `{text}`"
    yield f"- [`{name}`](../{source}.py){signature}: {summary(thing)}"
    if inspect.isclass(thing):
        yield from members(thing, listed)


def sections() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yields each section's title, its summary and its names."""
    top = public(gnl)
    modules = {k: v for k, v in sorted(top.items()) if inspect.ismodule(v)}
    yield "gnl", summary(gnl), top
    for name, module in modules.items():
        yield f"gnl.{name}", summary(module), public(module)
    results = {p.split(":")[1]: pkgutil.resolve_name(p) for p in RESULTS}
    yield "Other classes", "What calls return, and a base class.", results


def page() -> str:
    """Returns the whole text."""
    found = list(sections())
    listed = [thing for *_, names in found for thing in names.values()]
    lines = [HEADER]
    for title, text, names in found:
        entries = [
            line
            for name, thing in sorted(names.items())
            if not inspect.ismodule(thing)
            for line in entry(name, thing, listed)
        ]
        if entries:
            lines += [f"## {title}\n", f"{text}\n", *entries, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
