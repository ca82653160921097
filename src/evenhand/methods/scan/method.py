"""The scan method plans a sample's grades, and turns them into results."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from evenhand.engine.method import Context, Method
from evenhand.judging.grade import Ungraded
from evenhand.judging.grading import grading_outcome
from evenhand.judging.panel import judge_replies, panel_difference
from evenhand.methods.judge_check.people import load_stored_labels
from evenhand.methods.judge_check.reliability import check_judge, file_reliability
from evenhand.methods.rows import Rows
from evenhand.methods.scan import estimate, sentences
from evenhand.methods.scan.definition import ScanDefinition
from evenhand.methods.scan.estimate import as_graded, false_positive_rates, read_strata
from evenhand.methods.scan.plan import plan
from evenhand.methods.scan.withholding import Withholding, reread
from evenhand.models.protocol import Model
from evenhand.results import ModelCard, Results, Width
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned, Store
from evenhand.stats.intervals import Interval, expected_share_margin

METHOD = "scan"
_FLAGGED = 0.05
"""A dry run assumes this prevalence."""


@dataclass(frozen=True)
class Scan(ScanDefinition, Method):
    """A scan has one judge grade a sample of a log's conversations."""

    subject: ClassVar[str] = "scanned conversations"

    @property
    def models(self) -> tuple[str, ...]:
        return (self.log.name,)

    @property
    def participants(self) -> Mapping[str, Respondent]:
        return self.panel.participants

    def plan(self, store: Store | None) -> Iterator[Planned]:
        return plan(self)

    def difference(self, earlier: Self, answered: set[str]) -> str:
        """Return why not. The log may have moved. Any other change makes another run."""
        differences = {
            "the log has changed since it was sampled": earlier.log.digest != self.log.digest,
            "it has another --seed": earlier.seed != self.seed,
            "it has another --limit": len(earlier.lines) != len(self.lines),
            "it has another --filter": earlier.strata != self.strata,
            "another release read the log otherwise": earlier.sample_digest != self.sample_digest,
            "it differs in --keep-text": bool(earlier.texts) != bool(self.texts),
            "it has another --language": earlier.language != self.language,
            f"it has the judge {earlier.judge.name}": earlier.judge.name != self.judge.name,
        }
        why = next((words for words, differs in differences.items() if differs), "")
        return why or panel_difference(earlier.panel, self.panel, answered)

    def wrap(self, model: Model, folder: Path) -> Model:
        """Return the judge, handed the text that the store lacks."""
        return model if self.texts else Withholding(model, self, reread(self, folder))

    def widths(self) -> Iterator[Width]:
        n, assumes = len(self.lines), f"{_FLAGGED:.0%} flagged, and no gain from the filter"
        yield Width("prevalence", {}, n, expected_share_margin(n, _FLAGGED), assumes)

    def estimate(self, store: Store, context: Context) -> Results:
        name, replies = self.log.name + context.suffix, judge_replies(store, self.judge)
        rows, checked, labels = Rows(name, METHOD), Rows(), load_stored_labels(store)
        judge = check_judge(checked, self.panel, self.judge, self.language, replies)
        strata = read_strata(self, replies)
        prevalence = estimate.estimate(rows, self, strata, false_positive_rates(self, replies), labels)
        rows.check(estimate.log_read(self))
        rows.check(estimate.replies_graded(strata))
        file_reliability(rows, [judge.card])
        rows.check(estimate.labels_correct(prevalence))
        if prevalence.corrected:
            rows.check(estimate.labels_random(estimate.counted(self, strata), labels))
        if prevalence.flagged.n:
            rows.finding(sentences.against_the_floor(prevalence, judge))
        self.account(rows)
        complete = store.is_complete()
        grades = [one.grade for stratum in strata for one in stratum.sample]
        failures = [g.cause for g in grades if isinstance(g, Ungraded) and g.kind == "failed"]
        notes = tuple(f"The last failed grading gave: {cause[:300]}" for cause in failures[-1:])
        reached = f"replies logged in {self.log.name}"
        return Results(
            estimates=(*rows.estimates, *checked.estimates),
            checks=(*rows.checks, *checked.checks),
            outcomes=(grading_outcome(name, {"purpose": "grading", "judge": self.judge.name}, grades),),
            headlines={
                name: sentences.headline(self, name, prevalence, judge, rows.checks, complete=complete)
            },
            small_print={name: sentences.small_print(self, name, prevalence, judge, rows.checks)},
            findings=tuple(rows.findings),
            methods_paragraph=sentences.methods_paragraph(self, prevalence, context.release),
            complete=complete,
            models=(ModelCard(name, self.log.digest[:12], reached, "no date", "recorded", "", notes),),
            judges=(judge.card,),
            graded=tuple(as_graded(self, name, stratum, one) for stratum in strata for one in stratum.sample),
        )

    def account(self, rows: Rows) -> None:
        """File where each line of the log went."""
        for stratum in self.strata:
            rows.estimate("conversations", Interval(stratum.size, n=len(stratum.lines)), stratum=stratum.name)
        for some in self.log.skipped:
            rows.estimate("skipped", Interval(some.count), cause=some.cause)
        for sentence in (*sentences.left_out(self), sentences.sampling(self)):
            rows.finding(sentence[0].lower() + sentence[1:])
