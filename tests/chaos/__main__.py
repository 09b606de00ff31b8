"""`make chaos`."""

import argparse
import asyncio
import statistics
import sys
from collections import Counter
from pathlib import Path

from tests.chaos.evidence import load
from tests.chaos.rig import start_rig
from tests.chaos.seed import EVIDENCE_FOLDER, run_seed


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make chaos", description="Break what podfit runs on; check its promises.")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--seeds", type=int, default=6, metavar="N", help="how many seeds to run (default: 6)")
    which.add_argument("--seed", type=int, metavar="S", help="run only this seed")
    which.add_argument("--judge", nargs="+", type=Path, metavar="FILE", help="judge saved evidence, and run nothing")
    parser.add_argument("--keep", action="store_true", help=f"save evidence in {EVIDENCE_FOLDER} for passing seeds too")
    parser.add_argument("--first-seed", type=int, default=1, metavar="S", help="where --seeds starts (default: 1)")
    parser.add_argument("--rigs", type=int, default=1, metavar="N", help="seeds at a time, each on its own cluster")
    options = parser.parse_args()
    if min(options.seeds, options.rigs) < 1:
        parser.error("--seeds and --rigs must be at least 1")
    if missing := [str(path) for path in options.judge or () if not path.is_file()]:
        parser.error(f"--judge: there is no file {missing[0]}")
    return options


def judge_again(paths):
    failed = False
    for path in paths:
        evidence = load(path)
        problems = evidence.problems()
        print(f"{path}: FAILED\n{evidence.report(problems)}" if problems else f"{path}: ok")
        failed |= bool(problems)
    return failed


async def run(options):
    seeds = range(options.first_seed, options.first_seed + options.seeds) if options.seed is None else [options.seed]
    results, waiting = [], iter(seeds)

    async def work():
        async with start_rig() as rig:
            for seed in waiting:
                results.append(await run_seed(rig, seed, keep=options.keep))
                print(results[-1], flush=True)

    async with asyncio.TaskGroup() as group:
        for _ in range(min(options.rigs, len(seeds))):
            group.create_task(work())
    failed = sorted(result.schedule.seed for result in results if result.problems)
    hits = sum((result.hits for result in results), Counter())
    counts = sum((result.counts for result in results), Counter())
    print(f"{len(results) - len(failed)} of {len(results)} seeds passed" + (f"; failed: {failed}" if failed else ""))
    print(f"median seed: {statistics.median(result.seconds for result in results):.0f} s")
    print("pods: " + ", ".join(f"{count} {what}" for what, count in counts.items()))
    print("hit by faults: " + ", ".join(f"{kind} {count}" for kind, count in sorted(hits.items())))
    return bool(failed)


if __name__ == "__main__":
    arguments = parse_arguments()
    sys.exit(judge_again(arguments.judge) if arguments.judge else asyncio.run(run(arguments)))
