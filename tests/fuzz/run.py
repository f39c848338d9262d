"""Feeds damaged files to the readers and to the model loader, and lists what ends badly.

    python tests/fuzz/run.py TARGET SECONDS [--first CASE] [--keep FOLDER]

A case passes if it works, or is refused with a message that sparsom itself wrote. It depends only
on its target and its number. Run this under ``ulimit -v``, so that a greedy case fails at once.
"""

import argparse
import faulthandler
import shutil
import sys
import time
import traceback
import warnings
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import damaged_data
import damaged_models
import sparsom

TARGETS = [*damaged_data.SEEDS, "sniffing", "models"]
SLOW_SECONDS, HUNG_SECONDS = 5, 60
PACKAGE = Path(sparsom.__file__).parent
#: These put a file's name before the message of any error, so the cause is what counts.
RELAYS = ("errors_naming", "open_data")


def fault_in(error):
    """None for a clear refusal, or else the error's type and the last line of ours that it left."""
    frames = traceback.extract_tb(error.__traceback__)
    if frames[-1].name in RELAYS and error.__cause__:
        return fault_in(error.__cause__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(PACKAGE)]
    last = (ours or frames)[-1]
    is_deliberate = last is frames[-1] and last.line.startswith("raise")
    # scikit-learn checks the rows' width and names for us.
    is_deliberate |= Path(frames[-1].filename).match("sklearn/utils/validation.py")
    if is_deliberate and isinstance(error, ValueError | OSError | MemoryError):
        return None
    return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"


def faults_of(calls):
    """Each call is tried, whatever became of the one before."""
    for call in calls:
        start = time.process_time()
        try:
            call()
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a Rust panic is no Exception
            if fault := fault_in(error):
                yield fault, " ".join(str(error).split())[:200]
        if (spent := time.process_time() - start) > SLOW_SECONDS:
            yield "slow", f"{spent:.0f} s"


def fuzz(target, seconds, first=0, keep=None, most=None):
    """The number of cases, and how often each fault occurred."""
    damage = damaged_models.case if target == "models" else damaged_data.case
    faults, end = Counter(), None
    for number in count(first):
        if most is None:  # within a test run, it would end the other tests too
            faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            what, calls = damage(target, Random(f"{target} {number}"), Path(folder))
            for fault, message in faults_of(calls):
                faults[fault] += 1
                if faults[fault] == 1:
                    print(f"case {number} ({what}): {fault}: {message}", flush=True)
                    if keep:
                        shutil.copytree(folder, keep / f"{target}-{number}", dirs_exist_ok=True)
        faulthandler.cancel_dump_traceback_later()
        end = end or time.monotonic() + seconds  # the first case also makes the seeds
        if time.monotonic() >= end or number + 1 - first == most:
            return number + 1 - first, faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--keep", type=Path, help="a folder for the files of each new fault")
    faulthandler.enable()
    options = parser.parse_args()
    n_cases, faults = fuzz(**vars(options))
    print(f"{options.target}: {n_cases:,} cases, {faults.total():,} faults of {len(faults)} kinds")
    sys.exit(bool(faults))
