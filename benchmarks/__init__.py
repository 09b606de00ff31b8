"""Speed and cost on the sandbox's real servers, each against a baseline of the same run. Linux only."""
