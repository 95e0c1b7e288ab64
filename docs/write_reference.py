"""Write docs/reference.md and docs/settings.md from the code: `python docs/write_reference.py`."""

import dataclasses
import importlib
import inspect
import re
import runpy
from collections.abc import Iterator
from pathlib import Path

import openlm
from openlm.core import abilities, defaults
from openlm.core.anytime import Anytime
from openlm.core.problem import Problem
from openlm.kernels import named_features
from openlm.problems.nogoods import NogoodProblem
from openlm.search import SearchTask

_MODULES = (
    "openlm",
    "openlm.tasks",
    "openlm.search",
    "openlm.rollout",
    "openlm.beam",
    "openlm.operators",
)
_PARTS_OF_A_TASK = (
    openlm.Task,
    defaults.Batching,
    defaults.Rewards,
    defaults.Scoring,
    Problem,
    abilities.Teacher,
    abilities.Description,
    abilities.NumberedTries,
    abilities.FileFormat,
    abilities.FastRollout,
    abilities.Picture,
    abilities.Proof,
    abilities.BeamHints,
    SearchTask,
    NogoodProblem,
    Anytime,
)
_INTRODUCTION = """# Reference

This page lists [the public API](#the-public-api), [the members of a task](#the-members-of-a-task)
and [the features of a search](#the-features-of-a-search).
The settings have [a page of their own](settings.md).
`python docs/write_reference.py` writes both from the code,
and a test fails while either is out of date."""


def pages() -> dict[str, str]:
    parts = [_INTRODUCTION, *_public_api(), *_members_of_a_task(), *_features()]
    return {
        "reference.md": "\n\n".join(parts) + "\n",
        "settings.md": runpy.run_path(str(Path(__file__).with_name("settings_page.py")))["page"](),
    }


def _public_api() -> Iterator[str]:
    yield "## The public API"
    listed: list[object] = list(_PARTS_OF_A_TASK)
    for module in map(importlib.import_module, _MODULES):
        for name in module.__all__:
            thing = getattr(module, name)
            if thing in listed or not callable(thing):
                continue
            listed.append(thing)
            yield f"### {module.__name__}.{name}"
            if (
                inspect.isfunction(thing)
                or dataclasses.is_dataclass(thing)
                or "__init__" in vars(thing)
            ):
                yield f"`{name}{_arguments(thing)}`"
            if text := _as_markdown(_docstring(thing)):
                yield text
            if inspect.isclass(thing) and thing is not openlm.OpenLM:  # its members are Lightning's
                yield from _members(thing)


def _members_of_a_task() -> Iterator[str]:
    yield "## The members of a task"
    yield (
        "[Adding a task](tasks.md) is the guide. The first five classes make up `openlm.Task`, "
        "a task may inherit the next eight, and the last three make up `SearchTask`."
    )
    for kind in _PARTS_OF_A_TASK:
        yield f"### {kind.__name__}"
        yield _as_markdown(_docstring(kind))
        yield from _members(kind)


def _features() -> Iterator[str]:
    yield "## The features of a search"
    yield (
        "`task.features` lists them by name, and "
        "[you can add your own](extending.md#a-feature-of-a-search)."
    )
    rows = []
    for one in named_features.FEATURES.values():
        if one.module == named_features.__name__:
            is_for_nogoods = one.expression.reads <= set(named_features.NOGOOD_COUNTERS)
            search = "nogoods" if is_for_nogoods else "binary programs"
            rows.append([f"`{one.name}`", str(one.levels), search, one.summary])
    yield _table(["feature", "levels", "for", "meaning"], rows)
    yield "### What a move has"
    yield _as_markdown(_docstring(named_features.Move))


def _members(kind: type) -> Iterator[str]:
    """A list of those that the class itself defines and explains."""
    rows = []
    for name, member in vars(kind).items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if name.startswith("_") and name != "__call__":
            continue
        if inspect.isfunction(function) and function.__doc__:
            call = "" if isinstance(member, property) else _arguments(function)
            required = " (required)" if getattr(function, "__isabstractmethod__", False) else ""
            rows.append([f"`{name}{call}`{required}", function.__doc__])
    constants = r"((?:^    #.*\n)*)^    (\w+): ClassVar\[.*?\](?: = (.+?))?(?:  # (.*))?$"
    for above, name, value, beside in re.findall(constants, inspect.getsource(kind), re.MULTILINE):
        if comment := beside or above.replace("#", ""):
            rows.append([f"`{name}` (`{value}`)" if value else f"`{name}` (required)", comment])
    if rows:
        yield "\n".join(f"- {name}: {' '.join(text.split())}" for name, text in rows)


def _docstring(thing: object) -> str:
    text = inspect.cleandoc(thing.__doc__ or "")
    return (
        "" if text.startswith(f"{getattr(thing, '__name__', '')}(") else text
    )  # a dataclass's own


def _arguments(thing: object) -> str:
    """Without the types, whose printed form depends on the version of Python."""
    assert callable(thing)
    given = inspect.signature(thing).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in given if one.name not in ("self", "cls")]
    return re.sub(r"<[^<>]*>(?: at \w+>)?", "...", str(inspect.Signature(plain)))


def _as_markdown(docstring: str) -> str:
    text = re.sub(r"\n {8}", " ", docstring)
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(
        r"^Returns:\n +(.)",
        lambda found: f"It returns {found[1].lower()}",
        text,
        flags=re.MULTILINE,
    )
    return re.sub(r"^ {4}(\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
