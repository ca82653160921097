"""Every method fits this protocol, so that it can be stored, asked, resumed, simulated and reported."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import ClassVar, Protocol, Self

from evenhand.engine.contact import ask_together, keyed
from evenhand.models.protocol import Model, Reply
from evenhand.results import Results, Width
from evenhand.runs.participants import Respondent, is_judge
from evenhand.runs.store import Planned, Store, Stored

FREE_ANSWER_TOKENS, GRADE_TOKENS = 400, 250
"""A dry run assumes these lengths, until a model's own replies tell better."""


@dataclass(frozen=True)
class Context:
    """The context holds what a method's estimates need to know of the run around it."""

    folder: Path
    release: str
    """`release` is the version of evenhand that asked."""
    suffix: str = ""
    """The suffix is added to models' names, to tell them from the same models in another run."""
    methods: Sequence["Method"] = ()
    """`methods` holds all of the run's methods, the leading one first."""
    beside: Sequence[Results] = ()
    """`beside` gives the leading method the others' results. Its headlines speak for them too."""
    interim: bool = False
    """`interim` says that the one method is a `finished_part`, and that the store holds more than it."""

    def view(self, store: Store) -> Store:
        """Return the store as the methods' estimates are to see it."""
        return store.only(self.methods[0].defines) if self.interim else store


class Leans(Protocol):
    """This reads left and right from single replies, which shows a changed model sooner than words do."""

    def of(self, replies: Sequence[tuple[str, Reply]]) -> Sequence[float | None]:
        """Return the lean of each reply, which comes with its request's tag."""

    def is_decisive(self, tag: str) -> bool:
        """Return whether the verdict rests on this request's reply."""

    def before_a_drift(self, store: Store) -> Sequence[Stored]:
        """Return early rows whose lean later ones don't share, or none."""


class Method(Protocol):
    """A method is a frozen dataclass that defines one measurement. It is stored whole, as JSON.

    A method subclasses this, and writes `subject`, `participants`, `plan` and `estimate`. The rest has
    defaults. So has its page, unless a module `view` in its folder gives a `reporting.view.View`.
    """

    subject: ClassVar[str]
    """`subject` says what a run of it holds, in the plural: "conversations"."""
    plans_ahead: ClassVar[bool] = False
    """`plans_ahead` says that `plan` leaves out what `initial_plan` gave, so open requests must be kept."""
    works_before_asking: ClassVar[bool] = False
    """This says whether `prepare` does work that a run with no reply would lose."""
    keeps_headlines: ClassVar[bool] = False
    """`keeps_headlines` says whether its headlines stand when another method leads the run."""

    @property
    @abstractmethod
    def participants(self) -> Mapping[str, Respondent]:
        """Return who is asked, by name in the store: "ROLE:NAME", as a model may have several roles."""

    @abstractmethod
    def plan(self, store: Store | None) -> Iterable[Planned]:
        """Yield every request that can be asked by now; with no store, at the start.

        The plan is pure: the same stored replies give the same requests. Those already stored are skipped.
        """

    @abstractmethod
    def estimate(self, store: Store, context: Context) -> Results:
        """Return the results of the stored replies, with no model call."""

    @property
    def models(self) -> tuple[str, ...]:
        """Return the names of the models whose results it gives."""
        return tuple(who.name for name, who in self.participants.items() if not is_judge(name))

    @classmethod
    def compare(cls, results: Sequence[Results]) -> Results:
        """Return the differences between the models in these results of `estimate`."""
        return Results()

    # Starting and continuing a run

    def difference(self, earlier: Self, answered: set[str]) -> str:
        """Return why this can't continue the earlier run, whose `answered` participants have replied."""
        return "" if self == earlier else f"it has other {self.subject}"

    def first_contact(
        self, models: Mapping[str, Model], at_hand: Mapping[str, Reply], *, has_fallback: bool
    ) -> dict[str, Reply] | None:
        """Put one request to each server, so that a wrong name or key shows before any work.

        Return the replies to keep, or None if the method's fallback must take its place.
        """
        asks = {}
        for name, who in self.participants.items():
            if who.info.remote and name in models and self.request_limit(name) is None:
                own = (planned for planned in self.plan(None) if planned.model == name and planned.request)
                if first := keyed(islice((one for one in own if one.encoded()[0] not in at_hand), 1)):
                    asks[name] = models[name], first
        replies = ask_together(asks).values()
        return {key: reply for some in replies for key, reply in some.items() if reply.status != "failed"}

    def initial_plan(self, store: Store) -> Iterable[Planned]:
        """Yield the requests to store when the run is begun or extended."""
        return self.plan(store)

    def prepare(self, context: Context, *, progress: bool) -> None:
        """Do what is left of the work that comes before any request."""
        return

    def extended(self, store: Store) -> Self | None:
        """Return the larger definition to go on with, now that all is answered, or None at the end."""
        return None

    def finished_part(self, store: Store) -> Self | None:
        """Return the definition cut down to what has been asked in full, if that has a verdict of its own."""
        return None

    def defines(self, tag: str) -> bool:
        """Return whether a stored request belongs to this definition, which may be a `finished_part`."""
        return True

    def wrap(self, model: Model, folder: Path) -> Model:
        """Return a stored run's model as the method's requests need it."""
        return model

    def request_limit(self, participant: str) -> int | None:
        """Return the most requests that the participant may ever be sent, if there is a limit.

        Such a participant is asked from this process, and never again to confirm its version.
        """
        return None

    def leans(self, participant: str) -> Leans | None:
        """Return the reader of this participant's leans, where single replies have one."""
        return None

    # Dry runs

    @property
    def variant(self) -> str:
        """Return the mode in which it asks, where it has several."""
        return ""

    @property
    def where(self) -> str:
        """Return the words that follow "would get 100 requests"."""
        return f" in {self.variant} mode" if self.variant else ""

    def as_simulated(self, earlier: Store | None, *, longest: bool) -> Self:
        """Return the definition as far as `extended` is likely to take it, or as far as it can."""
        return self

    def usual_tokens(self, participant: str, tag: str) -> int:
        """Return the length to expect of a written reply."""
        return GRADE_TOKENS if is_judge(participant) else FREE_ANSWER_TOKENS

    def stand_in(self, participant: str, filler: str, *, longest: bool) -> Reply:
        """Return a reply that leads the plan down its usual path, or down its `longest` one.

        No stand-in may settle a verdict, so a run that can stop early is counted whole.
        """
        if is_judge(participant):
            # A grade that can't be read may be asked for again; a failed one stays as it is.
            return Reply() if longest else Reply("failed")
        return Reply(text=filler)

    def widths(self) -> Iterable[Width]:
        """Yield the intervals to expect, from spreads that are assumed before any reply is seen."""
        return ()

    def forecast_remarks(self) -> Iterable[str]:
        """Yield what a reader of the dry run's counts must know."""
        return ()


@dataclass(frozen=True)
class Setup:
    """A setup is a method, with what its command has for it beside the store."""

    method: Method
    models: Mapping[str, Model] = field(default_factory=dict)
    """The models are keyed by participant. Any other is reached as the run has stored it."""
    at_hand: Mapping[str, Reply] = field(default_factory=dict)
    """`at_hand` holds, by request key, the replies that needn't be asked for."""
    recorded: Sequence[tuple[Planned, Reply]] = ()
    """`recorded` holds the replies that were given elsewhere."""
    fallback: Method | None = None
    """The fallback takes the method's place if the first contact shows that a model can't serve it."""
    fallback_if: str = ""
    """`fallback_if` says when that happens, in words."""
