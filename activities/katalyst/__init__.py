"""The steps for what only Katalyst has: SPDs, nodes' lists of them, and recommendations."""
