"""`make promises`."""

import argparse
import contextlib
import gc
import logging
import sys
import time

from tests.promises.life import FIRST_SEED, STEPS, live, shorten


def parse_options():
    parser = argparse.ArgumentParser(prog="make promises", description="Check the promises on random clusters.")
    parser.add_argument("--steps", type=int, metavar="N", help=f"{STEPS} a seed (default: 100000, or one --seed)")
    parser.add_argument("--seed", type=int, metavar="S", help=f"the first seed (default: {FIRST_SEED})")
    parser.add_argument("--stories", type=int, default=1, metavar="N", help="failures to tell per check (default: 1)")
    parser.add_argument("--lines", type=int, default=45, metavar="N", help="of each story's end (default: 45)")
    options = parser.parse_args()
    if options.steps is None:
        options.steps = 100_000 if options.seed is None else STEPS
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    return options


def main(options):
    first = FIRST_SEED if options.seed is None else options.seed
    seeds, started = range(first, first - (-options.steps // STEPS)), time.process_time()
    failed, lives, steps, passes = {}, 0, 0, 0
    # Ctrl-C still gets the summary.
    with contextlib.suppress(KeyboardInterrupt):
        for outcome in map(live, seeds):
            lives, steps, passes = lives + 1, steps + len(outcome.steps), passes + outcome.passes
            if outcome.check:
                failed.setdefault(outcome.check, []).append(outcome.seed)
                told = len(failed[outcome.check]) <= options.stories
                report = f"{shorten(outcome).report(options.lines)}\n" if told else ""
                print(report or f"Seed {outcome.seed} breaks {outcome.check}", flush=True)
    for check, broken in failed.items():
        print(f"{len(broken)} broke {check}: {', '.join(map(str, broken[:20]))}")
    cost = f"{steps} steps, {passes} plans, {time.process_time() - started:.0f} s of CPU"
    print(f"{lives - sum(map(len, failed.values()))} of {lives} seeds passed: {cost}")
    return bool(failed) or lives < len(seeds)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    # The collector would otherwise go through every imported module again and again.
    gc.freeze()
    sys.exit(main(parse_options()))
