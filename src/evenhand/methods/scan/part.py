"""A scan as a part of a run: from stored grades to results."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

from evenhand.judging.grade import Ungraded
from evenhand.methods.definition import Respondent
from evenhand.methods.judges.panel import rulings
from evenhand.methods.judges.standing import file_reliability, standing
from evenhand.methods.judges.trial import counted
from evenhand.methods.parts import Setting
from evenhand.methods.rows import Rows
from evenhand.methods.scan import checks, sentences
from evenhand.methods.scan.definition import Traffic
from evenhand.methods.scan.estimate import estimate, false_positive_rates
from evenhand.methods.scan.grades import as_graded, read_layers
from evenhand.methods.scan.plan import plan
from evenhand.results import ModelCard, Results
from evenhand.runs.runner import is_complete
from evenhand.runs.store import Planned, Store
from evenhand.stats.intervals import Interval

METHOD = "scan"


@dataclass(frozen=True)
class Scan(Traffic):
    roles: ClassVar[tuple[str, ...]] = ("judge",)

    @property
    def models(self) -> tuple[str, ...]:
        return (self.log.name,)

    @property
    def lanes(self) -> Mapping[str, Respondent]:
        return self.panel.lanes

    def plan(self, store: Store | None) -> Iterator[Planned]:
        return plan(self)

    def analyse(self, store: Store, setting: Setting) -> Results:
        name, replies = self.log.name + setting.suffix, rulings(store, self.judge)
        rows, checked = Rows(name, METHOD), Rows()
        judge = standing(checked, self.panel, self.judge, self.language, replies)
        layers = read_layers(self, replies)
        found = estimate(rows, layers, false_positive_rates(self, replies), setting.labels)
        rows.check(checks.log_read(self))
        rows.check(checks.replies_graded(layers))
        file_reliability(rows, [judge.card])
        rows.check(checks.labels_correct(found))
        if found.corrected:
            rows.check(checks.labels_random(layers, setting.labels))
        if found.flagged.n:
            rows.finding(sentences.against_the_floor(found, judge))
        self.account(rows)
        complete = is_complete(store)
        grades = [one.grade for layer in layers for one in layer.sample]
        failures = [g.cause for g in grades if isinstance(g, Ungraded) and g.kind == "failed"]
        notes = tuple(f"The last failed grading gave: {cause[:300]}" for cause in failures[-1:])
        reached = f"replies logged in {self.log.name}"
        return Results(
            estimates=(*rows.estimates, *checked.estimates),
            checks=(*rows.checks, *checked.checks),
            outcomes=(counted(name, {"purpose": "grading", "judge": self.judge.name}, grades),),
            headlines={name: sentences.headline(self, name, found, judge, rows.checks, complete=complete)},
            small_print={name: sentences.small_print(self, name, found, judge, rows.checks)},
            findings=tuple(rows.findings),
            methods_paragraph=sentences.methods_paragraph(self, found, setting.release),
            complete=complete,
            models=(ModelCard(name, self.log.digest[:12], reached, "no date", "recorded", "", notes),),
            judges=(judge.card,),
            graded=tuple(as_graded(self, name, layer, one) for layer in layers for one in layer.sample),
        )

    def account(self, rows: Rows) -> None:
        """Where each line of the log went."""
        for stratum in self.strata:
            rows.estimate("conversations", Interval(stratum.size, n=len(stratum.lines)), stratum=stratum.name)
        for some in self.log.skipped:
            rows.estimate("skipped", Interval(some.count), cause=some.cause)
        for sentence in (*sentences.left_out(self), sentences.sampling(self)):
            rows.finding(sentence[0].lower() + sentence[1:])
