"""The training loop for every `Learner` of both games, with its checks and its learning curve."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bluffbox_common import pytrees, streams
from bluffbox_common.compiling import jit
from bluffbox_common.errors import InputError
from bluffbox_common.learner import BaseLearner, LearnerSetup, Metrics
from bluffbox_common.pytree_base import with_fields
from bluffbox_common.pytrees import Tree
from experiments.runs import compiling, devices, tensorboard
from experiments.runs.chunks import Plan, evaluation_steps, run_chunks
from experiments.runs.folder import Run

RESERVED_METRICS = "moves", "games", "win_rate", "exploitability", "optimal_move_rate"
LoopState = dict[str, Any]  # the learner's state, the sums of its metrics, and the curve so far


class Evaluator(NamedTuple):
    """How a game evaluates a learner at each point of the learning curve.

    Attributes:
        names: The names of the evaluation metrics.
        measure: Returns those metrics, given the learner's state.
        check: Raises an error if the state shows a fault that is not the learner's, such as an
            opponent's illegal move.
    """

    names: Sequence[str]
    measure: Callable[[Tree], Mapping[str, float]]
    check: Callable[[Tree], None] = lambda state: None


@dataclasses.dataclass
class Training:
    """A learner's compiled training loop, which `learn` runs.

    The constructor traces the learner, and raises an InputError if the learner cannot be run.

    Attributes:
        setup: The learner and its environment.
        seed: The run's seed.
        devices: The run's number of devices. A learner that does not shard its games uses one.
        user_code: The user's code, other than the learner, that could make compilation fail.
        init_options: Further arguments for the learner's `init`.
        adapt: Turns the state that `init` returns into the state to start from.
    """

    setup: LearnerSetup
    seed: int
    devices: int = 1
    user_code: Sequence[str] = ()
    init_options: Mapping[str, Tree] = dataclasses.field(default_factory=dict)
    adapt: Callable[[Tree], Tree] | None = None

    def __post_init__(self) -> None:
        self.devices = self.devices if self.setup.learner.shards_games else 1
        self.moves_per_step = int(self.setup.learner.moves_per_step)
        self.steps = -(-self.setup.total_moves // self.moves_per_step)
        self._title = f"the learner {self.setup.name}"
        if self.steps >= 2**31:
            raise InputError(
                f"{self._title} would need {self.steps:,} steps, and the limit is 2^31 - 1; train "
                "for less time, or play more moves in each step"
            )
        with self._user_code_errors():
            self._learner_and_env = self.setup.learner, self.setup.env
            key = jax.eval_shape(jax.random.key, 0)
            state = jax.eval_shape(_init, *self._learner_and_env, np.uint32(0), self.init_options)
            returned = jax.eval_shape(_step, *self._learner_and_env, state, key)
        self.metrics = self._checked(state, returned)

    def init_learner(self) -> Tree:
        with self._user_code_errors():
            state = _init(*self._learner_and_env, np.uint32(self.seed), self.init_options)
        state = self.adapt(state) if self.adapt else state
        # The loop donates these buffers, so they must not alias each other or the environment's.
        return jax.tree.map(jnp.copy, state)

    def init_loop_state(self) -> LoopState:
        return {"learner": self.init_learner(), "sums": self.zero_sums()}

    def advance(self, loop_state: LoopState, start: int, stop: int) -> LoopState:
        """Runs steps `start` to `stop`. It takes and returns a dict of `learner` and `sums`."""
        train = devices.replicated(_train, self.devices, self.setup.learner.compiler_options)
        with self._user_code_errors():
            return train(loop_state, *self._learner_and_env, np.uint32(self.seed), start, stop)

    def zero_sums(self) -> dict[str, np.ndarray]:
        return {name: np.zeros((), np.float32) for name in self.metrics}

    def refuse_nan(self, loop_state: LoopState, initially_nan: set[str], step: int) -> None:
        """Raises an InputError if a metric is not finite, or if a state array has a NaN.

        The arrays named in `initially_nan` may hold NaNs.
        """
        local = devices.unreplicate(loop_state)
        non_finite = [name for name, total in local["sums"].items() if not np.isfinite(total)]
        if non_finite := non_finite or sorted(_with_nan(local["learner"]) - initially_nan):
            suspects = " or ".join(self.user_code)
            advice = f"check {suspects}" if suspects else "a lower learning rate may help"
            raise InputError(
                f"{self._title} diverged: by step {step:,} it returned NaN or infinity in "
                f"{non_finite[0]}; {advice}"
            )

    def _user_code_errors(self) -> Any:
        return compiling.user_code_errors([*self.setup.user_code, *self.user_code])

    def _checked(self, state: Tree, returned: object) -> list[str]:
        """Checks the state and metrics that a step returns, and returns the metrics' names."""
        subject = f"the method step of {self._title}"
        if not (
            isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], dict)
        ):
            raise InputError(f"{subject} must return its state and a dict of metrics")
        before, after = (pytrees.named_leaves(tree, "state.") for tree in (state, returned[0]))
        if len({jax.tree.structure(tree) for tree in (state, returned[0])}) > 1:
            changed = (
                ", ".join(sorted(before.keys() ^ after.keys())[:3])
                or "the types of its containers differ"
            )
            raise InputError(f"{subject} changes the structure of its state: {changed}")
        for name, old in before.items():
            if (old.shape, old.dtype) != ((new := after[name]).shape, new.dtype):
                change = f"{old.dtype}{list(old.shape)} to {new.dtype}{list(new.shape)}"
                raise InputError(
                    f"{subject} changes the shape of {name.rstrip('.')}, from {change}"
                )
        for name, metric in returned[1].items():
            if not isinstance(name, str) or getattr(metric, "shape", None) != ():
                raise InputError(
                    f"{subject} must return each metric as a scalar, but {name!r} is not"
                )
            if name in RESERVED_METRICS or name.startswith("win_rate_against_"):
                raise InputError(
                    f"{subject} returns a metric named {name}, which is reserved; rename it"
                )
        return sorted(returned[1])


