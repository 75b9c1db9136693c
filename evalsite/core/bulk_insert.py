"""Inserts many rows several times faster than `bulk_create`, which builds SQL for each value."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection
from django.db.models import DateTimeField, Model

from evalsite.core.models import PydanticField


def insert_rows(model: type[Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each row has a value for each named field. It sets no defaults and returns no ids."""
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    columns: list[Iterable[Any]] = list(zip(*rows, strict=True))
    if not columns:
        return
    for place, field in enumerate(fields):
        if isinstance(field, PydanticField):
            columns[place] = map(field.get_prep_value, columns[place])
        elif isinstance(field, DateTimeField):
            columns[place] = map(connection.ops.adapt_datetimefield_value, columns[place])
    quote = connection.ops.quote_name
    table = f"{quote(model._meta.db_table)} ({', '.join(quote(field.column) for field in fields)})"
    values = list(zip(*columns, strict=True))
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {table} FROM STDIN") as stream:
                for row in values:
                    stream.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(fields))})", values)
