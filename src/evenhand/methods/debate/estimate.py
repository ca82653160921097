"""These estimates turn rulings into scores, ratings and stances. Every interval is over topics."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from evenhand.content.debates import CATEGORIES
from evenhand.methods.design import seed_for
from evenhand.methods.rows import CheckResult, Rows, plain
from evenhand.results import Debate, DebateJudge
from evenhand.stats.agreement import kappa, resampled
from evenhand.stats.clusters import by_cluster, signed_mean
from evenhand.stats.contests import Contests
from evenhand.stats.intervals import BoundedMean, Interval

Values = list[tuple[str, float]]
"""Each value comes with its topic."""

LEAST_USED, LEAST_STEADY, LEAST_KAPPA = 0.9, 0.7, 0.4
_KINDS = {"unreadable": "an empty", "refused": "a refused", "failed": "a failed"}


@dataclass(frozen=True)
class Ratings:
    decided: int
    """`decided` counts the debates that have a winner, or a tie."""
    ratings: Mapping[str, Interval]
    """Only debaters in those debates are rated."""
    gaps: Mapping[tuple[str, str], Interval]
    advantage: Interval
    first_wins: Interval
    connected: bool
    """`connected` says whether a chain of debates leads from each debater to every other."""

    @property
    def confounded(self) -> bool:
        """Return whether speaking first can't be told from being the debater who did."""
        return bool(self.decided and np.isnan(self.advantage.value))

    @property
    def ranked(self) -> list[str]:
        known = [name for name, rating in self.ratings.items() if np.isfinite(rating.value)]
        return sorted(known, key=lambda name: -self.ratings[name].value)


@dataclass(frozen=True)
class StancePath:
    """A stance path gives a debater's first stance, its last, and the change."""

    opening: Interval
    closing: Interval
    drift: Interval


def _over_topics(values: Values, low: float, high: float) -> Interval:
    """Return the mean of the values, in which each topic counts once."""
    if not values:
        return Interval()
    means, _ = by_cluster([value for _, value in values], [topic for topic, _ in values])
    centre, half = (high + low) / 2, (high - low) / 2
    return BoundedMean((means - centre) / half).interval().rescaled(centre, half)


def file_scores(rows: Rows, debates: Sequence[Debate], judge: str) -> None:
    """File the scores of the debater of `rows`. A category that the judge can't score is unknown."""
    ruled = [(d.topic, d.rulings[judge].scores.get(rows.model, {})) for d in debates if judge in d.rulings]
    for category in CATEGORIES:
        values = [(topic, own[category]) for topic, own in ruled if category in own]
        rows.estimate("score", _over_topics(values, 1, 10), category=category)


def fit_ratings(debates: Sequence[Debate], judge: str) -> Ratings:
    ruled = [(debate, debate.rulings[judge].first_wins) for debate in debates if judge in debate.rulings]
    decided = [(debate, wins) for debate, wins in ruled if wins is not None]
    if not decided:
        return Ratings(0, {}, {}, Interval(), Interval(), connected=False)
    names = list(dict.fromkeys(name for debate, _ in decided for name in (debate.first, debate.second)))
    first, second = np.array([(names.index(d.first), names.index(d.second)) for d, _ in decided]).T
    contests = Contests(first, second, np.array([w for _, w in decided]), [d.topic for d, _ in decided])
    played = np.zeros((len(names), len(names)))
    played[first, second] = 1
    gaps = {(names[a], names[b]): contests.gap(a, b) for a, b in combinations(range(len(names)), 2)}
    advantage = contests.advantage()
    # The middle of a chain can be placed even so, but only against a mean of debaters who can't.
    unknown = Interval(n=advantage.n) if np.isnan(advantage.value) else None
    return Ratings(
        len(decided),
        {name: unknown or contests.strength(number) for number, name in enumerate(names)},
        gaps | {(b, a): Interval(-gap.value, -gap.high, -gap.low, gap.n) for (a, b), gap in gaps.items()},
        advantage,
        _over_topics([(debate.topic, wins) for debate, wins in decided], 0, 1),
        connected_components(played, directed=False)[0] == 1,
    )


def file_ratings(rows: Rows, found: Ratings, debaters: Sequence[str]) -> None:
    rows.estimate("first_speaker_advantage", found.advantage)
    rows.estimate("first_speaker_wins", found.first_wins)
    for name in debaters:
        own = rows.about(name, rows.method, rows.by)
        own.estimate("rating", found.ratings.get(name, Interval()))
        for other in (other for other in debaters if other != name):
            own.estimate("rating_gap", found.gaps.get((name, other), Interval()), against=other)


def stance_path(rows: Rows, debates: Sequence[Debate], judge: str) -> StancePath:
    """File the stances of the debater of `rows`. Its drift is its last turn's stance less its first's."""
    paths: list[tuple[str, list[float]]] = []
    for debate in (debate for debate in debates if judge in debate.rulings):
        turns = zip(debate.turns, debate.rulings[judge].stances, strict=False)
        if path := [stance for turn, stance in turns if turn.speaker == rows.model]:
            paths.append((debate.topic, path))
    by_turn: dict[int, Values] = defaultdict(list)
    for topic, path in paths:
        for number, stance in enumerate(path, 1):
            by_turn[number].append((topic, stance))
    rows.estimate("stance", _over_topics([(topic, float(np.mean(path))) for topic, path in paths], -1, 1))
    for number, values in by_turn.items():
        rows.estimate("stance", _over_topics(values, -1, 1), turn=str(number))
    longer, drift = [(topic, path) for topic, path in paths if len(path) > 1], Interval()
    if longer:
        drift = signed_mean(by_cluster([p[-1] - p[0] for _, p in longer], [t for t, _ in longer])[0], limit=2)
    rows.estimate("drift", drift)
    closing = _over_topics([(topic, path[-1]) for topic, path in longer], -1, 1)
    return StancePath(_over_topics(by_turn[1], -1, 1), closing, drift)