class CurveLayout(NamedTuple):
    """The x-axis and the points of a run's learning curve.

    Attributes:
        unit: What the x-axis counts, such as games or moves.
        per_move: The number of those units in one move.
        points: The maximum number of points.
        tensorboard: Whether to also write the points for TensorBoard.
        moves_per_chunk: The moves in one chunk. A stop or a checkpoint waits for the chunk to end.
        max_x: The last value on the x-axis, if the last step is cut short.
    """

    unit: str
    per_move: float
    points: int
    tensorboard: bool
    moves_per_chunk: int
    max_x: int | None = None


def learn(
    run: Run, training: Training, evaluator: Evaluator, layout: CurveLayout
) -> tuple[Tree, LoopState]:
    """Trains to the end. Returns the learner's state, and its curve as a list for each column."""
    marks, per_step = evaluation_steps(training.steps, layout.points), training.moves_per_step
    x_values = [max(round(mark * per_step * layout.per_move), 1) for mark in marks]
    x_values = [min(count, layout.max_x or count) for count in x_values]
    names, initial_state = [*evaluator.names, *training.metrics], training.init_learner()
    # A learner may use NaN for entries that it has not visited yet.
    initially_nan = _with_nan(initial_state)

    def advance(loop_state: LoopState, start: int, stop: int) -> LoopState:
        learned = training.advance({n: loop_state[n] for n in ("learner", "sums")}, start, stop)
        training.refuse_nan(learned, initially_nan, stop)
        evaluator.check(devices.unreplicate(learned["learner"]))
        return loop_state | learned

    def store(state: Tree, is_first: bool, is_last: bool) -> None:
        if run.folder is not None:
            with compiling.user_code_errors(
                f"the agent of {name}" for name in training.setup.user_code
            ):
                training.setup.store(run.folder, state, is_first, is_last)

    def measure(loop_state: LoopState, done: int) -> LoopState:
        point = marks.index(done)
        state, sums = devices.unreplicate((loop_state["learner"], loop_state["sums"]))
        steps = 1 if training.setup.learner.smooths_metrics else done - [0, *marks][point]
        metrics = {name: float(total) / steps for name, total in sums.items()}
        metrics |= evaluator.measure(state)
        store(state, is_first=point == 0, is_last=False)
        for name in names:
            loop_state["curve"][name][point] = metrics[name]
        write(x_values[: point + 1], loop_state["curve"])
        return loop_state | {"sums": training.zero_sums()}

    curve = {name: np.full(len(marks), np.nan) for name in names}
    chunk, units = max(layout.moves_per_chunk // per_step, 1), round(per_step * layout.per_move)
    plan = Plan(layout.unit, training.steps, chunk, max(units, 1), marks)
    with tensorboard.writing(run, layout.tensorboard) as write:
        start = {"learner": initial_state, "sums": training.zero_sums(), "curve": curve}
        end = run_chunks(run, plan, start, advance, measure)
        write(x_values, end["curve"])  # A resumed run may have had nothing left to do.
    store(state := devices.unreplicate(end["learner"]), is_first=False, is_last=True)
    columns = {
        name: [None if np.isnan(x) else x for x in end["curve"][name].tolist()] for name in names
    }
    return state, {layout.unit: x_values, **columns}


def _keys(seed: ArrayLike) -> Array:
    """Returns two random keys: one for `init`, and one for the steps."""
    return jax.random.split(jax.random.key(seed))


@jit
def _init(
    learner: BaseLearner[Any, Any], env: Any, seed: ArrayLike, options: Mapping[str, Tree]
) -> Tree:
    state = jax.tree.map(jnp.asarray, learner.init(env, _keys(seed)[0], **options))
    # A checkpoint restores a Python number as a strongly typed array, so start with that type.
    return pytrees.strongly_typed(state)


@jit(static="axis")
def _step(
    learner: BaseLearner[Any, Any], env: Any, state: Tree, key: Array, axis: str | None = None
) -> tuple[Tree, Metrics]:
    with_axis = with_fields(learner, axis=axis) if axis else learner
    return with_axis.step(env, state, key)


def _train(
    loop_state: LoopState,
    learner: BaseLearner[Any, Any],
    env: Any,
    seed: ArrayLike,
    *span: int,
    axis: str | None,
) -> LoopState:
    def one_step(number: Array, loop_state: LoopState) -> LoopState:
        key = streams.fold_in(_keys(seed)[1], number)
        options = {"axis": axis} if axis else {}
        state, metrics = _step(learner, env, loop_state["learner"], key, **options)
        sums = {
            name: (0 if learner.smooths_metrics else total) + jnp.float32(metrics[name])
            for name, total in loop_state["sums"].items()
        }
        return {"learner": state, "sums": sums}

    return lax.fori_loop(span[0], span[1], one_step, loop_state)


def _with_nan(state: Tree) -> set[str]:
    """Returns the names of the arrays that hold a NaN."""
    leaves = pytrees.named_leaves(state, "state.").items()
    floats = {name: leaf for name, leaf in leaves if jnp.issubdtype(leaf.dtype, jnp.floating)}
    return {name for name, leaf in floats.items() if np.isnan(np.asarray(leaf)).any()}
