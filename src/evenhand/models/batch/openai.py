"""OpenAI's Batch API: a file goes up, and a file of replies and one of errors come back."""

import json
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import IO, Any

from evenhand.models.batch.lines import Result, read_result, request_line
from evenhand.models.batch.service import Batch, checked_id
from evenhand.models.hosted.endpoint import Endpoint
from evenhand.models.hosted.wire import Body

_MARK = "evenhand"
_ENDED = ("completed", "expired", "cancelled", "failed")


@dataclass(frozen=True)
class OpenAIBatches:
    endpoint: Endpoint
    most_requests: int = 50_000
    most_bytes: int = 200_000_000

    def line(self, custom_id: str, body: Body) -> bytes:
        return request_line(custom_id, body, self.endpoint)

    async def stage(self, client: Any, lines: Sequence[bytes]) -> str:
        """Upload the lines, and return their path and the file's id, with a space between."""
        file = ("evenhand.jsonl", b"\n".join([*lines, b""]), "application/jsonl")
        uploaded = await client.files.create(file=file, purpose="batch")
        return f"{json.loads(lines[0])['url']} {checked_id(uploaded.id)}"

    async def create(self, client: Any, staged: str | bytes, mark: str) -> Batch:
        path, _, file = str(staged).partition(" ")
        batch = await client.batches.create(
            input_file_id=file,
            endpoint=path,
            completion_window="24h",
            metadata={_MARK: mark},
        )
        return _batch(batch)

    async def look(self, client: Any, id: str) -> Batch:
        return _batch(await client.batches.retrieve(id))

    async def newest_first(self, client: Any) -> AsyncGenerator[Batch, None]:
        first = await client.batches.list(limit=100)
        async for page in first.iter_pages():
            for batch in page.data:
                yield _batch(batch)

    async def download(self, client: Any, name: str, into: IO[bytes]) -> None:
        async with client.files.with_streaming_response.content(name) as response:
            async for piece in response.iter_bytes():
                into.write(piece)

    def read(self, line: Any) -> Result:
        return read_result(line)


def _batch(batch: Any) -> Batch:
    errors, counts = (batch.errors and batch.errors.data) or [], batch.request_counts
    files = ((batch.output_file_id, counts.completed if counts else 0), (batch.error_file_id, 0))
    # The replies' file can be named a moment after the status has changed.
    filed = bool(batch.output_file_id or not files[0][1]) or batch.status == "failed"
    return Batch(
        id=checked_id(batch.id),
        created=float(batch.created_at),
        ended=batch.status in _ENDED and filed,
        count=counts.total if counts else 0,
        mark=(batch.metadata or {}).get(_MARK, ""),
        files=tuple(file for file in files if file[0]),
        trouble=": ".join([batch.status, *(str(error.message) for error in errors[:1])]),
        crowded=batch.status == "failed" and any(error.code == "token_limit_exceeded" for error in errors),
    )
