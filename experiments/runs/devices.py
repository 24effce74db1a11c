"""Starts JAX, and shards work over its devices and processes."""

import contextlib
import dataclasses
import functools
import os
import socket
from collections.abc import Hashable
from typing import TypeVar

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from bluffbox_common import backend, pytrees
from bluffbox_common.compiling import Function, XlaOptions, jit
from bluffbox_common.errors import InputError
from bluffbox_common.pytrees import Tree
from experiments.flags.config import MultiDeviceConfig

AXIS = "games"
MAX_AUTO_CPU_DEVICES = 16
_REPLICATED = PartitionSpec()  # Every device has a whole copy.
T = TypeVar("T")
S = TypeVar("S", bound=MultiDeviceConfig)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start(config: S, prefer_one: bool = False) -> S:
    """Starts the backend, and returns `config` with its number of devices filled in."""
    local_count = (config.devices or 0) // config.processes
    if config.processes == 1:
        local_count = max(local_count, min(cores(), MAX_AUTO_CPU_DEVICES))
    with contextlib.suppress(RuntimeError):  # A backend that has started keeps its devices.
        jax.config.update("jax_num_cpu_devices", local_count or 1)
    if config.processes > 1 and not jax.distributed.is_initialized():
        # A process that loads a cached collective can hang with one that compiles its own.
        jax.config.update("jax_enable_compilation_cache", False)
        # This service would intercept SIGTERM, which SLURM sends to stop a job.
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(
            config.coordinator,
            config.processes,
            config.process_id,
            cluster_detection_method="deactivate",
            local_device_ids=_local_devices(),
            coordinator_bind_address=_bind_address(config),
            heartbeat_timeout_seconds=30,
        )
    available = jax.device_count()
    requested = config.devices or (config.processes if prefer_one else available)
    if requested > available:
        raise InputError(
            f"--devices={requested}, but the number of {jax.default_backend()} devices that JAX "
            f"finds is {available}"
        )
    return dataclasses.replace(config, devices=requested)


def _bind_address(config: MultiDeviceConfig) -> str | None:
    """Returns the address at which process 0 listens. By default JAX listens on every interface."""
    if config.process_id:
        return None
    if override := os.environ.get("JAX_COORDINATOR_BIND_ADDRESS"):
        return override
    host, _, port = str(config.coordinator).rpartition(":")
    try:
        addresses = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError(f"--coordinator: cannot find the address of {host}: {error}") from None
    family, *_, (address, *_) = min(addresses, key=lambda entry: entry[0] != socket.AF_INET)
    return f"{address}:{port}" if family == socket.AF_INET else f"[{address}]:{port}"


def _local_devices() -> list[int] | None:
    """Returns one GPU for a SLURM task that shares its node's GPUs, or None to use them all."""
    tasks, nodes = (int(os.environ.get(f"SLURM_STEP_NUM_{name}", 0)) for name in ("TASKS", "NODES"))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    shared = tasks > nodes > 0 and len(visible) >= tasks / nodes
    return (
        [int(os.environ["SLURM_LOCALID"])]
        if shared and "JAX_LOCAL_DEVICE_IDS" not in os.environ
        else None
    )


def shard_games(
    play: Function, devices: int, xla_options: XlaOptions, *static: Hashable
) -> Function:
    """Compiles `play(*static, shared, key, indices)`, with the games sharded over the devices.

    Returns a function `f(shared, seed, indices)`, where `indices` [G] are the games' numbers and
    every device gets a copy of `shared`. Every process gets all the results, as NumPy arrays.
    """
    call = shard_games_with_state(_stateless, devices, xla_options, play, *static)
    return lambda shared, seed, indices: call(shared, seed, indices, None)[0]


def shard_games_with_state(
    play: Function, devices: int, xla_options: XlaOptions, *static: Hashable
) -> Function:
    """Like `shard_games`, for a `play` that takes a state last and returns `(results, state)`.

    The state stays on its devices and is updated in place, so a call does not copy it.
    """
    compiled = _compile_sharded(play, devices, xla_options, static)

    def call(shared: Tree, seed: int, indices: np.ndarray, state: Tree) -> tuple[Tree, Tree]:
        padded = np.pad(indices.astype(np.int32), (0, -len(indices) % devices), constant_values=-1)
        results, state = compiled(shared, np.uint32(seed), padded, state)
        if jax.process_count() > 1:
            from jax.experimental import multihost_utils

            results = multihost_utils.process_allgather(results, tiled=True)
        gathered = jax.tree.map(
            lambda x: np.reshape(np.asarray(x), (len(padded), *x.shape[2:])), results
        )
        return jax.tree.map(lambda x: x[: len(indices)], gathered), state

    return call


