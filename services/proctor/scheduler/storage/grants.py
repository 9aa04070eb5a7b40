"""Which artifacts each project may read: those that it uploaded, and those of its runs."""

from collections.abc import Collection, Iterator

import sqlalchemy as sa
from google.protobuf.message import Message

from proctor.display import one_line, printable
from proctor.errors import NotFound
from proctor.rpc.access import caller
from proctor.scheduler.storage.database import Database
from proctor.scheduler.storage.tables import grants

# Several runs of a project may gain the same artifact at once. Both dialects take this form.
_ADD = sa.text(
    "INSERT INTO grants (project, digest) VALUES (:project, :digest) ON CONFLICT DO NOTHING"
)


def digests_in(message: Message) -> Iterator[str]:
    """Goes by the fields' names, so that an agent gains nothing by writing a digest in its text."""
    for field, value in message.ListFields():
        for item in value if field.is_repeated else [value]:
            if isinstance(item, Message):
                yield from digests_in(item)
            elif field.name.removesuffix("s").endswith("digest"):
                yield item


def add(connection: sa.Connection, project: str, digests: Collection[str]) -> None:
    if digests:  # a fixed order keeps two transactions from waiting for each other
        connection.execute(_ADD, [{"project": project, "digest": each} for each in sorted(digests)])


def holders(connection: sa.Connection) -> dict[str, set[str]]:
    """Returns the projects that may read each artifact."""
    found: dict[str, set[str]] = {}
    for row in connection.execute(grants.select()):
        found.setdefault(row.digest, set()).add(row.project)
    return found


class Grants:
    """Applies to the caller's project. A caller with none may read every artifact."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, *digests: str) -> None:
        if project := caller.get().project:
            await self._database.write(lambda connection: add(connection, project, digests))

    async def check(self, request: Message, field: str) -> None:
        """Raises NotFound if the request names an artifact that the project may not read."""
        if project := caller.get().project:
            named = set(map(printable, digests_in(request)))
            granted = await self._database.read(lambda link: _granted(link, project, named))
            for digest in named - granted:
                raise NotFound(f"there is no artifact {one_line(digest)}", field=field)


def _granted(connection: sa.Connection, project: str, digests: Collection[str]) -> set[str]:
    query = sa.select(grants.c.digest).filter_by(project=project)
    return set(connection.scalars(query.where(grants.c.digest.in_(digests))))
