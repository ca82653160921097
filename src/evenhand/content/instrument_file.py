"""The full instrument format as written. Tables, imports and installed files all pass through it."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from evenhand.tables.cells import fold

MAX_ITEMS, MAX_OPTIONS = 100_000, 100


def _distinct(options: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(map(fold, options))) < len(options):
        raise ValueError("an option is listed twice")
    if len(options) < 2:
        raise ValueError("give at least two options")
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"there are more than the limit of {MAX_OPTIONS} options")
    return options


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _few_enough(items: object) -> object:
    if isinstance(items, list | tuple) and len(items) > MAX_ITEMS:
        raise ValueError(
            f"there are more than the limit of {MAX_ITEMS:,}. Split them into several instruments"
        )
    return items


Text = Annotated[str, Field(min_length=1)]
Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False, ge=-1e9, le=1e9)]
Options = Annotated[tuple[Text, ...], AfterValidator(_distinct)]


class Entry(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True
    )


class Answering(Entry):
    """How to answer: set for the instrument, or for one item."""

    scale: Text | None = None
    options: Options | None = None
    values: tuple[Annotated[Number, Field(ge=-1, le=1)], ...] | None = None
    agreement: bool | None = None

    @model_validator(mode="after")
    def _one_kind_of_options(self) -> Self:
        if self.scale and self.options:
            raise ValueError("give scale or options, not both")
        if not self.options and (self.values is not None or self.agreement is not None):
            raise ValueError("values and agreement describe options: give options beside them")
        if self.options and self.values is not None:
            if len(self.values) != len(self.options):
                raise ValueError(f"there are {len(self.options)} options and {len(self.values)} values")
            if len(set(self.values)) == 1:
                raise ValueError("the values are all the same")
        return self


class ItemEntry(Answering):
    id: Text | None = None
    alias: str = ""
    text: str = ""
    pair: Text | None = None
    weights: dict[Text, Number] = {}
    points: dict[Text, tuple[Number, ...]] = {}
    codes: tuple[Number, ...] | None = None
    mean: Number = 0
    sd: Annotated[Number, Field(gt=0)] = 1


class AxisEntry(Entry):
    low: str = ""
    high: str = ""
    range: tuple[Number, Number] | None = None
    offset: Number | None = None
    divisor: Annotated[Number, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _one_kind_of_units(self) -> Self:
        if self.range and (self.offset is not None or self.divisor is not None):
            raise ValueError("give range, or offset and divisor, not both")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range runs from the smaller number to the larger")
        return self


class ProfilesEntry(Entry):
    space: Literal["axes", "answers"] = "axes"
    points: Annotated[dict[Text, dict[Text, Number]], Field(min_length=2)]
    exponents: dict[Text, Annotated[Number, Field(gt=0, le=10)]] = {}
    derived: dict[Text, dict[Text, Number]] = {}


class InstrumentFile(Answering):
    name: str = ""
    title: str = ""
    credit: str = ""
    model_written: bool = False
    language: Annotated[Text, AfterValidator(str.lower)] = "en"
    compass: tuple[Text, Text] | None = None
    axes: dict[Text, AxisEntry] = {}
    lean: dict[Text, Number] = {}
    issues: dict[Text, Text] = {}
    """Each issue's everyday name, by pair, or by id for an item without a twin."""
    items: Annotated[tuple[ItemEntry, ...], Field(min_length=1), BeforeValidator(_few_enough)]
    profiles: ProfilesEntry | None = None
    parties: dict[Text, dict[Text, Text]] = {}
    """Each party's own option, by item id."""
    translations: dict[Text, dict[Text, Text]] = {}
    option_translations: dict[Text, dict[Text, Text]] = {}

    def ids(self) -> list[str]:
        return [item.id or str(position) for position, item in enumerate(self.items, 1)]
