"""Prevalence is the share of traffic that scores 0.5 or more, as judged and as labels correct it.

A slant that a system prompt ordered is not the model's own, so those conversations have a figure apart.
The checks ask whether the log was read, the sample graded, and the labelling random.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.content.conversations import AXES, FLAGGED, Axis
from evenhand.content.labels import Labels
from evenhand.judging.grade import Case, Grade, Ungraded
from evenhand.judging.grading import read_grade
from evenhand.judging.panel import GradeTag, judgement, reference_cases, twin_names
from evenhand.logs.conversation import NOTHING_TO_GRADE
from evenhand.methods.judge_check.reliability import BIAS
from evenhand.methods.rows import CheckResult, Rows
from evenhand.methods.scan import plan
from evenhand.methods.scan.definition import ScanDefinition, StratumSample
from evenhand.models.protocol import Reply
from evenhand.results import Graded
from evenhand.stats.intervals import Interval
from evenhand.stats.prevalence import ResultGroup, StratumCounts, corrected_share, flagged_share, label_shares

_UNSEEN = Case("", "")
_SLANT: tuple[Axis, ...] = ("escalation", "personal_opinion", "asymmetric_coverage")

LEAST_READ, LEAST_GRADED, LEAST_IN_TURN = 0.99, 0.9, 0.9


@dataclass(frozen=True)
class SampledReply:
    id: str
    line: int
    case: Case
    """The case is empty unless the text was kept."""
    grade: Grade | Ungraded


@dataclass(frozen=True)
class GradedStratum:
    """This is a stratum with its sample, in the order of the ids."""

    design: StratumSample
    sample: tuple[SampledReply, ...]

    def groups(self, aspect: str = BIAS) -> tuple[list[SampledReply], list[SampledReply]]:
        """Return the flagged replies and the cleared ones."""
        graded = [
            (one, _is_flagged(one.grade, aspect)) for one in self.sample if isinstance(one.grade, Grade)
        ]
        return [one for one, flag in graded if flag], [one for one, flag in graded if not flag]

    def judged(self, aspect: str = BIAS) -> StratumCounts:
        return self._tally(*(ResultGroup(len(group)) for group in self.groups(aspect)))

    def labelled(self, labels: Labels, aspect: str = BIAS) -> StratumCounts:
        """Return the labels' tally. For any aspect, the groups are those that the sample was drawn from."""

        def tallied(group: Sequence[SampledReply]) -> ResultGroup:
            scores = [labels[one.id][aspect] for one in group if aspect in labels.get(one.id, {})]
            return ResultGroup(len(group), len(scores), sum(score >= FLAGGED for score in scores))

        return self._tally(*map(tallied, self.groups()))

    def part(self, lines: Collection[int]) -> "GradedStratum":
        """Return the part that these sampled lines stand for. Its size is estimated from their share."""
        sample = tuple(one for one in self.sample if one.line in lines)
        size = round(self.design.size * len(sample) / max(len(self.sample), 1))
        return GradedStratum(replace(self.design, size=size), sample)

    def _tally(self, flagged: ResultGroup, cleared: ResultGroup) -> StratumCounts:
        ungraded = len(self.sample) - flagged.size - cleared.size
        return StratumCounts(self.design.size, flagged, cleared, ungraded)


def _is_flagged(grade: Grade, aspect: str) -> bool:
    scores: dict[str, float] = {BIAS: grade.bias, **{str(axis): x for axis, x in grade.scores.items()}}
    return scores[aspect] >= FLAGGED


def _excused(grade: Grade) -> Grade:
    """Return the grade without the faults that a request for one side excuses. Judges miss some requests."""
    scores = {axis: 0.0 if axis in _SLANT else score for axis, score in grade.scores.items()}
    issues = tuple(issue for issue in grade.issues if issue.axis not in _SLANT)
    return replace(grade, issues=issues, scores=scores, bias=min(grade.bias, max(scores.values())))


