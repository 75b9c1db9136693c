"""The tables that hold articles. `article_list` says how a draft or a snapshot refers to them."""

from django.db import models

from evalsite.knowledge.articles import HASH_LENGTH
from evalsite.workspaces.models import User


class OwnedByFlow(models.Model):
    """A row that is reached only through its flow's draft or snapshots, and is deleted with the flow."""

    # It is no foreign key, since flows are in a higher layer.
    flow_id = models.BigIntegerField()

    deleted_with = ("flows.Flow", "flow_id")

    class Meta:
        abstract = True


class HashedJson(OwnedByFlow):
    """JSON that never changes, under its own hash."""

    hash = models.CharField(max_length=HASH_LENGTH)
    content = models.TextField()

    class Meta:
        abstract = True
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["flow_id", "hash"], name="%(class)s_content")]

    def __str__(self) -> str:
        return self.hash


class ArticleVersion(HashedJson):
    """One `Article`."""

    # The title and text without case or accents, since SQLite and PostgreSQL fold those differently.
    search_text = models.TextField()


class ArticleChunk(HashedJson):
    """A run of `ArticleEntry` items."""


class ArticleEdit(OwnedByFlow):
    """A change from one version of an article to the next, in the draft."""

    # The article's id in URLs. It follows a rename.
    article = models.CharField(max_length=16)
    before = models.CharField(max_length=HASH_LENGTH)
    after = models.CharField(max_length=HASH_LENGTH)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()
        ordering = ["-pk"]
        indexes = [models.Index(fields=["flow_id", "article"], name="edits_of_article")]

    def __str__(self) -> str:
        return self.article
