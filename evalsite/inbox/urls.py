from django.urls import path

from evalsite.inbox.views import imports, pages, selection

urlpatterns = [
    path("flows/<int:pk>/inbox/", pages.inbox, name="inbox"),
    path("flows/<int:pk>/inbox/settings/", pages.inbox_settings, name="inbox_settings"),
    path("flows/<int:pk>/inbox/import/", imports.choose_file, name="import"),
    path("flows/<int:pk>/inbox/erase/", selection.erase, name="erase_conversations"),
    path("flows/<int:pk>/inbox/replays/", selection.make_replays, name="make_replays"),
    path("uploads/<int:pk>/", imports.upload_page, name="upload"),
    path("uploads/<int:pk>/discard/", imports.discard, name="discard_upload"),
    path("conversations/<int:pk>/", pages.conversation, name="conversation"),
    path("conversations/<int:pk>/erase/", pages.erase, name="erase_conversation"),
    path("conversations/<int:pk>/replies/<int:place>/", pages.new_replay, name="new_replay"),
    path("simulations/<int:pk>/mask/", pages.mask_further, name="mask_replay"),
]
