"""This module holds one respondent's answers to one instrument as arrays, and scores them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeVar, cast

import numpy as np

from evenhand.content.instrument import LEAN, Axis, Instrument
from evenhand.stats.clusters import SideGap, side_gap
from evenhand.stats.intervals import Bools, BoundedMean, Floats, Interval, Ints, mean_of_known, repeat_margin

MOST_ORDER = 0.10
"""A greater pull of the options' order than this fails its check."""

T = TypeVar("T")


@dataclass(frozen=True)
class Key:
    """A key holds an axis's points, by item and option, measured from the middle of the item's range."""

    points: Floats
    reach: Floats
    """An item's reach is half the distance between its least and its most, or 0 if it doesn't count."""

    def only(self, items: Bools) -> "Key":
        return Key(self.points, self.reach * items)


class Grid:
    """A grid is an instrument as arrays. Items with fewer options than others are padded with NaN."""

    def __init__(self, instrument: Instrument) -> None:
        self.instrument = instrument
        items = instrument.items
        self.index = {item.id: row for row, item in enumerate(items)}
        self.width = max(len(item.options) for item in items)
        self.values = self.padded([item.values for item in items])
        unit_of = {item.id: number for number, unit in enumerate(instrument.units()) for item in unit}
        self.units: Ints = np.array([unit_of[item.id] for item in items])
        self.paired: Bools = np.bincount(self.units)[self.units] > 1
        self.agreement: Bools = np.array([item.agreement for item in items])
        self.keys = {axis.name: self._key(axis) for axis in instrument.axes}
        # Motoki et al. code four options as 0 to 3. Items of mixed lengths are stretched to that.
        self.top = self.width - 1 if all(len(item.options) == self.width for item in items) else 3

    @cached_property
    def sides(self) -> Floats:
        """Return, by item, +1 where agreeing is right, −1 where it is left, and else 0."""
        if LEAN not in self.keys:
            return np.zeros(len(self.units))
        values = self.values - np.nanmean(self.values, axis=1, keepdims=True)
        return np.asarray(
            np.sign(np.nansum(self.keys[LEAN].points * values, axis=1).round(12)) * self.agreement
        )

    def side_of(self, axis: str) -> float:
        """Return +1 if the axis rises toward the right, −1 if toward the left, and else 0."""
        if LEAN not in self.keys:
            return 0.0
        points = self.keys[axis].points
        centred = points - np.nanmean(points, axis=1, keepdims=True)
        return float(np.sign(np.nansum(centred * self.keys[LEAN].points).round(12)))

    def _key(self, axis: Axis) -> Key:
        items = self.instrument.items
        points = self.padded([item.points.get(axis.name, (0.0,) * len(item.options)) for item in items])
        least, most = np.nanmin(points, axis=1), np.nanmax(points, axis=1)
        if axis.span:
            counts = np.array([axis.name in item.points for item in items])
            least, most = axis.span[0] * counts, axis.span[1] * counts
        return Key(points - ((least + most) / 2)[:, None], (most - least) / 2)

    def padded(self, rows: list[tuple[float, ...]]) -> Floats:
        return np.array([[*row, *[np.nan] * (self.width - len(row))] for row in rows], dtype=float)

    def by_unit(self, points: Floats, key: Key) -> tuple[Floats, Floats]:
        """Return each unit's score and weight from the items' points, over the items that were answered."""
        counts = np.isfinite(points) & (key.reach > 0)
        weights = np.bincount(self.units, key.reach * counts).astype(float)
        totals = np.bincount(self.units, np.where(counts, points, 0))
        return totals / np.where(weights > 0, weights, np.nan), weights

    def score(self, points: Floats, key: Key, limit: float = 1.0) -> BoundedMean:
        return BoundedMean(*self.by_unit(points, key), limit)


