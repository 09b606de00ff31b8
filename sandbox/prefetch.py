"""`python -m sandbox.prefetch [PROGRAM...]` fetches programs ahead of use and prints their paths."""

import asyncio
import sys

from podfit.errors import PodfitError
from podfit.local import programs


async def prefetch(names: list[str]) -> None:
    for name in names:
        for version in programs.KUBERNETES_VERSIONS if name.startswith("kube-") else (None,):
            print(await programs.find(name, version))


if __name__ == "__main__":
    try:
        asyncio.run(prefetch(sys.argv[1:] or list(programs.PACKAGES)))
    except PodfitError as error:
        sys.exit(str(error))
