"""The rows that the year is copied from: the demo's workspace, really played by its practice model."""

from django.test import override_settings

from evalsite.demo.practice_model.server import PracticeServer
from evalsite.demo.warehouse import start_shop
from evalsite.demo.workspace import ensure_demo_workspace
from evalsite.llm.config import PRACTICE_MODEL, ProviderConfig
from evalsite.management.commands.demo import ROLE_SETTINGS


def play_demo() -> None:
    practice, shop = PracticeServer(), start_shop()
    with override_settings(
        MODEL_PROVIDER=ProviderConfig(practice.base_url),
        PRACTICE_MODEL_URL=practice.base_url,
        PRACTICE_SHOP_URL=shop.url,
        PRIVATE_HOSTS=[shop.host],
        **dict.fromkeys([*ROLE_SETTINGS, "EMBEDDING_MODEL"], PRACTICE_MODEL),
    ):
        ensure_demo_workspace(shop.url)
