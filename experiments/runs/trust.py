"""Limits the code that a stored run or a flagfile can make a command import."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bluffbox_common import conditions, formats, trust
from experiments.flags import flagfile
from experiments.flags.config import Config, split_commas


@contextlib.contextmanager
def limiting_imports(config: Config, folder: Path | None) -> Iterator[None]:
    """Applies --allow, and limits the imports of the settings stored in `folder`, if any."""
    with (
        trust.allowing(split_commas(config.allow)),
        reading([folder] if folder else [], config.given),
    ):
        yield


@contextlib.contextmanager
def reading(sources: Sequence[Path], typed: Mapping[str, object]) -> Iterator[None]:
    """Limits the imports of these flagfiles or run folders.

    An import path that the user wrote in one of the `typed` flags is allowed.
    """
    # Whoever sent a run also chose its folder's name, so that name must not allow an import.
    texts = (str(value) for flag, value in typed.items() if flag not in ("out", "run"))
    paths = re.findall(r"[\w.]+", " ".join(texts))
    with contextlib.ExitStack() as stack:
        for path in sources:
            stack.enter_context(trust.restricting_imports(path, paths))
            # An earlier release may have accepted an option that has no effect.
            flags = path / formats.CONFIG_FILE if path.is_dir() else path
            stack.enter_context(conditions.allowing_inactive(flagfile.options_in(flags)))
        yield
