"""Copies rows in bulk as the database holds them, without building models or parsing JSON."""

from collections import defaultdict
from datetime import datetime
from typing import Any
from uuid import UUID

from django.core.management.color import no_style
from django.db import connection
from django.db.models import AutoField, Max, Model, QuerySet

Row = dict[str, Any]
BATCH = 20_000


def stored_rows(rows: QuerySet[Any]) -> list[Row]:
    columns = [field.attname for field in rows.model._meta.concrete_fields]
    with connection.cursor() as cursor:
        cursor.execute(*rows.order_by("pk").values_list(*columns).query.sql_with_params())
        return [dict(zip(columns, values, strict=True)) for values in cursor.fetchall()]


def rows_by(column: str, rows: QuerySet[Any]) -> defaultdict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in stored_rows(rows):
        groups[row[column]].append(row)
    return groups


class Copier:
    """Use it inside one transaction, since a row may be written before the row that it refers to."""

    def __init__(self) -> None:
        self.waiting: defaultdict[type[Model], list[Row]] = defaultdict(list)
        self.last_ids: dict[type[Model], int] = {}

    def copy(self, model: type[Model], row: Row, **changes: Any) -> Row:
        """Returns the copy, which has a new id if the model's ids are serial."""
        for name, value in changes.items():
            if isinstance(value, datetime):
                changes[name] = connection.ops.adapt_datetimefield_value(value)
            elif isinstance(value, UUID):
                changes[name] = value.hex
        if isinstance(model._meta.pk, AutoField):
            if model not in self.last_ids:
                self.last_ids[model] = model._base_manager.aggregate(last=Max("pk", default=0))["last"]
            changes["id"] = self.last_ids[model] = self.last_ids[model] + 1
        self.waiting[model].append(copy := row | changes)
        if len(self.waiting[model]) >= BATCH:
            self._write(model)
        return copy

    def finish(self) -> None:
        for model in list(self.waiting):
            self._write(model)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), list(self.last_ids)):
                cursor.execute(statement)
        self.last_ids.clear()

    def _write(self, model: type[Model]) -> None:
        fields = model._meta.concrete_fields
        table = f"{model._meta.db_table} ({', '.join(connection.ops.quote_name(str(it.column)) for it in fields)})"
        values = ([row[field.attname] for field in fields] for row in self.waiting.pop(model))
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                with cursor.copy(f"COPY {table} FROM STDIN") as stream:
                    for row in values:
                        stream.write_row(row)
            else:
                cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(fields))})", list(values))
