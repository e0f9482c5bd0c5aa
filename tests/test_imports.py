"""Imports point one way, and heavy ones wait. This reads only the source."""

import ast
import functools
import graphlib
from pathlib import Path

import pytest

from keras_gnl.model_names import MODEL_CLASSES

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).parts)
    .removesuffix(".py")
    .removesuffix(".__init__"): path
    for path in ROOT.glob("keras_gnl/**/*.py")
}
# A part may import those on its own line and above. One that is not listed,
# such as `checks`, stands above them all.
ORDER = [
    "data",
    "graphs io",
    "cleaning switching_var",
    "layers plots",
    "uncertainty",
    "likelihoods",
    "losses optimizers regularizers",
    "callbacks metrics",
    "models",
    "inference",
    "diagnostics training",
    "forecaster serving",
    "comparison events report tuning",
    "cli",
    "__main__",
]
RANKS = {part: n for n, line in enumerate(ORDER) for part in line.split()}
ON_FIRST_USE = {
    "grpc",
    "keras_tuner",
    "matplotlib",
    "networkx",
    "plotly",
    "tensorflow",
    "tensorflow_probability",
    "tensorflow_serving",
}


def is_deferred(node):
    """Whether the imports in it wait for a call, or for a type checker."""
    if isinstance(node, ast.If):
        return ast.unparse(node.test).endswith("TYPE_CHECKING")
    return isinstance(node, ast.FunctionDef)


def named_in(node, deferred):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "Imports are absolute."
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif deferred or not is_deferred(node):
        for child in ast.iter_child_nodes(node):
            yield from named_in(child, deferred)


@functools.cache
def tree(module):
    return ast.parse(FILES[module].read_text("utf-8"))


def imported_by(module, deferred):
    yield from named_in(tree(module), deferred)
    if module == "keras_gnl.models":
        for place in MODEL_CLASSES.values():
            yield f"{module}.{place.split(':')[0]}"


def loaded_by(*names):
    """Returns the names that are imported with these, and their parents."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting.append(name.rpartition(".")[0])
            if name in FILES:
                waiting += imported_by(name, deferred=False)
    return found


def file_of(name):
    return name if name in FILES else name.rpartition(".")[0]


def rank(name):
    return RANKS.get(f"{name}.".split(".")[1], -1)


def test_imports_point_one_way():
    backwards = [
        f"{module} imports {name}"
        for module in FILES
        for name in imported_by(module, deferred=True)
        if name.startswith("keras_gnl.") and rank(name) > rank(module)
    ]
    assert not backwards


def test_no_files_import_each_other_in_a_circle():
    imports = {
        module: set(map(file_of, imported_by(module, deferred=True)))
        for module in FILES
    }
    assert "keras_gnl.likelihoods.laws" in imports["keras_gnl.likelihoods"]
    graphlib.TopologicalSorter(imports).prepare()  # Raises with the circle.


@pytest.mark.parametrize(
    "part, barred",
    [
        ("forecaster", ON_FIRST_USE),
        ("events", ON_FIRST_USE),
        ("tuning", ON_FIRST_USE - {"keras_tuner"}),
        ("io.reading", ON_FIRST_USE | {"keras"}),
        ("switching_var", ON_FIRST_USE | {"keras"}),
        ("cli.main", ON_FIRST_USE | {"keras", "numpy", "pandas"}),
    ],
)
def test_heavy_libraries_load_on_first_use(part, barred):
    assert not loaded_by(f"keras_gnl.{part}") & barred


def test_all_that_a_file_can_name_is_registered_with_the_forecaster():
    registering = {
        module
        for module, path in FILES.items()
        if "\n@register\n" in path.read_text("utf-8")
    }
    assert "keras_gnl.metrics" in registering
    assert not registering - loaded_by("keras_gnl.forecaster")
