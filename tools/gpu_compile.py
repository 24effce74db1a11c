"""`make gpu-compile`: compiles every hot program for an H100, on a machine that has no card.

It needs JAX's CUDA plugin. It shows what the programs would ask of a card, and nothing of their
speed. Names as arguments pick some of the programs, and `quick` picks all but the slowest.
"""

import math
import sys
from unittest import mock

import jax
import jax.numpy as jnp
from jax.experimental import topologies

from bluffbox_common import backend
from bluffbox_common.compiling import DETERMINISTIC_GPU
from bluffbox_common.pytrees import Tree
from experiments.output import terminal
from tools import hlo
from tools.gpu_programs import PROGRAMS, GpuResources, Program

# CI has no time for these.
SLOW_TO_COMPILE = "ni_policy", "ni_largest", "expert", "graph", "actor_critic"
H100 = """
gpu_device_info {
  threads_per_block_limit: 1024  threads_per_warp: 32  threads_per_core_limit: 2048
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000  l2_cache_size: 52428800  device_memory_size: 84929347584
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  cuda_compute_capability { major: 9 }
}
platform_name: "CUDA"  device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 7 }  runtime_version { major: 12 minor: 8 patch: 0 }
"""
COLUMNS = "Program", "Batch", "Launches", "Waiting loops", "Callbacks", "Peak MB"


def resource_usage(program: Program, card: jax.Device) -> GpuResources:
    """Compiles `program` for `card`."""
    on_card = jax.sharding.make_single_device_sharding(card)
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=on_card),
        jax.eval_shape(lambda *arguments: arguments, *program.arguments),
    )
    callbacks = str(jax.make_jaxpr(program.function)(*shapes)).count("pure_callback[")
    if callbacks:
        jax.clear_caches()  # What has been traced holds the real ones.
    with mock.patch.object(jax, "pure_callback", _callback_stub):
        built = jax.jit(program.function).lower(*shapes).compile(dict(DETERMINISTIC_GPU))
    memory, counts = built.memory_analysis(), hlo.count(built.as_text() or "")
    assert memory is not None
    peak = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    launches = math.ceil(counts.launches / program.steps)
    return GpuResources(launches, counts.dynamic_loops, callbacks, math.ceil(peak / 1e6))


def _callback_stub(
    function: object, result: Tree, *arguments: Tree, **options: object
) -> jax.Array:
    """JAX needs a card to lower a callback. This sum keeps the work that feeds one."""
    return jnp.asarray(sum(x.sum() for x in jax.tree.leaves(arguments)), result.dtype)


def excesses(needed: GpuResources, budget: GpuResources) -> list[str]:
    return [
        f"{name} is {used:,}, where the budget is {most:,}"
        for name, used, most in zip(GpuResources._fields, needed, budget, strict=True)
        if used > most
    ]


def main(names: list[str]) -> int:
    if names == ["quick"]:
        names = [name for name in PROGRAMS if name not in SLOW_TO_COMPILE]
    if unknown := set(names) - set(PROGRAMS):
        sys.exit(f"error: there is no program {min(unknown)}; they are {', '.join(PROGRAMS)}")
    card = topologies.get_topology_desc("", "cuda", topology="1x1x1", target_config=H100).devices[0]
    rows, faults = [], []
    for name in names or PROGRAMS:
        make, budget = PROGRAMS[name]
        print(f"Compiling {name}", file=sys.stderr)
        with backend.as_if_on_gpu():
            needed = resource_usage(program := make(), card)
        rows.append((name, *(f"{figure:,}" for figure in (program.batch, *needed))))
        faults += [f"FAILED: in {name}, {excess}" for excess in excesses(needed, budget)]
    terminal.show([terminal.Table("One step, as compiled for an H100", COLUMNS, rows), *faults])
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
