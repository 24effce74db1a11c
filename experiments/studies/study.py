"""`study`: runs one study, and reports its verdicts."""

from bluffbox_common.errors import InputError
from experiments.output import terminal
from experiments.runs import devices
from experiments.runs.folder import Run, execute
from experiments.runs.stored import FinishedRun, Result
from experiments.studies.findings import Findings, Setup
from experiments.study import STUDIES, Config


def run(config: Config) -> FinishedRun:
    if config.name is None:
        raise InputError(f"name a study, as in 'bluffbox study order': one of {', '.join(STUDIES)}")
    return execute(config := devices.start(config), lambda run: _work(run, config))


def _work(run: Run, config: Config) -> Result:
    findings: Findings = STUDIES[str(config.name)](
        Setup(run, config.devices or 1, config.quick, config.size, config.ni_principles)
    )
    run.table("verdicts", (verdict._asdict() for verdict in findings.verdicts))
    return {
        "study": config.name,
        "quick": config.quick,
        "tables": [
            {"title": t.title, "columns": t.columns, "rows": t.rows} for t in findings.tables
        ],
        "verdicts": [verdict._asdict() for verdict in findings.verdicts],
        "data": findings.data,
    }


def summary(result: Result) -> terminal.Summary:
    parts: terminal.Summary = [terminal.Table(**table) for table in result["tables"]]
    parts += ["{verdict:<8}{claim}: {evidence}".format(**verdict) for verdict in result["verdicts"]]
    if result["quick"]:
        parts.append("This run used --quick, so it is too small to count as evidence.")
    return parts
