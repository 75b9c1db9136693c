"""Validates some of a pydantic model's fields, so that a form can show every error at once."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, TypeAdapter, ValidationError

from evalsite.core.errors import UserError
from evalsite.core.validation_errors import Problem, problems_in, problems_of


def problems_in_fields(model: type[BaseModel], values: Mapping[str, Any]) -> Iterator[Problem]:
    """Validate each value, then run each of the model's after-validators that reads only valid ones.

    pydantic itself runs none of them while a field is wrong, and stops at the first that fails.
    """
    partial = model.model_construct()
    defaults = dict(vars(partial))
    vars(partial).clear()
    for name, value in values.items():
        try:
            is_default = value is None and name in defaults
            vars(partial)[name] = defaults[name] if is_default else _adapter(model, name).validate_python(value)
        except ValidationError as error:
            yield from (Problem((name, *it.path), it.cause) for it in problems_in(error))
    for validator in model.__pydantic_decorators__.model_validators.values():
        if validator.info.mode == "after":
            try:
                # Reading a field that is wrong, or was not given, ends the validator.
                with suppress(AttributeError):
                    validator.func(partial)
            except UserError as error:
                yield from problems_of(error)


@cache
def _adapter(model: type[BaseModel], name: str) -> TypeAdapter[Any]:
    field = model.model_fields[name]
    validators = model.__pydantic_decorators__.field_validators.values()
    own = [AfterValidator(it.func) for it in validators if name in it.info.fields and it.info.mode == "after"]
    rules = [*field.metadata, *own]
    checked: Any = Annotated[field.annotation, *rules] if rules else field.annotation
    return TypeAdapter(checked)
