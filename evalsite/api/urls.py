"""The API's routes under /api/v1/, and the addresses of the token pages."""

import json
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from ninja import NinjaAPI, Swagger
from ninja.operation import Operation

from evalsite.api import views
from evalsite.api.errors import STATUS_OF, handle_error
from evalsite.api.parameters import PersonalToken
from evalsite.api.routes import ROUTERS


class Reference(Swagger):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        """Django Ninja's own page takes Swagger UI from a CDN, unless it is an installed app."""
        options = self.settings | {"url": self.get_openapi_url(api, kwargs)}
        return render(request, "api/reference.html", {"swagger_settings": json.dumps(options)})


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """The default holds the module's path, so moving code would rename a generated client's methods."""
        return operation.view_func.__name__


api = Api(
    title="Evalsite API",
    version="1",
    description="Make a token on your Account page. It carries your permissions.",
    urls_namespace="api",
    docs=Reference(),
    auth=PersonalToken(),
)
for kind in STATUS_OF:
    api.add_exception_handler(kind, handle_error)
for router in ROUTERS:
    api.add_router("", router)

routes: Any = api.urls
# The routes ask for a token instead of a session, and the reference page holds no data.
for route in routes[0]:
    login_not_required(route.callback)

urlpatterns = [
    path("api/v1/", routes),
    path("account/tokens/new/", views.new_token, name="new_token"),
    path("account/tokens/<int:pk>/revoke/", views.revoke, name="revoke_token"),
]
