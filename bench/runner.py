"""A fair race: each contender in its own process, in alternating rounds, one at a time."""

import contextlib
import dataclasses
import io
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench import ROOT
from bench.checks import CHECKS
from bench.contenders import CONTENDERS, OURS, OURS_ALONE, Contender, UnsupportedError
from bench.workloads import Workload
from clusterx import _kernels

_SETTLE_SECONDS = 0.15  # for the last contender's idle threads to stop spinning
_OUT_OF_THE_RACE = 3  # a peer that takes this many times as long as another peer is stopped
_NO_THREAT = 2  # and one that takes this many times as long, and over a second, is timed once
_LEAST_PATIENCE = 3.0  # seconds


@dataclasses.dataclass
class Entry:
    """One contender's part in a race."""

    name: str
    times: list[float] = dataclasses.field(default_factory=list)
    peak_bytes: int | None = None
    counts: bool = False  # whether its answer agrees with ours
    note: str = ""

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    @property
    def is_peer(self) -> bool:
        return self.name not in (OURS, OURS_ALONE)


@dataclasses.dataclass
class Race:
    name: str
    shape: str
    target: float | None
    input_bytes: int
    entries: dict[str, Entry]

    @property
    def fastest_peer(self) -> Entry | None:
        peers = [entry for entry in self.entries.values() if entry.is_peer and entry.counts]
        return min(peers, key=lambda entry: entry.seconds, default=None)

    @property
    def ratio(self) -> float | None:
        peer = self.fastest_peer
        return None if peer is None else peer.seconds / self.entries[OURS].seconds

    @property
    def thread_scaling(self) -> float | None:
        alone = self.entries.get(OURS_ALONE)
        return alone.seconds / self.entries[OURS].seconds if alone and alone.counts else None


def environment(contender: Contender) -> dict[str, str]:
    """Free each BLAS to use the processor, or hold it to the level that clusterx is held to."""
    variables = dict(os.environ)
    variables.pop("OPENBLAS_CORETYPE", None)
    if contender.module != "faiss":
        variables.pop("OPENBLAS_L2_SIZE", None)
    if _kernels.level() == "avx512" and contender.module == "faiss":
        variables["OPENBLAS_CORETYPE"] = "SkylakeX"  # its OpenBLAS does not know new processors
    if _kernels.level() == "avx2":
        variables |= {
            "OPENBLAS_CORETYPE": "Haswell",
            "FAISS_OPT_LEVEL": "avx2",
            "FAISS_SIMD_LEVEL": "AVX2",
            "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        }
    return variables


class Lane:
    """The runner's end of one worker."""

    def __init__(self, contender: Contender, python: str, stack: contextlib.ExitStack) -> None:
        self.contender, self.entry, self.answers = contender, Entry(contender.name), []
        self._errors = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = stack.enter_context(
            subprocess.Popen(
                [python, "-m", "bench.worker"],
                cwd=ROOT,
                env=environment(contender),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                bufsize=0,
            )
        )
        self._replies = io.BufferedReader(self._process.stdout)
        stack.callback(self._process.kill)
        self.is_running, self.first_call = True, 0.0

    def ask(self, message: Any) -> Any:
        """The reply, or None with the reason noted if the contender gave up or died."""
        try:
            pickle.dump(message, self._process.stdin)
            reply = pickle.load(self._replies)
        except (EOFError, BrokenPipeError):
            self._errors.seek(0)
            last_words = self._errors.read().decode(errors="replace").strip().splitlines()[-1:]
            reply = UnsupportedError(f"failed: {''.join(last_words) or 'its process died'}")
        if isinstance(reply, UnsupportedError):
            self.is_running, self.entry.note = False, str(reply)
            self.entry.times.clear()
            return None
        return reply

    def warm_up(self, job: tuple[Any, ...], patience: float | None) -> None:
        """Load the contender, and make one untimed call that measures its memory."""
        self.ask(job)
        if not self.is_running:
            return
        timer = threading.Timer(patience or threading.TIMEOUT_MAX, self._process.kill)
        started = time.perf_counter()
        timer.start()
        try:
            self.entry.peak_bytes = self.ask("go")
        finally:
            timer.cancel()
        self.first_call = time.perf_counter() - started
        if not self.is_running and patience and self.first_call >= patience:
            self.entry.note = f"stopped after {patience:.1f} s: far behind another peer"

    def retire(self) -> None:
        self.is_running = False
        self._process.kill()

    def run_round(self, seed: int) -> None:
        time.sleep(_SETTLE_SECONDS)
        if reply := self.ask(seed):
            self.entry.times.append(reply[0])
            self.answers.append(reply[1])


def race(
    workload: Workload,
    n_rounds: int,
    scale: float,
    peers: list[str] | None,
    times_one_thread: bool,
    spare_python: str | None,
) -> Race:
    inputs = workload.make(scale)
    contenders = [
        contender
        for contender in CONTENDERS[workload.task].values()
        if (spare_python or contender.is_installed())
        and (times_one_thread or contender.name != OURS_ALONE)
        and (
            contender.module == "clusterx"
            or peers is None
            or contender.name.startswith(tuple(peers))
        )
    ]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        paths = {key: folder / f"{key}.npy" for key in inputs}
        for key, path in paths.items():
            np.save(path, inputs[key])
        lanes = []
        for contender in contenders:
            python = sys.executable if contender.is_installed() else spare_python
            lanes.append(lane := Lane(contender, python, stack))
            lane.warm_up(
                (workload.task, contender.name, paths, workload.settings), _patience(lanes)
            )
        for seed in range(n_rounds):
            for lane in lanes:
                if lane.is_running:
                    lane.run_round(seed)
            _retire_slow_peers(lanes)

    ours = next(lane for lane in lanes if lane.entry.name == OURS)
    if not ours.entry.times:
        raise ValueError(f"{workload.name}: clusterx {ours.entry.note}")
    for lane in lanes:
        if lane.entry.times:
            verdict = CHECKS[workload.task](inputs, ours.answers, lane.answers, lane.contender)
            lane.entry.counts, lane.entry.note = verdict
    X = inputs["X"]
    settings = "".join(f", {key} {value}" for key, value in workload.settings.items())
    return Race(
        workload.name,
        " x ".join(f"{length:,}" for length in X.shape) + f" {X.dtype}{settings}",
        workload.target if scale == 1 else None,
        sum(array.nbytes for array in inputs.values()),
        {lane.entry.name: lane.entry for lane in lanes},
    )


def _patience(lanes: list[Lane]) -> float | None:
    """How long the newest lane's first call may take."""
    times = [lane.first_call for lane in lanes[:-1] if lane.entry.is_peer and lane.is_running]
    return max(_OUT_OF_THE_RACE * min(times), _LEAST_PATIENCE) if times else None


def _retire_slow_peers(lanes: list[Lane]) -> None:
    peers = [lane for lane in lanes if lane.entry.is_peer and lane.entry.times]
    fastest = min((lane.entry.seconds for lane in peers), default=0)
    for lane in peers:
        if lane.entry.seconds > max(_NO_THREAT * fastest, 1):
            lane.retire()