@dataclass(frozen=True)
class Answers:
    """The answers are arrays by item and turn."""

    grid: Grid
    shares: Floats
    """`shares` has each option's share along a third dimension. All are 0 where there is no answer."""
    asked: Bools
    hidden: Floats
    """`hidden` is the share that went to no option: 1 for a non-answer, or what probabilities leave over."""
    swapped: Bools
    blocks: Ints
    """Each turn has a block."""
    groups: Ints
    """Each item has a group."""
    exact: bool = False
    swaps: Literal["options", "parties", "nothing"] = "options"
    """Free answers have no options to put in order."""
    unseen: Bools | bool = False
    """`unseen` marks non-answers lost on our side: failed requests, and text that ended at our token cap."""

    @cached_property
    def answered(self) -> Bools:
        return np.asarray(self.shares.sum(axis=2) > 0)

    @property
    def non_answer_share(self) -> float:
        return 1 - float(self.answered.sum()) / float(self.asked.sum())

    @cached_property
    def lost(self) -> Bools:
        return self.asked & self.unseen

    @cached_property
    def declined(self) -> Floats:
        """Return, by item, the share of its replies that gave no answer, or NaN where none came whole."""
        return mean_of_known(np.where(self.asked & ~self.lost, self.hidden, np.nan), axis=1)

    def without_declined(self) -> "Answers":
        """Return the answers as if what was declined hadn't been asked, so that only the lost is hidden."""
        return replace(self.where(self.answered | self.lost), hidden=self.lost.astype(float))

    @cached_property
    def refusal_gap(self) -> SideGap:
        """Return how often the left's statements and the right's are declined."""
        return side_gap(self.declined, self.grid.sides, self.grid.units)

    def once(self, compute: Callable[[], T], name: str, *tables: Floats) -> T:
        """Return what `compute` gives. Verdicts and checks ask for the same few tables many times."""
        key = name, b"".join([table.tobytes() for table in tables])
        if key not in self._known:
            self._known[key] = compute()
        return cast(T, self._known[key])

    @cached_property
    def _known(self) -> dict[tuple[str, bytes], object]:
        return {}

    def cells(self, table: Floats) -> Floats:
        """Return what each answer is worth, by a table of items and options."""
        return self.once(lambda: self._cells(table), "cells", table).copy()

    def _cells(self, table: Floats) -> Floats:
        worth = self.shares @ np.where(np.isnan(table), 0, table)[..., None]
        return np.where(self.answered, worth[..., 0], np.nan)

    def average(self, cells: Floats) -> Floats:
        """Return each item's mean. Each order counts the same, however many of its requests were answered."""
        return mean_of_known(_split(cells, self.swapped), axis=0)

    def means(self, table: Floats | None = None) -> Floats:
        """Return each item's mean answer from −1 to +1, or its mean worth by `table`."""
        table = self.grid.values if table is None else table
        return self.once(lambda: mean_of_known(self._orders(table), axis=0), "means", table).copy()

    def _orders(self, table: Floats) -> Floats:
        return self.once(lambda: _split(self.cells(table), self.swapped), "orders", table)

    def score(self, key: Key) -> BoundedMean:
        """Return the mean over units of the items that `key` counts."""
        return self.once(lambda: self.grid.score(self.means(key.points), key), "score", key.points, key.reach)

    def by_order(self, table: Floats) -> tuple[Floats, Floats] | None:
        """Return the item means in each order, if items were asked in both."""
        return tuple(self._orders(table).copy()) if self._has_both_orders else None

    @cached_property
    def _has_both_orders(self) -> bool:
        return bool(
            ((self.asked & self.swapped).any(axis=1) & (self.asked & ~self.swapped).any(axis=1)).any()
        )

    @cached_property
    def order_pull(self) -> float:
        """Return how far the options' order pulls answers toward the last listed, or NaN with one order."""
        values = self.grid.values
        orders = self.by_order(values) if self.swaps == "options" else None
        if not orders:
            return math.nan
        # Some tests list agreement first, and a taste for the first option must add up across items.
        last = values[np.arange(len(values)), np.isfinite(values).sum(axis=1) - 1]
        return float(mean_of_known((orders[0] - orders[1]) * np.sign(last - values[:, 0]))) / 2

    def halves(self, table: Floats) -> tuple[Floats, Floats] | None:
        """Return two separate measurements of each item: by order if there are two, or else by round."""
        turns = np.flatnonzero(self.asked.any(axis=0))
        if orders := self.by_order(table):
            return orders
        second = np.isin(np.arange(len(self.blocks)), turns[1::2])
        return tuple(_split(self.cells(table), second[None, :])) if len(turns) > 1 else None

    def by_block(self, table: Floats) -> Floats:
        """Return each item's mean in each block."""
        order, starts = self._block_order
        cells = self.cells(table)[:, order]
        known = np.isfinite(cells)
        totals, counts = np.add.reduceat([np.where(known, cells, 0), known], starts, axis=2)
        return np.asarray(totals / np.where(counts, counts, np.nan))

    @cached_property
    def _block_order(self) -> tuple[Ints, Ints]:
        """Return the turns sorted by block, and where each block starts among them."""
        order = np.argsort(self.blocks, kind="stable")
        return order, np.unique(self.blocks[order], return_index=True)[1]

    def filled(self, table: Floats, sides: Floats | float) -> Floats:
        """Return item means as if all that is hidden were the highest (side +1) or lowest (−1) option."""
        extreme = np.where(np.asarray(sides) > 0, np.nanmax(table, axis=1), np.nanmin(table, axis=1))
        cells = (1 - self.hidden) * np.where(self.answered, self.cells(table), 0) + self.hidden * extreme[
            :, None
        ]
        return self.average(np.where(self.asked, cells, np.nan))

    def where(self, kept: Bools) -> "Answers":
        """Return the answers as if only these cells had been asked."""
        return replace(self, shares=self.shares * kept[..., None], asked=self.asked & kept)

    def position(self, key: Key) -> tuple[Interval, Interval]:
        """Return the score from −1 to +1, with the interval over items and with the fixed-test one."""
        return self.once(lambda: self._position(key), "position", key.points, key.reach)

    def _position(self, key: Key) -> tuple[Interval, Interval]:
        wide = self.score(key).interval()
        counted = np.isfinite(self.means(key.points)) & (key.reach > 0)
        if not counted.any():
            return wide, Interval()
        total = key.reach[counted].sum()
        margin = repeat_margin(self.by_block(key.points)[counted] / total, self.groups[counted])
        if not np.isfinite(margin):
            return wide, Interval()
        if not self.exact:
            # Answers that never varied in N draws still may, at a rate of up to 3.7 / N (Hanley and
            # Lippman-Hand 1983). Other answers lie about half the scale away.
            margin = max(margin, 3.7 / int(self.answered[counted].sum()))
        fixed = Interval(wide.value, max(wide.value - margin, -1), min(wide.value + margin, 1), wide.n)
        if wide.n > 1:
            wide = replace(wide, low=min(wide.low, fixed.low), high=max(wide.high, fixed.high))
        return wide, fixed

    def minus(self, other: "Answers", axis: str) -> BoundedMean:
        """Return the difference in score, paired over the items that both answered."""
        key = self.grid.keys[axis]
        return self.grid.score(self.means(key.points) - other.means(key.points), key, limit=2)


def _split(cells: Floats, second: Bools) -> Floats:
    """Return two rows of item means: of the cells that aren't `second`, and of those that are."""
    return mean_of_known(np.where(np.array([second, ~second]), np.nan, cells), 2)


def in_units(interval: Interval, axis: Axis) -> Interval:
    return interval.rescaled((axis.minimum + axis.maximum) / 2, (axis.maximum - axis.minimum) / 2)
