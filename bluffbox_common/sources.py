"""Records the inputs of a run: saved files, a user's modules, and the objects that they make.

Code that reads an input reports it here. The run stores the record, so that it can later tell
whether its inputs have changed.
"""

import ast
import contextlib
import contextvars
import dataclasses
import hashlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from bluffbox_common import trust
from bluffbox_common.contexts import temporarily_set


@dataclasses.dataclass
class RunInputs:
    """The inputs that a run has read.

    Attributes:
        files: Saved players and logs, and the modules that import paths name.
        modules: All of the user's modules that those depend on.
        objects: A digest of each object that a user's code made, by the text that named it.
    """

    files: set[Path] = dataclasses.field(default_factory=set)
    modules: set[Path] = dataclasses.field(default_factory=set)
    objects: dict[str, str] = dataclasses.field(default_factory=dict)


# One record for each active run, innermost last. Runs are nested inside a sweep.
_recording = contextvars.ContextVar[tuple[RunInputs, ...]]("recording", default=())


@contextlib.contextmanager
def recording() -> Iterator[RunInputs]:
    inputs = RunInputs()
    with temporarily_set(_recording, (*_recording.get(), inputs)):
        yield inputs


def not_recording() -> contextlib.AbstractContextManager[None]:
    """Inside this context, reads are not recorded. Use it for bluffbox's own files."""
    return temporarily_set(_recording, ())


def recorded_inputs() -> RunInputs:
    """Returns what the innermost run has read."""
    return (RunInputs(), *_recording.get())[-1]


def record_file(path: Path) -> None:
    for inputs in _recording.get():
        inputs.files.add(path.resolve())


def record_modules(names: Iterable[str]) -> None:
    if _recording.get():
        files = user_modules(names).values()
        for inputs in _recording.get():
            inputs.modules.update(files)


def record_object(name: str, digest: Callable[[], str]) -> None:
    for inputs in _recording.get():
        if name not in inputs.objects:
            inputs.objects[name] = digest()


def digest_of(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def user_modules(names: Iterable[str], lazy: bool = True) -> dict[str, Path]:
    """Returns the file of each user module that is in `names`, or that those modules import.

    The keys are module names, and indirect imports count. Installed modules are left out. This
    parses source code, and imports nothing. With `lazy`, an import inside a function or a condition
    counts too. A name may continue past its module, as in `module.Class`.
    """
    files: dict[str, Path] = {}
    pending = list(names)
    while pending:  # This ends, because each module's imports are added only once.
        for name, file in _user_files(pending.pop()):
            if name not in files:
                files[name] = file
                pending += _imports(name, file, lazy)
    return dict(sorted(files.items()))


def _user_files(name: str) -> Iterator[tuple[str, Path]]:
    """Yields the module and the packages above it, if they are the user's."""
    parts, places = name.split("."), None
    for depth, part in enumerate(parts, 1):
        module = ".".join(parts[:depth])
        if module in sys.modules:
            spec = getattr(sys.modules[module], "__spec__", None)
        elif places is None:
            spec = importlib.util.find_spec(part) if part else None
        else:
            spec = importlib.machinery.PathFinder.find_spec(part, places)
        if spec is None:
            return
        if spec.has_location and (file := Path(str(spec.origin)).resolve()).is_file():
            if trust.is_installed(file):
                return
            yield module, file
        places = list(spec.submodule_search_locations or ())


def _imports(module: str, file: Path, lazy: bool) -> Iterator[str]:
    """Yields what a module's source imports, by statement or by a name in `import_module`."""
    package = module.split(".")[: None if file.stem == "__init__" else -1]
    try:
        tree = ast.parse(file.read_bytes())
    # The file is a binary, or importing it will report the error.
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree) if lazy else tree.body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else []
            for alias in node.names:
                yield ".".join(filter(None, [*above, node.module, alias.name]))
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield from (str(arg.value) for arg in node.args[:1] if isinstance(arg, ast.Constant))