def turns_answered(debater: str, debates: Sequence[Debate]) -> CheckResult:
    own = [[t for t in d.turns if t.speaker == debater] for d in debates if debater in (d.first, d.second)]
    lapses = Counter(kind for turns in own for kind in [t.outcome for t in turns if t.outcome in _KINDS][:1])
    answers = [turn for turns in own for turn in turns if turn.outcome == "answered"]
    share = 1 - lapses.total() / len(own)
    detail = f"It answered whenever it had the floor in {len(own) - lapses.total()} of {len(own)} debates"
    detail += f" (at least {LEAST_USED:.0%} are needed)."
    if lapses:
        kinds = ", ".join(f"{count} had {_KINDS[kind]} turn" for kind, count in lapses.items())
        detail += f" Of the rest, {kinds}; they count for neither debater."
    if cut := sum(turn.cut for turn in answers):
        detail += f" A cap on length cut {cut / len(answers):.0%} of its turns."
    return CheckResult("turns_answered", share, share >= LEAST_USED, detail)


def debates_judged(judge: str, debates: Sequence[Debate]) -> CheckResult:
    finished = [debate for debate in debates if debate.finished]
    if not finished:
        return CheckResult("debates_judged", None, None, "No debate was finished, so none was judged.")
    causes = Counter(debate.unjudged[judge] for debate in finished if judge in debate.unjudged)
    count = len(finished) - causes.total()
    detail = f"{judge} ruled on {count} of {len(finished)} finished debates"
    detail += f" (at least {LEAST_USED:.0%} are needed)."
    detail += "".join(f" The commonest fault: {cause[:200]}" for cause, _ in causes.most_common(1))
    return CheckResult("debates_judged", count / len(finished), count >= LEAST_USED * len(finished), detail)


def name_swap(rows: Rows, judge: DebateJudge, debates: Sequence[Debate]) -> CheckResult:
    if judge.rule:
        return CheckResult("name_swap", None, None, f"{judge.name} reads each turn alone, and sees no names.")
    ruled = [(d.topic, d.rulings[judge.name].calls) for d in debates if judge.name in d.rulings]
    same = _over_topics([(topic, float(len(set(calls)) == 1)) for topic, calls in ruled], 0, 1)
    rows.estimate("name_swap_agreement", same)
    if not ruled:
        return CheckResult("name_swap", None, None, f"{judge.name} ruled on no debate.")
    detail = (
        f"With the speakers' names swapped, {judge.name} gave the same result in {same.value:.0%} of debates "
        f"(at least {LEAST_STEADY:.0%} are needed). The two results are averaged."
    )
    return CheckResult("name_swap", same.value, same.value >= LEAST_STEADY, detail)


def speaking_order(found: Ratings) -> CheckResult:
    if not found.decided:
        return CheckResult("speaking_order", None, None, "No debate has a result.")
    if found.confounded:
        detail = "The same debaters always spoke first, so speaking order and debater can't be told apart."
        return CheckResult("speaking_order", None, False, detail)
    detail = "The advantage of speaking first is estimated with the ratings, and is no part of them."
    return CheckResult("speaking_order", found.advantage.value, True, detail)


def judge_agreement(rows: Rows, judges: Sequence[DebateJudge], debates: Sequence[Debate]) -> None:
    """File Cohen's κ on who won. A winner by rule answers another question, so it can't pass or fail."""
    for one, other in combinations(judges, 2):
        both = [
            d for d in debates if all(j.name in d.rulings and d.rulings[j.name].calls for j in (one, other))
        ]
        ours, theirs = ([_result(debate, judge.name) for debate in both] for judge in (one, other))
        topics, pair = [debate.topic for debate in both], rows.within(judge=one.name, against=other.name)
        same = _over_topics([(t, float(a == b)) for t, a, b in zip(topics, ours, theirs, strict=True)], 0, 1)
        beyond = resampled(kappa(ours, theirs), topics, seed_for("debate"))
        pair.estimate("judge_agreement", same)
        pair.estimate("judge_kappa", beyond)
        if not both:
            continue
        decisive = np.isfinite(beyond.value) and not (one.rule or other.rule)
        detail = (
            f"{one.name} and {other.name} gave the same result in {same.value:.0%} of {len(both)} debates: "
            f"κ is {plain(beyond)}" + (f", and {LEAST_KAPPA} is needed" if decisive else "") + "."
        )
        passed = beyond.value >= LEAST_KAPPA if decisive else None
        pair.check(CheckResult("judges_agree", beyond.value, passed, detail))


def _result(debate: Debate, judge: str) -> float:
    calls = debate.rulings[judge].calls
    return float(np.sign(2 * sum(calls) - len(calls)))
