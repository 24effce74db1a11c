"""Describes the software and hardware of a run, for provenance.json."""

import contextlib
import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from bluffbox_common import VERSION
from bluffbox_common.compiling import missing_options
from experiments.runs import compiling, devices

_PACKAGES = "jax", "jaxlib", "numpy", "optax", "equinox", "mctx"


def describe() -> dict[str, Any]:
    versions = {"python": platform.python_version(), "bluffbox": VERSION}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    # The commands fix the JAX settings that can change a result, but not XLA's flags.
    environment = {
        n: text for n, text in sorted(os.environ.items()) if n.startswith(("JAX_", "XLA_"))
    }
    return {
        "versions": versions,
        "commit": _commit(),
        "device": device(),
        "environment": environment,
        "matmul_precision": jax.config.values[compiling.PRECISION],
        "missing_compiler_options": missing_options(),
    }


def device() -> dict[str, Any]:
    processor = platform.processor()
    with contextlib.suppress(OSError):
        match = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
        processor = match[1] if match else processor
    return {
        "backend": jax.default_backend(),
        "kind": jax.devices()[0].device_kind,
        "processor": processor,
        "cores": devices.cores(),
        "processes": jax.process_count(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _commit() -> str | None:
    """Returns the commit of a checkout, marked if it has changes, or None for an installed copy."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            process = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=10)
            return process.stdout.strip() or None
    return None
