"""From a spec to a live `Problem`: its generated source, run as a real module."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.abc import SourceLoader
from pathlib import Path
from typing import Any

from pdec.api.specs import open_spec
from pdec.codegen import generate, typeset
from pdec.compiler import compile_spec
from pdec.errors import InputError
from pdec.language import parse_spec
from pdec.language.spec import Spec
from pdec.settings import Settings, resolve_settings

Problem = Any  # each generated module has a class of its own
SpecLike = str | os.PathLike[str]


def compile(
    spec: SpecLike,
    *,
    const: Mapping[str, object] | None = None,
    name: str = "spec",
    folder: str | os.PathLike[str] = ".",
) -> Problem:
    """Compile a spec, given as a path or as text of several lines, and return its `Problem`.

    `const` gives constants other values. Text is called `name` in messages, and its files are sought in `folder`.
    """
    return build(open_spec(spec, const, name, Path(folder)))


def as_problem(problem: Problem | SpecLike, const: Mapping[str, object] | None = None) -> Problem:
    """What `train` and `sample` accept: a problem, compiled here or imported, or a spec."""
    if isinstance(problem, str | os.PathLike):
        return compile(problem, const=const)
    if isinstance(problem, type) or not hasattr(problem, "manifest"):
        hint = "pass a spec's path, what pdec.compile returns, or `Problem()` from a generated module"
        raise InputError(f"expected a problem, not {type(problem).__name__}", hint=hint)
    if not const:
        return problem
    source = problem.manifest["source"]
    return compile(source["text"], const=const, name=Path(source["name"]).stem, folder=problem.folder)


def settings_for(problem: Problem, given: Mapping[str, Any]) -> Settings:
    return resolve_settings(problem.manifest.get("settings", {}), given)


def spec_of(problem: Problem, outputs: Sequence[str] = ()) -> Spec:
    source = problem.manifest["source"]
    return parse_spec(source["text"], source["name"], Path(problem.folder), outputs)


def build(spec: Spec, layout: Mapping[str, Any] | None = None) -> Problem:
    """Given an earlier problem's layout, the result fits that problem's weights."""
    program = compile_spec(spec, layout)
    folder = spec.folder.resolve()
    kind = _run_module(generate(program), folder / Path(spec.source.name).stem).Problem
    kind.typeset = lambda self: typeset(program)
    kind._repr_latex_ = lambda self: _aligned(self.typeset())
    problem = kind()
    problem.folder = folder
    return problem


def equations_of(problem: Problem) -> list[tuple[str, str]]:
    """Each term's name and LaTeX. A problem imported from its file has to be compiled again for them."""
    return (problem if hasattr(problem, "typeset") else build(spec_of(problem), problem.manifest["layout"])).typeset()


def _aligned(equations: Sequence[tuple[str, str]]) -> str:
    rows = (f"& {latex} && \\mathtt{{" + name.replace("_", "\\_") + "}" for name, latex in equations)
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"


class _MemoryLoader(SourceLoader):
    """Serves a module's source from memory, to the import system, to tracebacks and to `inspect`."""

    def __init__(self, source: str, path: str) -> None:
        self.source, self.path = source, path

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        return self.source.encode()


def _run_module(source: str, stem: Path) -> Any:
    digest = hashlib.sha256(source.encode() + os.fsencode(stem)).hexdigest()[:12]
    name = f"pdec_generated_{digest}"
    if name not in sys.modules:
        loader = _MemoryLoader(source, f"{stem}.{digest}.py")
        description = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
        assert description is not None
        module = sys.modules[name] = importlib.util.module_from_spec(description)  # dataclasses look it up there
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
