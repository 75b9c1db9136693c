"""What the apps' models share: PydanticField, which stores a pydantic model, and the AppendOnly base class."""

import json
from functools import lru_cache
from typing import Any, Generic, NoReturn, TypeVar

from django import forms
from django.db import models
from django.utils.functional import Promise
from django.utils.text import capfirst
from pydantic import TypeAdapter

from evalsite.core.errors import UserError
from evalsite.core.files.documents import read_as_model, to_yaml
from evalsite.core.frozen_models import IN_DATABASE, FrozenModel
from evalsite.core.translation import LazyText

FORMAT = 1
SHORT_VALUE = 5000

T = TypeVar("T")


class PydanticField(models.Field, Generic[T]):
    """Stores a value as versioned JSON in a text column, since jsonb would reorder keys and rewrite numbers."""

    empty_strings_allowed = False

    def __init__(
        self,
        kind: Any,
        *args: Any,
        sparse: bool = False,
        recurring: bool = False,
        often_read: bool = False,
        **kwargs: Any,
    ) -> None:
        # `sparse` saves no default values, so changing one of that model's defaults would change stored rows.
        self.kind, self.sparse = kind, sparse
        self.adapter: TypeAdapter[T] = TypeAdapter(kind)
        # `recurring` caches the parsed value, for columns in which many rows hold the same value.
        self._read = lru_cache(256)(self._validated) if recurring else self._validated
        # `often_read` caches short values, for columns of which pages read a thousand rows again and again.
        self._read_short = lru_cache(3000)(self._validated) if often_read else self._read
        super().__init__(*args, **kwargs)

    def get_internal_type(self) -> str:
        return "TextField"

    def deconstruct(self) -> Any:
        # Migrations see plain text, so that they never depend on today's pydantic classes.
        name, _path, args, kwargs = super().deconstruct()
        kwargs.pop("default", None)
        return name, "django.db.models.TextField", args, kwargs

    def clone(self) -> Any:
        _name, _path, args, kwargs = self.deconstruct()
        return models.TextField(*args, **kwargs)

    def from_db_value(self, value: str | None, *_context: Any) -> T | None:
        if value is None:
            return None
        return self._read_short(value) if len(value) <= SHORT_VALUE else self._read(value)

    def _validated(self, value: str) -> T:
        stored = json.loads(value)
        if stored["format"] > FORMAT:
            raise ValueError(f"{self} is in format {stored['format']}, which needs a newer Evalsite.")
        return self.adapter.validate_python(stored["data"], context=IN_DATABASE)

    def get_prep_value(self, value: T | None) -> str | None:
        if value is None:
            return None
        if isinstance(value, str | Promise | LazyText):
            # mypy does not check QuerySet.update(), and pydantic would only warn, and save a row that cannot be read.
            raise TypeError(f"{self} cannot hold {value!r}. Make a message that is saved with stored().")
        data = self.adapter.dump_json(value, exclude_defaults=self.sparse, context=IN_DATABASE)
        return f'{{"format":{FORMAT},"data":{data.decode()}}}'

    def to_python(self, value: Any) -> T | None:
        return self.from_db_value(value) if isinstance(value, str) else value

    def value_to_string(self, obj: models.Model) -> Any:
        return self.get_prep_value(self.value_from_object(obj))

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        label = capfirst(self.verbose_name)
        return YamlField(self.kind, label=label, help_text=self.help_text, required=not self.blank)


class YamlField(forms.Field):
    """Edits a pydantic model as YAML, in the format of suite files."""

    widget = forms.Textarea({"rows": 28, "cols": 110, "spellcheck": "false", "class": "yaml-editor"})

    def __init__(self, kind: type[FrozenModel], **kwargs: Any) -> None:
        self.kind = kind
        super().__init__(**kwargs)

    def prepare_value(self, value: Any) -> Any:
        return to_yaml(value.brief()) if isinstance(value, FrozenModel) else value

    def to_python(self, value: Any) -> FrozenModel | None:
        if not self.required and not (value or "").strip():
            return None
        try:
            return read_as_model(self.kind, value or "")
        except UserError as error:
            raise forms.ValidationError(str(error).splitlines()) from None


class AppendOnlyError(TypeError):
    pass


class AppendOnlyRows(models.QuerySet):
    def update(self, **fields: Any) -> NoReturn:
        raise AppendOnlyError(self.model)

    def delete(self) -> NoReturn:
        raise AppendOnlyError(self.model)


class AppendOnly(models.Model):
    """A model whose rows cannot be updated, and are deleted only by a cascade."""

    objects = AppendOnlyRows.as_manager()

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise AppendOnlyError(type(self))
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise AppendOnlyError(type(self))
