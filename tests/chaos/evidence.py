"""All that a seed is judged from. It can be saved, and judged again without a cluster."""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path

from sandbox.audit import Request
from tests.chaos import outcome, safety, story
from tests.chaos.diary import Diary
from tests.chaos.history import Change
from tests.chaos.schedule import Schedule


@dataclass
class Evidence:
    schedule: Schedule
    diary: Diary
    began: float
    pod_changes: list[Change]
    vpa_changes: list[Change]
    writes: list[Request]
    """podfit's, from the audit log."""
    end: outcome.End
    mishaps: list[str]
    """What went wrong with the processes, the workflows or the story."""
    logs: dict[str, str]

    def problems(self):
        found = [*self.mishaps, *safety.breaches(self.pod_changes, self.writes, self.diary)]
        if not any(name in self.diary.targets for name, _ in self.diary.listings):
            found.append("podfit's lists of pods were not recognised, so nothing tells what was in flight")
        try:
            outcome.has_settled(self.end, self.pod_changes, self.diary)
        except AssertionError as failure:
            found.append(f"it has not settled: {failure}")
        return found

    def report(self, problems):
        """With the stories of the workloads that the problems name, or else of all."""
        text, diary = "\n".join(problems), self.diary
        named = [role for role in diary.roles if re.search(rf"(?<![\w-]){role.name}\b", text)] or diary.roles
        sections = {
            "problems": text,
            "schedule": self.schedule,
            "interruptions": story.interruptions(diary, self.began),
            **{
                each.name: story.story_of(each, self.pod_changes, self.vpa_changes, diary, self.began) for each in named
            },
            **{f"log of the {name}": story.excerpt(log) for name, log in self.logs.items()},
        }
        return "\n".join(f"--- {title}\n{text}" for title, text in sections.items())

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"seed-{self.schedule.seed}-{self.began:.0f}.pickle"
        path.write_bytes(pickle.dumps(self))
        return path


def load(path):
    return pickle.loads(Path(path).read_bytes())
