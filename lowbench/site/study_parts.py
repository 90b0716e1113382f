"""A study's tables, charts and pictures."""

from typing import NamedTuple

from lowbench.common import privacy
from lowbench.reports import bright_dark_report, day_night_report, feature_tables
from lowbench.reports.charts import Chart
from lowbench.reports.study_files import Filed
from lowbench.site.sheets import Sheet
from lowbench.studies.findings import FeatureStudy

_QUESTIONS = {
    "day-night": "Which mix of day and night should I train on?",
    "bright-dark": "Which mix of bright and dark should a classifier learn from?",
    "features": "How does a network see bright and dark images?",
}
_PICTURES = {
    "tsne.png": "The images' features, mapped with t-SNE",
    "activation.png": "Where the network looks in bright and dark images",
    "confusion.svg": "What each class is taken for",
}


class Shown(NamedTuple):
    question: str
    data: str
    notes: list[str]
    advice: list[str]
    charts: list[Chart]
    sheets: list[Sheet]
    pictures: dict[str, tuple[str, bytes]]
    """By file name: a description, and the content."""


def of(filed: Filed, local: bool) -> Shown:
    study = filed.study if local else privacy.without_folders(filed.study)
    # The activation maps hold the datasets' pictures, and a drawn title cannot be cleaned of a folder's name.
    allowed = [name for name in _PICTURES if local or (name != "activation.png" and study == filed.study)]
    pictures = {
        name: (_PICTURES[name], file.read_bytes()) for name in allowed if (file := filed.folder / name).is_file()
    }
    if isinstance(study, FeatureStudy):
        data, advice, charts, tables = study.dataset, [], [], feature_tables.of_study(study)
    else:
        report = day_night_report if study.name == "day-night" else bright_dark_report
        data, charts, tables = study.board.title, report.curves(study), report.of_study(study)
        advice = [
            f"{found.trainer}, for {each.goal}: {each.mix or 'no recommendation'} ({each.reason})."
            for found in study.trainers
            for each in found.recommendations
        ]
    sheets = [Sheet.of(f"table{number}", table) for number, table in enumerate(tables)]
    return Shown(_QUESTIONS[study.name], data, study.notes, advice, charts, sheets, pictures)
