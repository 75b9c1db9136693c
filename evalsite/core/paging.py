"""A paginator for long lists of wide rows."""

from typing import Any

from django.core.paginator import Page, Paginator


class IdsFirstPaginator(Paginator):
    """Finds a page's ids before it reads their rows, so that the database sorts and skips nothing wide."""

    def page(self, number: Any) -> Page:
        page: Any = super().page(number)
        rows: Any = self.object_list
        page.object_list = rows.filter(pk__in=list(page.object_list.values_list("pk", flat=True)))
        return page  # type: ignore[no-any-return]
