import gc
import os
import re
import runpy
import sys
from pathlib import Path

import jax
import pytest
from hypothesis import settings

from experiments import cli
from experiments.runs import compiling
from tests.helpers import ROOT

# The tests spend most of their time compiling, and run each program briefly. The variables are for
# the processes that they start.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
os.environ["XLA_FLAGS"] = (
    f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_parallel_codegen_split_count=1"
)
if jax.__version_info__ < (0, 11):  # This code generator compiles in a third of the time.
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"
# The workers share compiled code, and so do later runs. An entry is keyed by its whole program.
for name, value in {
    "jax_compilation_cache_dir": str(Path(__file__).parents[1] / ".pytest_cache" / "xla"),
    "jax_persistent_cache_min_compile_time_secs": 0,
}.items():
    os.environ[name.upper()] = str(value)
    jax.config.update(name, value)
jax.config.update("jax_traceback_in_locations_limit", 0)
jax.config.update("jax_num_cpu_devices", 3)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # As the commands do: tracing makes many objects that last.


def pytest_runtest_setup(item):
    jax.config.update("jax_disable_most_optimizations", not item.get_closest_marker("optimised"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's cache."""
    os.environ["BLUFFBOX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    compiling.configure()
    jax.devices()  # Once the backend has started, no test can change the number of devices.


@pytest.fixture(scope="module", autouse=True)
def unloaded_programs():
    """Each file starts with nothing loaded, which bounds memory and makes the order not matter."""
    yield
    jax.clear_caches()
    gc.collect()


@pytest.fixture
def compilations():
    """Lists a name for each compilation while the test runs."""
    names, active = [], [True]

    def listen(event, seconds, **details):
        if active and event.endswith("backend_compile_duration"):
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    active.clear()


@pytest.fixture
def bluffbox(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")

    def run(*arguments, typed=None, fails=False):
        if typed is not None:
            answers = iter(typed) if not callable(typed) else None

            def answer(prompt):
                print(prompt, end="")
                text = typed(prompt) if answers is None else next(answers, None)
                if text is None:
                    raise EOFError
                return text

            monkeypatch.setattr("builtins.input", answer)
        capsys.readouterr()
        status = cli.launch([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return run


@pytest.fixture
def several():
    """Gives the flag for that many devices, or for all the GPUs if they are fewer."""
    return lambda count: f"--devices={min(jax.device_count(), count)}"


@pytest.fixture
def example(monkeypatch, capsys):
    """Runs an example, matches all that it prints, and returns the numbers in the groups."""

    def run(name, pattern, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        printed = capsys.readouterr().out
        found = re.fullmatch(pattern, printed.rstrip())
        assert found, printed
        return [float(number) for number in found.groups()]

    return run