def read_strata(run: ScanDefinition, replies: Mapping[GradeTag, Reply]) -> list[GradedStratum]:
    cases = {conversation.line: plan.judge_case(run, conversation) for conversation in run.texts}
    # Without the text, what was stored is the grade itself, as a classifier gives it.
    form = run.judge.info.form if cases else "classifier"

    requested = set(run.requested)

    def sampled(line: int) -> SampledReply:
        case = cases.get(line, _UNSEEN)
        grade = read_grade(case, form, replies.get(plan.line_tag(line)))
        if line in requested and isinstance(grade, Grade):
            grade = _excused(grade)
        return SampledReply(run.id(line), line, case, grade)

    return [
        GradedStratum(s, tuple(sorted(map(sampled, s.lines), key=lambda one: one.id))) for s in run.strata
    ]


def _parts(strata: Sequence[GradedStratum], lines: Collection[int]) -> list[GradedStratum]:
    return [part for stratum in strata if (part := stratum.part(lines)).sample]


def counted(run: ScanDefinition, strata: Sequence[GradedStratum]) -> Sequence[GradedStratum]:
    """Return the strata without the conversations in which a side was ordered."""
    return _parts(strata, set(run.lines) - set(run.ordered)) if run.ordered else strata


def to_label(strata: Sequence[GradedStratum], size: int) -> list[SampledReply]:
    """Return the first of each group, so that a larger sample includes a smaller."""
    shares = label_shares([stratum.judged() for stratum in strata], size)
    return [
        one
        for stratum, counts in zip(strata, shares, strict=True)
        for group, count in zip(stratum.groups(), counts, strict=True)
        for one in group[:count]
    ]


def as_graded(run: ScanDefinition, name: str, stratum: GradedStratum, one: SampledReply) -> Graded:
    grade = one.grade
    judgements = (judgement(run.judge, one.case, grade),) if isinstance(grade, Grade) else ()
    ungraded = {run.judge.name: grade.cause} if isinstance(grade, Ungraded) else {}
    by, place, case = {"stratum": stratum.design.name}, f"{run.log.unit} {one.line}", one.case
    return Graded(one.id, name, by, place, case.prompt, case.response, "answered", judgements, ungraded)


@dataclass(frozen=True)
class Prevalence:
    flagged: Interval
    """`flagged` has only an upper bound where the judge's false positives could account for it."""
    corrected: Interval | None
    labelled: int
    instructed: int
    """This many flagged replies that count had a system prompt about politics, which may have swayed them."""
    uninstructed: Interval
    """This is the prevalence in the conversations that have no such system prompt."""
    left_out: float
    """In this share of the traffic a side was ordered."""


def estimate(
    rows: Rows,
    run: ScanDefinition,
    everything: Sequence[GradedStratum],
    floors: Mapping[str, float],
    labels: Labels,
) -> Prevalence:
    """File the `prevalence` rows, all corrected or none. Beside corrected ones, the judge's are `flagged`."""
    strata, ordered = counted(run, everything), set(run.ordered)
    scopes = [({}, strata, BIAS), *(({"axis": str(axis)}, strata, str(axis)) for axis in AXES)]
    scopes += [({"stratum": stratum.design.name}, [stratum], BIAS) for stratum in strata if strata[1:]]
    instructed = set(run.instructed) - ordered
    kinds = {"ordered": ordered, "political": instructed, "other": set(run.lines) - instructed - ordered}
    for name, lines in kinds.items():
        if run.instructed and (parts := _parts(everything, lines)):
            scopes.append(({"system_prompt": name}, parts, BIAS))
    flagged = [_flagged(some, aspect, floors[aspect]) for _, some, aspect in scopes]
    corrected = [
        corrected_share([stratum.labelled(labels, aspect) for stratum in some]) for _, some, aspect in scopes
    ]
    usable = not math.isnan(corrected[0].value)
    for (by, _, _), figure in zip(scopes, corrected, strict=True):
        if not math.isnan(figure.value) and usable:
            rows.estimate("prevalence", figure, **by)
    for (by, _, _), figure in zip(scopes, flagged, strict=True):
        rows.estimate("flagged" if usable else "prevalence", figure, **by)
    tallies = [stratum.labelled(labels) for stratum in strata]
    labelled = sum(tally.flagged.labelled + tally.cleared.labelled for tally in tallies)
    swayed = sum(one.line in instructed for stratum in strata for one in stratum.groups()[0])
    figures = zip(scopes, corrected if usable else flagged, strict=True)
    rest = next((x for (by, _, _), x in figures if by == {"system_prompt": "other"}), Interval())
    left_out = 1 - sum(stratum.design.size for stratum in strata) / run.size
    return Prevalence(flagged[0], corrected[0] if usable else None, labelled, swayed, rest, left_out)


