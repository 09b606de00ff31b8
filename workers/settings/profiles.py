"""Service profiles, plugins and recommenders."""

from workers.settings.base import Flags


class ProfileSettings(Flags):
    pass