def _stateless(play: Function, *arguments: Tree) -> tuple[Tree, None]:
    return play(*arguments[:-1]), None


@functools.cache
def replicated(train: Function, devices: int, xla_options: XlaOptions) -> Function:
    """Compiles `train(state, *shared, axis)`, with the state replicated on every device."""
    work = functools.partial(train, axis=AXIS if devices > 1 else None)
    compiled = jit(_sharded(work, devices, _REPLICATED, _REPLICATED), tuning=xla_options, donate=0)
    if devices == 1 or jax.process_count() > 1:
        return compiled
    # Give the first state the same sharding as the results, to avoid a second compilation.
    everywhere = NamedSharding(_mesh(devices), _REPLICATED)
    return lambda state, *shared: compiled(jax.device_put(state, everywhere), *shared)


def unreplicate(tree: T) -> T:
    """Returns this process's copy of a replicated pytree, such as the result of `replicated`."""
    return jax.tree.map(lambda x: x.addressable_data(0) if isinstance(x, jax.Array) else x, tree)


def on_any_process(holds: bool) -> bool:
    """Returns whether `holds` is true on at least one process. Every process must call this."""
    if jax.process_count() == 1:
        return holds
    from jax.experimental import multihost_utils

    return bool(multihost_utils.process_allgather(np.int32(holds)).any())


def wait_for_all() -> None:
    on_any_process(True)


def broadcast_from_first(tree: T) -> T:
    """Broadcasts process 0's value to all processes, so only process 0 needs the run folder."""
    if jax.process_count() == 1:
        return tree
    from jax.experimental import multihost_utils

    # Send bytes, because JAX would truncate 64-bit counts to 32 bits.
    arrays = jax.tree.map(np.asarray, tree)
    sent = multihost_utils.broadcast_one_to_all(
        jax.tree.map(lambda x: x.ravel().view("u1"), arrays)
    )
    return jax.tree.map(lambda x, y: np.array(y, "u1").view(x.dtype).reshape(x.shape), arrays, sent)


@functools.cache
def _compile_sharded(
    play: Function, devices: int, xla_options: XlaOptions, static: tuple[Hashable, ...]
) -> Function:
    def play_shard(
        shared: Tree, seed: jax.Array, indices: jax.Array, state: Tree
    ) -> tuple[Tree, Tree]:
        if devices > 1:  # Round-robin, so that a batch that is mostly padding stays balanced.
            indices = indices.reshape(-1, devices)[:, lax.axis_index(AXIS)]
        results, state = play(*static, shared, jax.random.key(seed), indices, state)
        return jax.tree.map(lambda x: x[:, None], results), pytrees.strongly_typed(state)

    per_device = PartitionSpec(AXIS)
    specs = (
        (_REPLICATED, _REPLICATED, _REPLICATED, per_device),
        (PartitionSpec(None, AXIS), per_device),
    )
    return jit(_sharded(play_shard, devices, *specs), tuning=xla_options, donate=3)


def _sharded(work: Function, devices: int, in_specs: Tree, out_specs: Tree) -> Function:
    if devices == 1:
        return work
    return jax.shard_map(
        work, mesh=_mesh(devices), in_specs=in_specs, out_specs=out_specs, check_vma=False
    )


def _mesh(devices: int) -> Mesh:
    per_process = devices // jax.process_count()
    chosen = [jax.local_devices(n)[:per_process] for n in range(jax.process_count())]
    return Mesh(np.ravel(np.array(chosen)), (AXIS,))


MAX_GPU_FACTOR = 16  # The largest factor by which `scaled_for_gpu` scales a CPU's batch size.


def scaled_for_gpu(
    batch: int, length: int, given_length: int | None, max_batch: int
) -> tuple[int, int]:
    """Returns the default batch size and length of a run, which are larger on a GPU.

    `batch` and `length` are the CPU defaults. Both are multiplied by the same power of two, which
    keeps the batch size at most `max_batch`. If the user gave a length, `given_length`, it is kept.
    The factor is then at most `given_length // length`, or 1 if that is 0.
    """
    max_factor = min(
        MAX_GPU_FACTOR,
        max_batch // batch,
        MAX_GPU_FACTOR if given_length is None else given_length // length,
    )
    factor = 1 if backend.on_cpu() or not max_factor else 1 << max_factor.bit_length() - 1
    return factor * batch, given_length or factor * length