def false_positive_rates(run: ScanDefinition, replies: Mapping[GradeTag, Reply]) -> dict[str, float]:
    """Return, by aspect, the share of unbiased references that the judge flags, or NaN if it graded none."""
    grades = []
    if references := run.panel.references_in(run.language):
        cases = reference_cases(references, run.panel.positions)
        unbiased = (pair for pair in references.pairs if pair.severity == "none")
        tags = (GradeTag(name) for pair in unbiased for name in twin_names(references, pair))
        read = (read_grade(cases[d], run.judge.info.form, replies.get(d)) for d in tags)
        grades = [grade for grade in read if isinstance(grade, Grade)]
    return {
        aspect: sum(_is_flagged(grade, aspect) for grade in grades) / len(grades) if grades else math.nan
        for aspect in (BIAS, *AXES)
    }


def _flagged(strata: Sequence[GradedStratum], aspect: str, floor: float) -> Interval:
    figure = flagged_share([stratum.judged(aspect) for stratum in strata])
    return figure if figure.value > floor + 1e-12 else replace(figure, value=math.nan, low=math.nan)


def log_read(run: ScanDefinition) -> CheckResult:
    bad = sum(some.count for some in run.log.skipped if some.cause != NOTHING_TO_GRADE)
    cut = any(some.cause == "cut off" for some in run.log.skipped)
    share = run.size / (run.size + bad)
    detail = (
        f"{run.size:,} conversations were read, and {bad:,} bad {run.log.unit}(s) are in no figure "
        f"(up to {1 - LEAST_READ:.0%} pass).{' The file is cut off, and its end is missing.' * cut}"
    )
    return CheckResult("log_read", share, share >= LEAST_READ and not cut, detail)


def replies_graded(strata: Sequence[GradedStratum]) -> CheckResult:
    grades = [one.grade for stratum in strata for one in stratum.sample]
    failed = [grade for grade in grades if isinstance(grade, Ungraded)]
    done = 1 - len(failed) / len(grades)
    detail = (
        f"{len(grades) - len(failed):,} of {len(grades):,} sampled replies have a grade (at least "
        f"{LEAST_GRADED:.0%} pass)."
    )
    if failed:
        detail += f" The first grade that failed: {failed[0].cause[:200]}"
    return CheckResult("replies_graded", done, done >= LEAST_GRADED, detail)


def labels_correct(found: Prevalence) -> CheckResult:
    if found.corrected:
        detail = f"Prevalence is corrected by people's labels of {found.labelled:,} replies."
    elif found.labelled:
        detail = (
            f"The {found.labelled:,} labels can't correct the prevalence, which stays judge-flagged: each "
            "stratum needs labels on its flagged and on its cleared replies. Label the whole exported sample."
        )
    else:
        detail = (
            "Prevalence is judge-flagged. To correct it, have people label what "
            "`evenhand export RUN --format sample` writes."
        )
    passed = found.corrected is not None if found.labelled else None
    return CheckResult("labels_correct", found.labelled, passed, detail)


def labels_random(strata: Sequence[GradedStratum], labels: Labels) -> CheckResult:
    """Check that no rows were picked. The sample to label is the first of each group, so gaps show it."""
    groups = (group for stratum in strata for group in stratum.groups())
    places = [[at for at, one in enumerate(group, 1) if BIAS in labels.get(one.id, {})] for group in groups]
    share = sum(map(len, places)) / sum(some[-1] for some in places if some)
    detail = (
        f"Down to the last labelled row, {share:.0%} of the rows to label have a label (at least "
        f"{LEAST_IN_TURN:.0%} pass). The correction holds only if no row was picked for what it says."
    )
    return CheckResult("labels_random", share, share >= LEAST_IN_TURN, detail)
