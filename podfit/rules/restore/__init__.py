"""Takes pods back to their templates' sizes, or to the size before a change, whether or not podfit is paused."""
