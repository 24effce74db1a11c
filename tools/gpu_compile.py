"""`make gpu-compile`: compiles every hot program for an H100, on a machine that has no GPU.

It needs JAX's CUDA plugin. It reports each program's kernel launches, dynamic loops, host callbacks
and peak memory, and fails if one exceeds its budget. It does not measure speed. The arguments name
the programs to compile. The argument `quick` selects all except those in `SLOW_TO_COMPILE`.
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

# CI skips these, to save time.
SLOW_TO_COMPILE = "ni_policy", "ni_largest", "expert", "graph", "actor_critic"
# The description of the target GPU that XLA needs in order to compile without one.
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
COLUMNS = "Program", "Batch", "Launches", "Dynamic loops", "Callbacks", "Peak MB"


def resource_usage(program: Program, gpu: jax.Device) -> GpuResources:
    """Compiles `program` for `gpu`, and measures the resources that it needs."""
    sharding = jax.sharding.make_single_device_sharding(gpu)
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
        jax.eval_shape(lambda *arguments: arguments, *program.arguments),
    )
    callbacks = str(jax.make_jaxpr(program.function)(*shapes)).count("pure_callback[")
    if callbacks:
        jax.clear_caches()  # The cached traces hold the real callbacks, not the stub.
    with mock.patch.object(jax, "pure_callback", _callback_stub):
        compiled = jax.jit(program.function).lower(*shapes).compile(dict(DETERMINISTIC_GPU))
    memory, counts = compiled.memory_analysis(), hlo.count(compiled.as_text() or "")
    assert memory is not None
    peak = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    launches = math.ceil(counts.launches / program.steps)
    return GpuResources(launches, counts.dynamic_loops, callbacks, math.ceil(peak / 1e6))


def _callback_stub(
    function: object, result: Tree, *arguments: Tree, **options: object
) -> jax.Array:
    """Replaces `jax.pure_callback`, which JAX cannot lower without a real GPU.

    It sums the arguments, so that XLA does not remove the code that computes them.
    """
    return jnp.asarray(sum(x.sum() for x in jax.tree.leaves(arguments)), result.dtype)


def excesses(usage: GpuResources, budget: GpuResources) -> list[str]:
    return [
        f"{name} is {used:,}, where the budget is {limit:,}"
        for name, used, limit in zip(GpuResources._fields, usage, budget, strict=True)
        if used > limit
    ]


def main(names: list[str]) -> int:
    if names == ["quick"]:
        names = [name for name in PROGRAMS if name not in SLOW_TO_COMPILE]
    if unknown := set(names) - set(PROGRAMS):
        sys.exit(f"error: unknown program {min(unknown)}; choose from {', '.join(PROGRAMS)}")
    gpu = topologies.get_topology_desc("", "cuda", topology="1x1x1", target_config=H100).devices[0]
    rows, failures = [], []
    for name in names or PROGRAMS:
        make_program, budget = PROGRAMS[name]
        print(f"Compiling {name}", file=sys.stderr)
        with backend.as_if_on_gpu():
            usage = resource_usage(program := make_program(), gpu)
        rows.append((name, *(f"{figure:,}" for figure in (program.batch, *usage))))
        failures += [f"FAILED: in {name}, {excess}" for excess in excesses(usage, budget)]
    terminal.show([terminal.Table("One step, as compiled for an H100", COLUMNS, rows), *failures])
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
