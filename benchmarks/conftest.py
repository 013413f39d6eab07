import collections
import os
import statistics
import subprocess
import sys
import time

import numpy as np
import pytest

import cases
from sinpe_fast._compute.machine.threads import limit
from sinpe_fast._compute.planning import costs, dispatch
from sinpe_fast._compute.running import kept
from support import fresh_dispatcher

# NumPy asks for huge pages by itself; torch does so only with this, read as it loads.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

_best = collections.defaultdict(dict)  # seconds, by group and label
_raced = {}  # the same, for the last pass of each race
_TURNS, _TURN_SECONDS = 101, 5e-4


def pytest_addoption(parser):
    parser.addoption("--passes", type=int, default=1, help="go through the suite this many times")
    parser.addoption("--smoke", action="store_true", help="check each benchmark, small and untimed")


def pytest_configure(config):
    if config.getoption("--smoke", False):
        config.option.benchmark_disable = True
        vars(cases).update(cases.SMOKE_SIZES)


@pytest.fixture(autouse=True)
def _each_pass(request):
    """A machine's speed drifts. Several passes give every contender a turn at its best."""


def pytest_generate_tests(metafunc):
    if (passes := metafunc.config.getoption("--passes", 1)) > 1:
        metafunc.parametrize("_each_pass", range(passes), indirect=True, ids="pass{}".format)


def pytest_collection_modifyitems(items):
    def turn(item):
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        return parameters.get("_each_pass", 0), str(parameters.get("shape", ""))

    items.sort(key=turn)  # rivals at one size run back to back


@pytest.fixture(autouse=True, scope="session")
def _built_in_rule():
    """Time the package as installed, whatever profile the user has tuned."""
    with dispatch.following(costs.BUILT_IN):
        yield


@pytest.fixture
def no_kept_rows(monkeypatch):
    monkeypatch.setattr(kept, "_MOST_BYTES", 0)
    with fresh_dispatcher():  # a repeat remembers how many rows may be kept
        yield


@pytest.fixture
def measure(benchmark, request):
    """Time a call in a group. With `exact`, record its largest error and require it to be sane.

    `exact` is float64, and may hold the result's last rows only. In a loop, a call on x finds its
    rows kept. Under the label "computed", it has to compute them each time.
    """

    def run(group, label, call, exact=None):
        benchmark.group, benchmark.name = group, label
        benchmark.extra_info["label"] = label
        if label == "computed":
            request.getfixturevalue("no_kept_rows")
        # Earlier benchmarks leave holes in the heap, which would spare a lucky contender its
        # page faults. These untouched blocks fill them.
        _plugs = [np.empty(32 << 20, np.uint8) for _ in range(64)]
        result = call()  # compiles, and starts thread pools
        if exact is not None:
            last_rows = np.asarray(result)[-len(exact) :].astype(np.float64)
            benchmark.extra_info["error"] = error = float(np.abs(last_rows - exact).max())
            assert error < 0.1, "this call computes something else"
        del result
        # Results are dropped at once, as they would be in a loop.
        benchmark(lambda: call() is None)
        if benchmark.stats:
            _best[group][label] = min(benchmark.stats.stats.min, _best[group].get(label, 1e9))

    return run


@pytest.fixture
def race(benchmark, request):
    """Time short calls in turns, so that a change in the machine's speed meets them all alike.

    Each gets the median of its turns. A turn is a short loop, or with `after`, one call that
    follows that other work.
    """

    def run(group, calls, after=None, turns=_TURNS):
        benchmark.group, times = group, {label: [] for label in calls}

        def take_turns(count):
            for label, call in calls.items():
                (after or call)()
                began = time.perf_counter()
                for _ in range(count):
                    call()
                times[label].append((time.perf_counter() - began) / count)

        for _ in range(4):  # this compiles, and lets us keep our rows
            take_turns(1)
        count = (
            1 if after else max(1, int(_TURN_SECONDS / max(each[-1] for each in times.values())))
        )
        rounds = 1 if request.config.getoption("--smoke", False) else turns
        benchmark.pedantic(take_turns, (count,), rounds=rounds)
        medians = {label: statistics.median(each[4:]) for label, each in times.items()}
        benchmark.extra_info["race"] = medians
        _raced[group] = medians

    return run


_CHILD = """
import time
{setup}
began = time.perf_counter()
{statement}
print(time.perf_counter() - began)
"""


@pytest.fixture
def measure_first(measure, benchmark, tmp_path):
    """Time a statement's first run, in a new process each round.

    A loop cannot stand in for that: even with no memory kept, it gets back the pages that it has
    just freed. The child times itself, because the rest of its life varies by more than this takes.
    """

    def run(group, label, setup, statement):
        command = [sys.executable, "-c", _CHILD.format(setup=setup, statement=statement)]
        seconds = []
        measure(
            group,
            label,
            lambda: seconds.append(float(subprocess.check_output(command, cwd=tmp_path))),
        )
        benchmark.extra_info["seconds"] = _best[group][label] = min(seconds)

    return run


@pytest.fixture
def forced_threads(threads):
    """Make the test's `threads` binding, where it is otherwise only a limit."""
    with dispatch.following(costs.always_threaded() if threads > 1 else costs.BUILT_IN):
        yield


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    result = yield
    names = ("auto", "cython", "numba", "numpy")
    tables = {group: times for group, times in _best.items() if {"auto", "naive NumPy"} <= {*times}}
    if tables:
        terminalreporter.section("speed-up over naive NumPy, at each backend's best setting")
        terminalreporter.line(f"{'':22}" + "".join(f"{name:>10}" for name in names))
    for group, times in sorted(tables.items(), key=lambda item: item[1]["naive NumPy"]):
        line = f"{group:22}"
        for name in names:
            own = [seconds for label, seconds in times.items() if label.startswith(name)]
            line += f"{times['naive NumPy'] / min(own):9.1f}x" if own else f"{'-':>10}"
        terminalreporter.line(line)
    if _raced:
        terminalreporter.section("short calls, timed in turns (median, in us)")
    for group, times in _raced.items():
        each = ", ".join(f"{label} {seconds * 1e6:.1f}" for label, seconds in times.items())
        terminalreporter.line(f"{group}: {each}")
    return result


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_machine_info(config, machine_info):
    from importlib import metadata

    import sinpe_fast as sp

    packages = ("numpy", "numba", "torch", "jax", "onnxruntime", "openvino", "mkl", "diffusers")
    installed = {dist.name.lower(): dist.version for dist in metadata.distributions()}
    machine_info["sinpe_fast"] = {
        "isa": sp.explain(512, 512).isa,
        "threads": limit()[0],
        "tunables": os.environ.get("GLIBC_TUNABLES", ""),
        "versions": {name: installed[name] for name in packages if name in installed},
    }
    machine_info.pop("node", None)
