"""Pure decisions: no I/O and no clock, so every process reaches the same answer."""
