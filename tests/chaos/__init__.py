"""Seeded runs that break everything around podfit, and then check its promises. See docs/architecture.md."""
