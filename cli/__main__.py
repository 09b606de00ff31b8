"""The entry point."""

import gc
import sys


def main() -> None:
    # What the imports create lasts until exit, and searching it for garbage would take a fifth of the start.
    gc.disable()
    from cli.app import build_app, run

    app = build_app(*sys.argv[1:])
    gc.freeze()
    gc.enable()
    run(app)


if __name__ == "__main__":
    main()
