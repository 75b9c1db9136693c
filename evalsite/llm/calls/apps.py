from django.apps import AppConfig


class CallsApp(AppConfig):
    name = "evalsite.llm.calls"
    label = "model_calls"
