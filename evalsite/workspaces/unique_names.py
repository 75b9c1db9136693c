"""A base model whose name is unique regardless of letter case, on both SQLite and PostgreSQL."""

from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import MAX_NAME, fingerprint
from evalsite.core.text import name_key, storable


def name_filter(name: str) -> models.Q:
    return models.Q(name_hash=fingerprint(name_key(name)))


class NamedModel(models.Model):
    # The foreign key within which names are unique, if any.
    name_scope: ClassVar[str | None] = None
    shortest_name: ClassVar[int] = 1

    name = models.CharField(gettext_lazy("name"), max_length=MAX_NAME)
    # A hash of the case-folded name. It is computed in Python, since SQLite's LOWER() handles only ASCII.
    name_hash = models.CharField(max_length=64, editable=False)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.name = storable(self.name).strip()
        self.name_hash = self.hash_of_name()
        self.check_name()
        try:
            with transaction.atomic():
                super().save(*args, **kwargs)
        except IntegrityError:
            # Someone took the name between the check and the write.
            self.check_name()
            raise

    def hash_of_name(self) -> str:
        return fingerprint(name_key(self.name))

    def clean(self) -> None:
        try:
            self.check_name()
        except UserError as refusal:
            raise ValidationError(str(refusal)) from None

    def check_name(self) -> None:
        if not self.shortest_name <= len(self.name.strip()) <= MAX_NAME:
            limits = {"least": self.shortest_name, "most": MAX_NAME}
            raise UserError(_("A name has %(least)s to %(most)s characters.") % limits)
        scope = {self.name_scope: getattr(self, f"{self.name_scope}_id")} if self.name_scope else {}
        if type(self)._base_manager.filter(name_hash=self.hash_of_name(), **scope).exclude(pk=self.pk).exists():
            raise UserError(_("The name “%(name)s” is already in use. Choose another.") % {"name": self.name})
