"""JAX's settings, and what a cluster sets."""

import ast
import json
import os
import re
import socket
import tomllib
from pathlib import Path

import jax
import pytest

from bluffbox_common.compiling import DETERMINISTIC_GPU
from experiments.runs import devices
from tests.helpers import ROOT, SAMPLES, result

NODE = "127.0.0.3:7"  # what the name node1 resolves to


@pytest.mark.parametrize(
    "name, value",
    [
        ("jax_enable_x64", True),
        ("jax_threefry_partitionable", False),
        ("jax_default_prng_impl", "rbg"),
        ("jax_random_seed_offset", 1),
        ("jax_numpy_rank_promotion", "raise"),
    ],
)
@pytest.mark.slow
def test_jax_settings_change_no_result_and_are_given_back(bluffbox, monkeypatch, name, value):
    def play(place):
        for command, sample in ("boxes_evaluate", "evaluation"), ("dice_tournament", "tournament"):
            flags = f"--flagfile={SAMPLES / sample / 'config.flags'}"
            bluffbox(command, flags, "--noplot", f"--out={place}/{sample}")
        return result(f"{place}/evaluation"), Path(place, "tournament/games.jsonl").read_text()

    wanted, before = play("usual"), jax.config.values[name]
    monkeypatch.setenv(name.upper(), str(value))
    jax.config.update(name, value)
    try:
        assert play(".") == wanted and jax.config.values[name] == value
    finally:
        jax.config.update(name, before)
    assert json.loads(Path("tournament/provenance.json").read_text())["environment"][
        name.upper()
    ] == str(value)


@pytest.mark.parametrize(
    "asked, used", [(None, "highest"), ("highest", "highest"), ("high", "high")]
)
def test_a_users_method_multiplies_at_full_precision_unless_they_choose(
    bluffbox, monkeypatch, asked, used
):
    monkeypatch.syspath_prepend(Path.cwd())
    Path(f"bot_{asked}.py").write_text(
        "import jax, pathlib\n"
        "product, matrix = jax.jit(lambda x: x @ x), jax.ShapeDtypeStruct((2, 2), 'float32')\n"
        "def bot(turn):\n"
        "    if not (file := pathlib.Path('product.txt')).exists():\n"
        "        file.write_text(product.lower(matrix).as_text())\n"
        "    return turn.legal[0]\n"
    )
    jax.config.update("jax_default_matmul_precision", asked)
    try:
        flags = "--board=1x1", "--opponent=random", "--games=1", "--judged=0", "--noplot"
        bluffbox("boxes_evaluate", f"--player=bot_{asked}.bot", *flags, "--devices=1", "--out=a")
        assert jax.config.jax_default_matmul_precision == asked
    finally:
        jax.config.update("jax_default_matmul_precision", None)
    assert f"precision = [{used.upper()}, {used.upper()}]" in Path("product.txt").read_text()
    assert json.loads(Path("a/provenance.json").read_text())["matmul_precision"] == used


def test_the_manual_gives_the_options_that_make_a_gpu_repeat():
    manual = (ROOT / "docs" / "commands.md").read_text()
    (given,) = re.findall(r"compiler_options=(\{.*?\})", manual, re.DOTALL)
    assert ast.literal_eval(given) == dict(DETERMINISTIC_GPU)


def test_the_oldest_jax_allowed_can_restore_a_key_of_any_type():
    """`wrap_key_data` got its `dtype` in 0.10.1."""
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (oldest,) = (need.removeprefix("jax>=") for need in needs if need.startswith("jax>="))
    assert tuple(map(int, oldest.split("."))) >= (0, 10, 1)


@pytest.mark.parametrize(
    "coordinator, environment, bound, local",
    [
        ("127.0.0.1:7", {}, "127.0.0.1:7", None),
        ("node1:7", {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "2"}, NODE, None),
        ("node1:7", {"JAX_COORDINATOR_BIND_ADDRESS": "127.0.0.2:7"}, "127.0.0.2:7", None),
        (
            "node1:7",
            {
                "SLURM_STEP_NUM_TASKS": "2",
                "SLURM_STEP_NUM_NODES": "1",
                "SLURM_LOCALID": "1",
                "CUDA_VISIBLE_DEVICES": "0,1",
            },
            NODE,
            [1],
        ),
        (
            "node1:7",
            {
                "SLURM_STEP_NUM_TASKS": "2",
                "SLURM_STEP_NUM_NODES": "1",
                "SLURM_LOCALID": "1",
                "CUDA_VISIBLE_DEVICES": "1",
            },
            NODE,
            None,
        ),
    ],
)
def test_what_the_coordinator_is_told(
    bluffbox, monkeypatch, coordinator, environment, bound, local
):
    def initialize(*_, coordinator_bind_address, local_device_ids, **rest):
        raise LookupError(coordinator_bind_address, local_device_ids)  # Nothing is started.

    def look_up(host, *rest, **more):
        return real("127.0.0.3" if host == "node1" else host, *rest, **more)

    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(os, "environ", os.environ | environment)
    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.setattr(devices.jax.config, "update", lambda *_: None)
    with pytest.raises(LookupError) as told:
        bluffbox("dice_tournament", "--processes=2", f"--coordinator={coordinator}")
    assert told.value.args == (bound, local)
