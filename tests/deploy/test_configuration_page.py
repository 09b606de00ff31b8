"""docs/configuration.md lists every flag. Run this file as a module to write the list anew."""

from pathlib import Path

from cli.scan.settings import ScanSettings
from cli.shared.flags import default_of, flag_of
from cli.shared.options import PriceSettings
from workers.runtime.settings import Settings
from workers.runtime.settings.recommender import MethodSettings, RecommenderSettings
from workers.runtime.settings.webhook import WebhookSettings

PAGE = Path(__file__).parents[2] / "docs/configuration.md"
REGENERATE = ".venv/bin/python -m tests.deploy.test_configuration_page"
MARK = f"<!-- The rest is written by: {REGENERATE} -->\n"
TITLES = {
    "ConnectionSettings": "Connection",
    "ClusterSettings": "Scope and API load",
    "ProcessSettings": "Process",
    "PlanningSettings": "Planning",
    "ServingSettings": "Rates and timing",
    "MethodSettings": "The recommender's method",
    "PrometheusSettings": "Prometheus",
    "RecommenderSettings": "Recommender",
    "ProfileSettings": "Profiles and plugins",
    "WebhookSettings": "Webhook",
    "PriceSettings": "Prices",
}


def current_page():
    takers = {"`run`, `worker`, `bridge`": Settings, "`recommender`": RecommenderSettings, "`webhook`": WebhookSettings}
    takers |= {"`backtest`": MethodSettings, "`scan`": ScanSettings, "`savings`": PriceSettings}
    classes = {each.__name__: each for model in takers.values() for each in model.__mro__}
    lines, listed = [], set()
    for class_name, title in TITLES.items():
        model = classes[class_name]
        commands = ", ".join(names for names, taker in takers.items() if issubclass(taker, model))
        lines += ["", f"## {title}", "", f"For {commands}.", "", "| Flag | Default | Meaning |", "|---|---|---|"]
        for name, field in model.model_fields.items():
            if name not in listed:
                listed.add(name)
                default = f"`{default_of(field)}`" if default_of(field) else ""
                meaning = " ".join(field.description.split()).replace("*", r"\*").replace("|", r"\|")
                lines.append(f"| `{flag_of(name)}` | {default} | {meaning} |")
    assert listed == {name for model in takers.values() for name in model.model_fields}, "add the new class to TITLES"
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


def test_the_page_matches_the_settings():
    assert PAGE.read_text() == current_page(), f"run {REGENERATE}"


if __name__ == "__main__":
    PAGE.write_text(current_page())
